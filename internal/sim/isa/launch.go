package isa

import (
	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/unwritten"
)

// Launch is one kernel dispatch, as the packet processor hands it over.
type Launch struct {
	Memory access.Memory

	Descriptor uint64 // address of the kernel descriptor: the packet's kernel_object
	Packet     uint64 // address of the AQL packet
	Queue      uint64 // address of the amd_queue_t
	Kernarg    uint64 // address of the arguments
	DispatchID uint64 // the packet's index in its queue

	Grid      [3]uint32 // in work-items; the last workgroups may be partial
	Workgroup [3]uint16 // unused dimensions are 1, here and in Grid

	GroupSegmentSize   uint32 // bytes of LDS per workgroup, from the packet
	PrivateSegmentSize uint32 // bytes of scratch per work-item, from the packet

	LDSAperture     uint64 // base of the 4 GiB of flat addresses that mean LDS
	ScratchAperture uint64 // the same for scratch
	Scratch         Scratch

	// ComputeUnits is how many the dispatch may use. With 0 it has all those of the chip's board.
	ComputeUnits uint32
	// GWS is nil unless the queue owns that unit.
	GWS *GWS
	// Seed, unless it is 0, shuffles the order of the workgroups, and of the waves within each.
	Seed uint64
	// Watchdog, if not nil, decides when workgroups that wait in vain stop the dispatch with FaultDeadlock.
	Watchdog Watchdog

	// Doorbell is the number of the queue's doorbell, by which a wave knows its queue.
	Doorbell uint32
	// Interrupt, if not nil, is called with the event of each interrupt that a wave sends, from several goroutines.
	Interrupt func(event uint32)
	// Shootdown, if not nil, takes back windows of Memory. It is allowed from the first interrupt to the dispatch's end.
	Shootdown *access.Shootdown

	// Footprint, if not nil, is overwritten with what the dispatch accessed, even
	// if it then failed.
	Footprint *access.Footprint
	// Locator, if not nil, is overwritten too. It knows the accesses only if races are checked.
	Locator *Locator

	// Checks are the kinds of finding that stop the dispatch with FaultCheck.
	Checks access.Checks
	// Unwritten is the global memory that nobody has written, if that is checked.
	Unwritten unwritten.Snapshot

	// MayRace, if not nil, reports whether a race in global memory is no finding.
	MayRace func(access.Access) bool

	// Check, if not nil, is called before each access, from several goroutines.
	// Lanes with adjacent addresses may be passed as one range; if Check refuses that,
	// it is called again for each lane. Then an error stops the dispatch with FaultCheck.
	Check func(access.Access) error
}

// Scratch is a queue's private memory. Dispatches that run at once may share it:
// the Processor gives each wavefront a slot of its own.
type Scratch struct {
	Descriptor [4]uint32 // amd_queue_t.scratch_resource_descriptor
	Base       uint64    // amd_queue_t.scratch_backing_memory_location
	WaveSize   uint32    // bytes per slot: COMPUTE_TMPRING_SIZE.WAVESIZE, scaled
	Waves      uint32    // number of slots: COMPUTE_TMPRING_SIZE.WAVES, for the whole GPU
}
