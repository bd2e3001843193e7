package cp

import (
	"slices"
	"unsafe"

	"github.com/gohal/gohal/internal/amd/aql"
)

// freeSlots gives the host the slots of the packets that have started, up to the first that a
// kernel still holds.
func (e *aqlEngine) freeSlots() {
	end := e.next
	if i := slices.IndexFunc(e.inFlight, func(d *dispatch) bool { return d.holdsSlot }); i >= 0 {
		end = e.inFlight[i].index
	}
	if e.read == end {
		return
	}
	for ; e.read < end; e.read++ {
		e.slot(e.read).Publish(aql.NewHeader(aql.TypeInvalid, 0))
	}
	aql.Store64((*uint64)(unsafe.Pointer(e.ring.ReadPointer)), end)
}

// freeSlotsLate is freeSlots after a kernel. Where the read index may lag, it does so by up to half
// the ring, until the queue waits or meets a packet of another kind.
func (e *aqlEngine) freeSlotsLate() {
	if !e.gpu.Chip.LaggingReadIndex || e.next-e.read >= uint64(len(e.slots)/2) {
		e.freeSlots()
	}
}

// LagAtScratchRequests lets the read index lag even when a queue asks for scratch, as it does on
// some GPUs. That is not the default, since ROCr before 6.4 then provides for the wrong packet.
func (s *System) LagAtScratchRequests() { s.lagAtScratchRequests.Store(true) }
