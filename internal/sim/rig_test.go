//go:build linux

package sim_test

//go:generate go run ../devtools/kernelgen -targets gfx90a,gfx942,gfx1100 -o testdata/kernels.{target}.hsaco testdata/kernels.cl

import (
	"os"
	"runtime"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/gohal/gohal/internal/amd/codeobject"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/sim"
	"github.com/gohal/gohal/internal/sim/hostos"
)

var targets = []string{"gfx90a", "gfx942", "gfx1100"}

const (
	page = kfd.PageSize

	vram    = kfd.MemVRAM | kfd.MemWritable
	coarse  = kfd.MemGTT | kfd.MemWritable
	pinned  = coarse | kfd.MemCoherent
	control = pinned | kfd.MemUncached | kfd.MemExecutable

	patience = 20 * time.Second      // for what must happen
	moment   = 30 * time.Millisecond // for what must not
)

// rig is a process that drives a machine with raw ioctls and packets.
type rig struct {
	tb      testing.TB
	m       *sim.Machine
	fd      int
	gpus    []rigGPU
	signals []byte // not yet used
	mailbox uint64
	faults  uint32 // the memory event
}

type rigGPU struct {
	id      uint32
	render  int
	target  string
	kernels map[string]kernel // loaded on first use
}

type kernel struct {
	object, entry uint64
	private       uint32
}

func gpus(names ...string) sim.Config {
	var config sim.Config
	for _, name := range names {
		config.GPUs = append(config.GPUs, sim.GPU{Target: name})
	}
	return config
}

func newMachine(tb testing.TB, config sim.Config) *sim.Machine {
	tb.Helper()
	m, err := sim.New(config)
	require.NoError(tb, err)
	tb.Cleanup(func() { require.NoError(tb, m.Close()) })
	return m
}

func newRig(tb testing.TB, config sim.Config) *rig {
	tb.Helper()
	r := &rig{tb: tb, m: newMachine(tb, config)}
	r.fd = r.open(kfd.DevicePath)
	for i, g := range config.GPUs {
		id := uint32(number(tb, r.m, i+1, "gpu_id"))
		render := r.open(kfd.RenderPath(uint32(properties(tb, r.m, i+1, "properties")["drm_render_minor"])))
		must(r, &kfd.AcquireVMArgs{GPUID: id, RenderFD: uint32(render)})
		r.gpus = append(r.gpus, rigGPU{id: id, render: render, target: g.Target})
	}
	events := r.alloc(kfd.EventPageSize, control)
	r.mailbox = events.addr
	r.faults = must(r, &kfd.CreateEventArgs{PageOffset: events.handle, Type: kfd.EventMemory}).EventID
	return r
}

func (r *rig) open(path string) int {
	r.tb.Helper()
	fd, err := r.m.Open(path)
	require.NoError(r.tb, err)
	return fd
}

func try[T any, P kfd.Args[T]](r *rig, args P) error {
	if args.Request().OfRenderNode() {
		return kfd.Call(r.m, r.gpus[0].render, args)
	}
	return kfd.Call(r.m, r.fd, args)
}

func must[T any, P kfd.Args[T]](r *rig, args P) P {
	r.tb.Helper()
	require.NoError(r.tb, try(r, args))
	return args
}

