package cp

import (
	"unsafe"

	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/sim/isa"
)

// The size of a queue's descriptor, and the place in it of the read pointer, by which it is found.
const (
	QueueDescriptorSize = uint64(unsafe.Sizeof(aql.Queue{}))
	ReadIndexOffset     = uint64(unsafe.Offsetof(aql.Queue{}.ReadIndex))
)

// What a queue asks of the runtime through its inactive signal, which the runtime zeroes when done.
const (
	needScratchWave64 = 1
	needScratchWave32 = 0x400
	takeScratchBack   = 512
)

type scratchState uint8

const (
	scratchSettled scratchState = iota
	scratchRequested
	scratchReturned
)

// hasScratch needs reclaim.mu.
func (e *aqlEngine) hasScratch(bytesPerLane uint32, wave32 bool) bool {
	have := uint64(e.reclaim.laneBytes)
	if wave32 {
		have *= 2
	}
	return uint64(bytesPerLane) <= have
}

// scratchIsOnLoan reports whether the runtime wants the scratch back after one dispatch.
func (e *aqlEngine) scratchIsOnLoan() bool {
	return e.Descriptor.Properties.Load()&aql.PropertyScratchOnce != 0
}

// takeScratch returns the queue's scratch, if the next packet can use that now.
func (e *aqlEngine) takeScratch(bytesPerLane uint32, wave32 bool) (scratch isa.Scratch, taken bool) {
	r := &e.reclaim
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.suspended || !e.mayUseScratch() || !e.hasScratch(bytesPerLane, wave32) || len(e.inFlight) > 0 && e.scratchIsOnLoan() {
		return isa.Scratch{}, false
	}
	r.lastUsed = e.next
	return r.scratch, true
}

// requestScratch has the runtime provide for the next packet, which it finds from the read index.
// The runtime may replace the queue's scratch, so the kernels in flight must end first.
func (e *aqlEngine) requestScratch(wave32 bool) (outcome, error) {
	if len(e.inFlight) > 0 {
		return e.finishOne(true)
	}
	if e.paused.Load() {
		return waiting, nil
	}
	if !e.gpu.system.lagAtScratchRequests.Load() {
		e.freeSlots()
	}
	e.scratch = scratchRequested
	if wave32 {
		return advanced, e.gpu.addSignal(e.Descriptor.InactiveSignal, needScratchWave32, 0)
	}
	return advanced, e.gpu.addSignal(e.Descriptor.InactiveSignal, needScratchWave64, 0)
}

// leaveScratch follows a kernel that used scratch. A runtime may be waiting for the read index.
func (e *aqlEngine) leaveScratch() error {
	if e.freeSlots(); !e.scratchIsOnLoan() {
		return nil
	}
	e.scratch = scratchReturned
	return e.gpu.addSignal(e.Descriptor.InactiveSignal, takeScratchBack, 0)
}

func (e *aqlEngine) awaitScratch() (outcome, error) {
	pending, err := e.gpu.loadSignal(e.Descriptor.InactiveSignal)
	if err != nil || pending != 0 || e.scratch == scratchReturned && e.scratchIsOnLoan() {
		return waiting, err
	}
	e.scratch = scratchSettled
	e.freeSlots()
	e.reclaim.mu.Lock()
	defer e.reclaim.mu.Unlock()
	e.readReclaimFields()
	return advanced, nil
}

// scratchMemory decodes the queue's scratch fields.
func (e *aqlEngine) scratchMemory() isa.Scratch {
	const wavesBits = 12
	tmpring, format := e.Descriptor.ComputeTmpringSize, e.gpu.Chip.Scratch
	// The register counts the waves of one XCC, or of one shader engine.
	board := &e.gpu.Board
	parts := board.XCCs
	if format.CountsPerEngine {
		parts = board.Arrays / board.ArraysPerEngine
	}
	return isa.Scratch{
		Descriptor: e.Descriptor.ScratchResourceDescriptor,
		Base:       e.Descriptor.ScratchBackingMemoryLocation,
		WaveSize:   (tmpring >> wavesBits & (1<<format.SizeBits - 1)) * format.UnitBytes,
		Waves:      tmpring & (1<<wavesBits - 1) * parts,
	}
}
