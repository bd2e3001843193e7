package cp

import (
	"sync"
	"sync/atomic"

	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/hostos"
	"github.com/gohal/gohal/internal/sim/isa"
)

// The bits of a descriptor's Caps, by which each side says that it knows asynchronous reclaim
// (AMD_QUEUE_CAPS_CP_ASYNC_RECLAIM and AMD_QUEUE_CAPS_SW_ASYNC_RECLAIM).
const (
	firmwareReclaims = 1 << 0
	runtimeReclaims  = 1 << 1
)

// lastUseSize is the size of each XCC's record after the descriptor (scratch_last_used_index_xcc_t).
// Its first word is for the main scratch. ROCr has turned the alternate one off.
const lastUseSize = 16

// reclaim is the firmware's part in taking scratch from a queue that is running. The runtime
// suspends the queue, learns which packet last used the scratch, makes that the last which may,
// resumes the queue, and frees the memory once the read index has passed that packet.
//
// Firmware works on a copy of those fields. It writes its part back when the queue is suspended,
// and reads the runtime's when the queue resumes or a request for scratch is answered.
type reclaim struct {
	// mu keeps a kernel from starting to use scratch as the queue is suspended.
	mu        sync.Mutex
	suspended bool
	// enabled is set if both sides know the protocol.
	enabled              bool
	lastUsed, lastUsable uint64 // indices of packets
	// scratch, with laneBytes for each of a wave's 64 lanes, is read at the same times on every chip.
	scratch   isa.Scratch
	laneBytes uint32
}

func (e *aqlEngine) suspend() error {
	r := &e.reclaim
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.suspended = true; !r.enabled {
		return nil
	}
	size := uint64(e.gpu.Board.XCCs) * lastUseSize
	return e.gpu.use(e.DescriptorAddr+QueueDescriptorSize, size, access.PermWrite, func(records []byte) {
		for ; len(records) > 0; records = records[lastUseSize:] {
			hostos.As[atomic.Uint64](records).Store(r.lastUsed)
		}
	})
}

func (e *aqlEngine) resume() {
	r := &e.reclaim
	r.mu.Lock()
	defer r.mu.Unlock()
	r.suspended = false
	if least := e.gpu.Chip.ScratchReclaimFirmware; least != 0 && e.gpu.Firmware >= least {
		atomic.OrUint32(&e.Descriptor.Caps, firmwareReclaims)
	}
	e.readReclaimFields()
}

// readReclaimFields needs reclaim.mu. ROCr 7 calls the descriptor's field scratch_max_use_index.
func (e *aqlEngine) readReclaimFields() {
	const both = firmwareReclaims | runtimeReclaims
	e.reclaim.enabled = atomic.LoadUint32(&e.Descriptor.Caps)&both == both
	e.reclaim.lastUsable = atomic.LoadUint64(&e.Descriptor.ScratchLastUsedIndex)
	e.reclaim.scratch, e.reclaim.laneBytes = e.scratchMemory(), e.Descriptor.ScratchWave64LaneByteSize
}

// mayUseScratch needs reclaim.mu. It reports whether the runtime has left the scratch to the next packet.
func (e *aqlEngine) mayUseScratch() bool { return !e.reclaim.enabled || e.next <= e.reclaim.lastUsable }
