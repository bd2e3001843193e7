//go:build linux

package native_test

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/amd/hsa/hsatest"
	"github.com/gohal/gohal/internal/amd/hsa/rocr"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/base/ffi"
	"github.com/gohal/gohal/internal/devtools/testenv"
	"github.com/gohal/gohal/internal/sim"
	"github.com/gohal/gohal/internal/sim/shim"
)

// difference is a way in which this runtime departs from ROCr on purpose.
type difference struct {
	fact   string // a pattern
	target string // a pattern for the start of those on which it shows
	rocr   string // the version with which it shows, if not all
	why    string
}

var differences = []difference{
	{fact: "GPU CooperativeTrapAborts", why: "this runtime reports the errors of every queue"},
	{fact: `ioctl AMDKFD_IOC_SET_SCRATCH_BACKING_VA`, why: "from gfx9 on, the descriptor holds the whole address of scratch"},
	{fact: `ioctl AMDKFD_IOC_SET_EVENT`, why: "the host wakes goroutines without the kernel"},
	{fact: `ioctl AMDKFD_IOC_UPDATE_QUEUE`, why: "the priority is given when the queue is made"},
	{fact: `descriptor \d DoorbellSignal`, why: "only kernels that enqueue packets ring a doorbell through its signal"},
	{fact: `ioctl AMDKFD_IOC_AVAILABLE_MEMORY`, why: "no scratch is set aside before a kernel needs it"},
	{fact: `ioctl AMDKFD_IOC_GET_CLOCK_COUNTERS`, why: "the clocks are read only to convert a timestamp"},
	{fact: `ioctl DRM_IOCTL_VERSION`, why: "no map waits on a timeline, which only newer kernels have"},
	{fact: `queue QueueID`, why: "the loader's queue is gone by then, and has left its number free"},
	{fact: `policy Alternate(Base|Size)`, why: "from gfx9 on, coherence is set page by page and not by an aperture"},
	{fact: `event of type (3|8)`, why: "faults reset their events, so that a second GPU's fault is heard too"},
	{fact: `descriptor flags`, target: "gfx(9|10)", why: "it is resident on every GPU, as the scheduler of gfx11 needs"},
	{fact: `GPU Handle`, why: "there are no agents"},
	{fact: `GPU UncachedNeed`, target: "gfx12", rocr: testenv.ROCr6, why: "uncached memory is a flag of the kernel's, and needs no pool"},
	{fact: `pool host flags`, rocr: testenv.ROCr7, why: "host memory is executable, as in ROCr 6"},
	{fact: `descriptor flags`, target: "gfx1[12]", rocr: testenv.ROCr7, why: "host memory is executable, as in ROCr 6"},
	{fact: `descriptor \d ScratchBackingMemoryByteSize`, rocr: testenv.ROCr7, why: "the size of scratch is always given, as in ROCr 6"},
	{fact: `descriptor \d Caps`, target: "gfx9[45]", rocr: testenv.ROCr7, why: "scratch is never taken from a running queue"},
	{fact: `cache commands`, rocr: testenv.ROCr7, why: "a load invalidates the caches for all addresses, as in ROCr 6"},
}

func TestTellsTheKernelWhatROCrDoes(t *testing.T) {
	for _, version := range testenv.ROCrVersions()[1:] {
		t.Run(version, func(t *testing.T) { testParity(t, version) })
	}
}

func testParity(t *testing.T, version string) {
	t.Helper()
	targets := []string{"gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1151", "gfx1201"}
	if version == testenv.ROCr7 {
		targets = append(targets, "gfx950")
	}
	for _, target := range targets {
		t.Run(target, func(t *testing.T) {
			if !testenv.InSubprocess(t, "GOHAL_HSA_LIBRARY="+testenv.ROCr(t, version).Library) {
				return
			}
			ours := observe(t, target, func(config sim.Config) hsa.Runtime { return open(t, newMachine(t, config)) })
			theirs := observe(t, target, func(config sim.Config) hsa.Runtime {
				lib, err := rocr.Load()
				require.NoError(t, err)
				machine, err := shim.Attach(lib, config)
				require.NoError(t, err)
				rt, err := lib.Open(machine)
				require.NoError(t, err)
				return rt
			})
			require.Contains(t, theirs, "cache commands")
			for _, d := range differences {
				if regexp.MustCompile("^"+d.target).MatchString(target) && (d.rocr == "" || d.rocr == version) {
					assert.True(t, excuse(d, ours, theirs), "%q no longer differs, though %s", d.fact, d.why)
				}
			}
			assert.Equal(t, theirs, ours)
		})
	}
}

