//go:build linux

package native_test

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/amd/codeobject/codeobjecttest"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/devtools/rig"
	"github.com/gohal/gohal/internal/sim"
)

// spiller is a queue whose kernels ask for scratch.
type spiller struct {
	t       *testing.T
	runtime hsa.Runtime
	queue   hsa.Queue
	done    hsa.Signal
	packet  aql.Dispatch
	// allocations counts those of VRAM since the queue was made.
	allocations atomic.Int32
}

func newSpiller(t *testing.T, gpu sim.GPU) *spiller {
	t.Helper()
	s, config := &spiller{t: t}, machineOf(gpu)
	config.Intercept = func(req kfd.Request, args unsafe.Pointer, next func() error) error {
		if req == kfd.AllocMemory && (*kfd.AllocMemoryArgs)(args).Flags&kfd.MemVRAM != 0 {
			s.allocations.Add(1)
		}
		return next()
	}
	s.runtime = open(t, newMachine(t, config))
	module := rig.Must(s.runtime.Load(0, codeobjecttest.Saxpy(t, gpu.Target)))(t)
	zeros := rig.Must(s.runtime.Allocate(hsa.Request{Pool: hsa.KernargHost, Size: kfd.PageSize}))(t)
	require.NoError(t, zeros.Grant([]int{0}))
	s.done = rig.Must(s.runtime.NewSignal(0, true))(t)
	s.queue = rig.Must(s.runtime.NewQueue(hsa.QueueConfig{Packets: 64, Progress: s.done.Cell()}))(t)
	t.Cleanup(func() {
		for _, err := range []error{s.queue.Close(), s.done.Close(), zeros.Close(), module.Close()} {
			assert.NoError(t, err)
		}
	})
	s.packet = aql.Dispatch{
		WorkgroupSize: [3]uint16{64, 1, 1}, GridSize: [3]uint32{64, 1, 1},
		KernelObject: rig.Must(module.Kernel("saxpy.kd"))(t), KernargAddress: zeros.Address(),
	}
	s.allocations.Store(0)
	return s
}

// spill runs a kernel with so many bytes of scratch for each work-item.
func (s *spiller) spill(bytes uint32) {
	index, before := s.queue.Descriptor().WriteIndex, s.done.Cell().Load()
	s.queue.Descriptor().SetWriteIndex(index + 1)
	var p aql.Packet
	*p.Dispatch() = s.packet
	p.Dispatch().PrivateSegmentSize = bytes
	require.NoError(s.t, s.queue.Scratch().Promise([]hsa.ScratchUse{hsa.ScratchUseOf(p.Dispatch(), 64, false)}, before))
	slot := &s.queue.Ring()[index]
	slot.Body, slot.Completion = p.Body, s.done.Cell().Handle()
	slot.Publish(aql.NewHeader(aql.TypeDispatch, 1).WithAcquire(aql.ScopeSystem).WithRelease(aql.ScopeSystem) | aql.Barrier)
	s.queue.Doorbell(index)
	require.Eventually(s.t, func() bool { return s.done.Cell().Load() < before }, rig.Patience, time.Millisecond)
}

// An MI300X has 10,240 slots of 64 lanes, so 140 MiB is 224 bytes for each work-item, and 3 GiB for
// each of its 8 XCDs is 39,321 bytes.
func TestScratchIsKeptUpToROCrsLimits(t *testing.T) {
	mi300x := sim.GPU{Target: "gfx942", VRAM: 192 << 30}
	for name, c := range map[string]struct {
		gpu        sim.GPU
		variable   string
		kept, lent uint32 // bytes for each work-item
	}{
		"an MI300X":        {mi300x, "", 39312, 39328},
		"older firmware":   {sim.GPU{Target: "gfx942", VRAM: 192 << 30, Firmware: 176}, "", 224, 240},
		"another chip":     {sim.GPU{Target: "gfx90a"}, "", 688, 704}, // 3,328 slots
		"little memory":    {sim.GPU{Target: "gfx942", VRAM: 1290 << 20}, "", 1024, 1040},
		"reclaim is off":   {mi300x, "HSA_ENABLE_SCRATCH_ASYNC_RECLAIM=0", 224, 240},
		"a limit of 1 GiB": {mi300x, "HSA_SCRATCH_SINGLE_LIMIT_ASYNC=1073741824", 1632, 1648},
		"a limit of 1 MiB": {sim.GPU{Target: "gfx90a"}, "HSA_SCRATCH_SINGLE_LIMIT=1048576", 0, 16},
		"no lending":       {mi300x, "HSA_NO_SCRATCH_RECLAIM=1", 52416, 52432}, // all 4 GiB
	} {
		t.Run(name, func(t *testing.T) {
			if name, value, ok := strings.Cut(c.variable, "="); ok {
				t.Setenv(name, value)
			}
			s := newSpiller(t, c.gpu)
			for range 3 {
				s.spill(c.kept)
			}
			assert.EqualValues(t, min(c.kept, 1), s.allocations.Swap(0), "allocations for scratch within the limit")
			for range 3 {
				s.spill(c.lent)
			}
			assert.EqualValues(t, 3, s.allocations.Load(), "allocations for scratch past the limit")
		})
	}
}

func TestLargeScratchIsGivenUpForAnAllocation(t *testing.T) {
	s := newSpiller(t, sim.GPU{Target: "gfx942", VRAM: 2 << 30})
	s.spill(1024)
	require.EqualValues(t, 640<<20, s.queue.Scratch().Held())
	memory := rig.Must(s.runtime.Allocate(hsa.Request{Pool: hsa.CoarseDevice, Size: 1900 << 20}))(t)
	assert.Zero(t, s.queue.Scratch().Held())
	s.spill(1024) // on a loan
	require.NoError(t, memory.Close())
	s.spill(1024)
	assert.EqualValues(t, 640<<20, s.queue.Scratch().Held())
	_, err := s.runtime.Allocate(hsa.Request{Pool: hsa.CoarseDevice, Size: 2 << 30})
	assert.ErrorIs(t, err, hal.ErrOutOfMemory)
}
