package amdgpu_test

import (
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/cts"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/base/ffi"
	"github.com/gohal/gohal/internal/devtools/rig"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

// indirectCases are the suite's cases that have an indirect dispatch.
var indirectCases = regexp.MustCompile(`indirect`)

// interceptedCases adds some that use ROCr's cooperative queue, one device after another.
var interceptedCases = regexp.MustCompile(`indirect|cooperative/(scratch|in-order/queue)`)

// Under GOHAL_FULL this is the whole suite.
func TestUnderAToolThatInterceptsQueues(t *testing.T) {
	install := testenv.ROCr(t, testenv.ROCr6)
	tool := filepath.Join(t.TempDir(), "intercept.so")
	if os.Getenv("GOHAL_TEST_TOOL") == "" {
		compile := exec.CommandContext(t.Context(), testenv.Clang(t), "-xc++", "-shared", "-fPIC", "-fno-exceptions", "-DAMD_INTERNAL_BUILD",
			"-I", install.Include, "-I", filepath.Join(install.Include, "hsa"), "-o", tool, "testdata/intercept.cc")
		out, err := compile.CombinedOutput()
		require.NoError(t, err, "%s", out)
	}
	if !testenv.InSubprocess(t, "GOHAL_HSA_LIBRARY="+install.Library, "GOHAL_TEST_TOOL="+tool, "HSA_TOOLS_LIB="+tool, "HSA_TOOLS_DISABLE_REGISTER=1") {
		return
	}
	// This keeps the tool loaded, and its count, while ROCr starts and stops.
	packetsPassed := rig.Must(ffi.Open(os.Getenv("HSA_TOOLS_LIB")))(t).Func("PacketsPassed")
	config := cts.Config{URI: "vgpu://gfx942?runtime=rocr&vram=256MiB", Filter: interceptedCases, Timeout: rig.Patience}
	if testenv.Full() {
		config.Filter, config.Timeout = nil, 0
	}
	cts.Run(t, config)
	assert.NotZero(t, packetsPassed.Call(), "the tool saw no packet")
}

// softwareRuntime gives queues with the faults of both kinds of relayed queue. Like an
// intercepting one, it looks at the ring only when its doorbell is rung. Like WSL's, it holds
// packets back until one has a signal or the ring is empty.
type softwareRuntime struct{ hsa.Runtime }

type softwareQueue struct {
	hsa.Queue
	memory     hsa.Memory
	ring       []aql.Packet
	descriptor *aql.Queue

	mu sync.Mutex
}

func (r softwareRuntime) NewQueue(config hsa.QueueConfig) (hsa.Queue, error) {
	ringBytes := int64(config.Packets) * int64(unsafe.Sizeof(aql.Packet{}))
	memory, err := r.Allocate(hsa.Request{Pool: hsa.KernargHost, Size: ringBytes + int64(unsafe.Sizeof(aql.Queue{}))})
	if err == nil {
		err = memory.Grant([]int{config.GPU})
	}
	if err != nil {
		return nil, err
	}
	clear(memory.Bytes())
	q := &softwareQueue{
		memory:     memory,
		ring:       ffi.Array[aql.Packet](uintptr(memory.Address()), config.Packets),
		descriptor: ffi.At[aql.Queue](uintptr(memory.Address()) + uintptr(ringBytes)),
	}
	for i := range q.ring {
		q.ring[i].Header = aql.NewHeader(aql.TypeInvalid, 0)
	}
	q.Queue, err = r.Runtime.NewQueue(config)
	return q, err
}

func (q *softwareQueue) Ring() []aql.Packet     { return q.ring }
func (q *softwareQueue) Descriptor() *aql.Queue { return q.descriptor }
func (q *softwareQueue) Relayed() bool          { return true }

// Doorbell takes it that the hardware's ring has room, as these tests do not fill it.
func (q *softwareQueue) Doorbell(last uint64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for index := q.descriptor.ReadIndex.Load(); index <= last; index++ {
		from, to := &q.ring[index], &q.Queue.Ring()[index]
		header := from.LoadHeader()
		if header.Type() == aql.TypeInvalid {
			return
		}
		to.Body, to.Completion = from.Body, from.Completion
		to.Publish(header)
		q.descriptor.ReadIndex.Store(index + 1)
		if from.Completion != 0 || index == last {
			q.Queue.Descriptor().SetWriteIndex(index + 1)
			q.Queue.Doorbell(index)
		}
	}
}

func (q *softwareQueue) Close() error {
	if err := q.Queue.Close(); err != nil {
		return err
	}
	return q.memory.Close()
}

func softwareDriver(t *testing.T) hal.Driver {
	t.Helper()
	return driverOn(newMachine(t, gpusOf("gfx1100")), func(r hsa.Runtime) hsa.Runtime { return softwareRuntime{r} })
}

func TestIndirectDispatchesOnASoftwareQueue(t *testing.T) {
	cts.Run(t, cts.Config{URI: "amdgpu://*?runtime=native", Driver: softwareDriver(t), Filter: indirectCases, Timeout: rig.Patience})
}

// countBehindAKernel returns a stream on a software queue, where a kernel runs until the gate is
// opened. An indirect dispatch follows, which counts its work-items in counter.
func countBehindAKernel(t *testing.T, groups uint32) (r *rig.Rig, s *device.Stream, gate rig.Gate, counter *buffer.Buffer) {
	t.Helper()
	r = rig.New(t, closing(t, rig.Must(device.OpenDriver(t.Context(), softwareDriver(t), nativeURI, device.WithCloseGrace(0)))(t)))
	counts := rig.Must(device.Upload(r.Ctx, r.Dev, []uint32{groups, 1, 1}))(t)
	s, counter = r.Stream(), r.Vector(0)
	gate = r.Hold(s)
	gate.Await()
	r.OK(s.Dispatch(r.Ctx, r.Kernel("count"), command.GroupsFrom(counts).Size(2), command.Buffer(counter)))
	return r, s, gate, counter
}

// Nothing more is submitted once the counts are read, so only the driver can ring the doorbell.
func TestASoftwareQueueRunsAnIndirectDispatch(t *testing.T) {
	r, s, gate, counter := countBehindAKernel(t, 3)
	done := rig.Must(s.Mark(r.Ctx))(r)
	gate.Open()
	r.OK(done.Wait(r.Ctx))
	assert.EqualValues(t, 3*2, r.Read(s, counter)[0])
}

func TestASoftwareQueueReportsCountsPastTheLimits(t *testing.T) {
	r, s, gate, _ := countBehindAKernel(t, math.MaxUint32)
	gate.Open()
	assert.Equal(t, hal.FaultTrap, r.Fault(s.Sync(r.Ctx)).Kind)
}

func TestASoftwareQueueClosesWhileItAwaitsCounts(t *testing.T) {
	r, _, _, _ := countBehindAKernel(t, 1)
	assert.NoError(t, r.Dev.Close())
}