// excuse removes the facts that d covers, and reports whether any of them differed.
func excuse(d difference, ours, theirs map[string]string) (differed bool) {
	pattern := regexp.MustCompile("^(" + d.fact + ")$")
	for _, fact := range slices.Concat(slices.Collect(maps.Keys(ours)), slices.Collect(maps.Keys(theirs))) {
		if pattern.MatchString(fact) {
			differed = differed || ours[fact] != theirs[fact]
			delete(ours, fact)
			delete(theirs, fact)
		}
	}
	return differed
}

// observe returns the facts of one job, with nothing in them that varies from run to run.
func observe(t *testing.T, target string, start func(sim.Config) hsa.Runtime) map[string]string {
	t.Helper()
	o := &observer{facts: map[string]string{}, buffers: map[uint64]kfd.AllocMemoryArgs{}, queues: map[uint32]kfd.CreateQueueArgs{}}
	rt := start(sim.Config{GPUs: []sim.GPU{{Target: target, LargeBAR: true}}, Intercept: o.intercept})
	for pool, name := range map[hsa.Pool]string{
		hsa.CoarseDevice: "coarse", hsa.FineDevice: "fine", hsa.FineHost: "host", hsa.KernargHost: "kernarg",
		hsa.CoarseHost: "coarse host", hsa.KernargDevice: "device kernarg",
	} {
		m, err := rt.Allocate(hsa.Request{Pool: pool, Size: 4 << 20})
		require.NoError(t, err)
		o.locked(func() { o.noteBuffer("pool "+name, m.Address()) })
		require.NoError(t, m.Close())
	}
	config := hsa.QueueConfig{QueueConfig: hal.QueueConfig{Priority: hal.PriorityHigh, ComputeUnits: []uint32{0xff, 3}}}
	step := 0
	require.NoError(t, hsatest.Job(rt, config, func(q hsa.Queue) {
		o.locked(func() { o.noteQueue(step, q.Descriptor()) })
		step++
	}))
	gpu := rt.GPUs()[0]
	require.NoError(t, rt.Close())
	o.locked(func() { o.noteFields("GPU", gpu, "HDPMemFlush", "HDPRegFlush", "Handle") })
	return o.facts
}

type observer struct {
	mu      sync.Mutex
	facts   map[string]string
	buffers map[uint64]kfd.AllocMemoryArgs // by handle
	queues  map[uint32]kfd.CreateQueueArgs
}

func (o *observer) locked(do func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	do()
}

func (o *observer) intercept(req kfd.Request, arg unsafe.Pointer, next func() error) error {
	o.locked(func() { o.before(req, arg) })
	err := next()
	if err == nil {
		o.locked(func() { o.after(req, arg) })
	}
	return err
}

func (o *observer) before(req kfd.Request, arg unsafe.Pointer) {
	o.facts["ioctl "+req.String()] = "made"
	switch req {
	case kfd.UnmapMemory:
		o.noteCacheCommands()
	case kfd.DestroyQueue:
		delete(o.queues, (*kfd.DestroyQueueArgs)(arg).QueueID)
	case kfd.FreeMemory:
		delete(o.buffers, (*kfd.FreeMemoryArgs)(arg).Handle)
	case kfd.SetMemoryPolicy:
		o.noteFields("policy", *(*kfd.SetMemoryPolicyArgs)(arg))
	case kfd.RuntimeEnable:
		// ROCr disables it again when it shuts down.
		if args := (*kfd.RuntimeEnableArgs)(arg); args.Mode != 0 {
			o.facts["enable"] = fmt.Sprint(args.Mode)
		}
	case kfd.SetTrapHandler:
		args := (*kfd.SetTrapHandlerArgs)(arg)
		o.noteFields("trap handler", *args, "Code")
		o.facts["trap handler alignment"] = fmt.Sprint(args.Code % 256)
	case kfd.SetCUMask:
		args := (*kfd.SetCUMaskArgs)(arg)
		// The kernel takes missing words as zero.
		o.facts["mask"] = fmt.Sprintf("%x", strings.TrimRight(string(unsafe.Slice(at[byte](args.Mask), args.Bits/8)), "\x00"))
	case kfd.CreateEvent:
		args := (*kfd.CreateEventArgs)(arg)
		o.facts[fmt.Sprint("event of type ", args.Type)] = fmt.Sprint("auto-reset ", args.AutoReset)
		if page, ok := o.buffers[args.PageOffset]; ok {
			o.noteBuffer("event page", page.Address)
		}
	}
}