// reserve returns addresses of the process that nothing else has, with a gap after them.
func (r *rig) reserve(size uint64, prot int) []byte {
	r.tb.Helper()
	data, err := unix.Mmap(-1, 0, int(size+page), prot, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
	require.NoError(r.tb, err)
	r.tb.Cleanup(func() { require.NoError(r.tb, unix.Munmap(data)) })
	return data[:size]
}

// block is a buffer at the same address for the CPU and the GPUs.
type block struct {
	handle, addr uint64
	data         []byte
}

func (b block) words() []uint32 { return hostos.Slice[uint32](b.addr, len(b.data)/4) }

// allocOn returns a buffer of one GPU that none has mapped.
func (r *rig) allocOn(gpu int, size uint64, flags kfd.MemFlags) block {
	r.tb.Helper()
	data := r.reserve(size, unix.PROT_NONE)
	b := block{addr: hostos.Address(data), data: data}
	args := must(r, &kfd.AllocMemoryArgs{Address: b.addr, Size: size, GPUID: r.gpus[gpu].id, Flags: flags})
	_, err := r.m.Mmap(uintptr(b.addr), uintptr(size), kfd.ProtRead|kfd.ProtWrite, r.gpus[gpu].render, args.MmapOffset)
	require.NoError(r.tb, err)
	b.handle = args.Handle
	return b
}

// alloc returns a buffer of the first GPU that all have mapped.
func (r *rig) alloc(size uint64, flags kfd.MemFlags) block {
	r.tb.Helper()
	b := r.allocOn(0, size, flags)
	for gpu := range r.gpus {
		require.NoError(r.tb, r.mapOn(gpu, b.handle))
	}
	return b
}

func (r *rig) mapOn(gpu int, handle uint64) error {
	var pin runtime.Pinner
	defer pin.Unpin()
	return try(r, &kfd.MapMemoryArgs{Handle: handle, GPUIDs: kfd.Address(&pin, []uint32{r.gpus[gpu].id}), Count: 1})
}

// unmap takes a buffer from the first GPU.
func (r *rig) unmap(handle uint64) error {
	var pin runtime.Pinner
	defer pin.Unpin()
	return try(r, &kfd.UnmapMemoryArgs{Handle: handle, GPUIDs: kfd.Address(&pin, []uint32{r.gpus[0].id}), Count: 1})
}

func (r *rig) wait(records []kfd.EventData, all uint32, timeout time.Duration) (kfd.WaitResult, error) {
	var pin runtime.Pinner
	defer pin.Unpin()
	args := kfd.WaitEventsArgs{
		Events: kfd.Address(&pin, records), Count: uint32(len(records)), WaitForAll: all, Timeout: uint32(timeout.Milliseconds()),
	}
	err := try(r, &args)
	return args.Result, err
}

func (r *rig) awaitEvent(id uint32) *kfd.EventData {
	r.tb.Helper()
	records := []kfd.EventData{{EventID: id}}
	result, err := r.wait(records, 0, patience)
	require.NoError(r.tb, err)
	require.Equal(r.tb, kfd.WaitComplete, result, "last fault: %v", r.m.LastFault())
	return &records[0]
}

func (r *rig) awaitPageFault() kfd.MemoryException {
	r.tb.Helper()
	return *r.awaitEvent(r.faults).MemoryException()
}

// until waits for a condition, and fails at once if a queue does.
func (r *rig) until(done func() bool) {
	r.tb.Helper()
	for start := time.Now(); !done(); runtime.Gosched() {
		if fault := r.m.LastFault(); fault != nil && !done() {
			require.NoError(r.tb, fault)
		}
		if time.Since(start) > patience {
			require.FailNow(r.tb, "timed out")
		}
	}
}

// load lays the test kernels out in b.
func (r *rig) load(gpu int, b block) map[string]kernel {
	r.tb.Helper()
	image, err := os.ReadFile("testdata/kernels." + r.gpus[gpu].target + ".hsaco")
	require.NoError(r.tb, err)
	object, err := codeobject.Parse(image)
	require.NoError(r.tb, err)
	require.NoError(r.tb, object.Layout(b.data[:object.ImageSize], b.addr))
	kernels := map[string]kernel{}
	for _, k := range object.Kernels {
		kernels[k.Name] = kernel{b.addr + k.DescriptorOffset, b.addr + k.EntryOffset, k.PrivateSegmentSize}
	}
	return kernels
}

const codeSize = 16 * page

func (r *rig) kernel(gpu int, name string) kernel {
	r.tb.Helper()
	g := &r.gpus[gpu]
	if g.kernels == nil {
		g.kernels = r.load(gpu, r.alloc(codeSize, kfd.MemGTT|kfd.MemExecutable))
	}
	require.Contains(r.tb, g.kernels, name)
	return g.kernels[name]
}

func addressOf[T any](p *T) uint64 { return uint64(uintptr(unsafe.Pointer(p))) }