func (o *observer) after(req kfd.Request, arg unsafe.Pointer) {
	switch req {
	case kfd.AllocMemory:
		args := *(*kfd.AllocMemoryArgs)(arg)
		o.buffers[args.Handle] = args
	case kfd.CreateQueue:
		if args := *(*kfd.CreateQueueArgs)(arg); args.Type == kfd.QueueComputeAQL {
			o.queues[args.QueueID] = args
		}
	case kfd.UpdateQueue:
		args := (*kfd.UpdateQueueArgs)(arg)
		q := o.queues[args.QueueID]
		q.Priority, q.Percentage = args.Priority, args.Percentage
		o.queues[args.QueueID] = q
	}
}

// noteFields records each field of a struct. Of those that vary, it records whether they are set.
func (o *observer) noteFields(prefix string, fields any, varying ...string) {
	value := reflect.Indirect(reflect.ValueOf(fields))
	for _, field := range reflect.VisibleFields(value.Type()) {
		if !field.IsExported() || field.Anonymous {
			continue
		}
		v := value.FieldByIndex(field.Index)
		o.facts[prefix+" "+field.Name] = fmt.Sprintf("%v", v)
		if slices.Contains(varying, field.Name) {
			o.facts[prefix+" "+field.Name] = fmt.Sprint("set ", !v.IsZero())
		}
	}
}

func (o *observer) noteBuffer(name string, address uint64) {
	for _, b := range o.buffers {
		if address-b.Address < b.Size {
			o.facts[name+" flags"], o.facts[name+" size"] = fmt.Sprintf("%#x", b.Flags), fmt.Sprint(b.Size)
		}
	}
}

func (o *observer) noteQueue(step int, descriptor *aql.Queue) {
	prefix := fmt.Sprint("descriptor ", step)
	o.noteFields(prefix, descriptor, "BaseAddress", "DoorbellSignal", "ID", "InactiveSignal", "ScratchBackingMemoryLocation")
	delete(o.facts, prefix+" ReadIndex") // The GPU moves it, and may do so after the kernel's signal.
	resource, base := descriptor.ScratchResourceDescriptor, descriptor.ScratchBackingMemoryLocation
	resource[0], resource[1] = resource[0]^uint32(base), resource[1]^uint32(base>>32)
	o.facts[prefix+" ScratchResourceDescriptor"] = fmt.Sprintf("%#x, less the base", resource)
	if base != 0 {
		o.noteBuffer(prefix+" scratch", base)
	}
	for _, q := range o.queues {
		if q.RingBase != descriptor.BaseAddress {
			continue
		}
		o.noteFields("queue", q, "RingBase", "WritePointer", "ReadPointer", "DoorbellOffset", "QueueID", "EOPBuffer", "SaveArea")
		o.facts["queue pointers apart"] = fmt.Sprint(q.ReadPointer - q.WritePointer)
		for name, address := range map[string]uint64{"ring": q.RingBase, "descriptor": q.ReadPointer, "end of pipe": q.EOPBuffer, "save area": q.SaveArea} {
			o.noteBuffer(name, address)
		}
		header := at[kfd.SaveAreaHeader](q.SaveArea)
		for xcc := range header.DebugOffset / q.SaveAreaSize {
			o.noteFields(fmt.Sprint("save area ", xcc), at[kfd.SaveAreaHeader](q.SaveArea+uint64(xcc*q.SaveAreaSize)), "ErrorPayload", "ErrorEventID")
		}
	}
}

// noteCacheCommands looks for the packet with which a load ends, in the runtime's own queue.
func (o *observer) noteCacheCommands() {
	const indirectBuffer = 0xc0023f00
	if o.facts["cache commands"] != "" {
		return
	}
	for _, q := range o.queues {
		for _, p := range unsafe.Slice(at[aql.Packet](q.RingBase), 4) {
			if p.Body[0] == indirectBuffer {
				commands := unsafe.Slice(at[uint32](uint64(p.Body[2])<<32|uint64(p.Body[1])), uint8(p.Body[3]))
				o.facts["cache commands"] = fmt.Sprintf("%#x %#x", p.Body[3:], commands)
			}
		}
	}
}

func at[T any](address uint64) *T { return ffi.At[T](uintptr(address)) }
