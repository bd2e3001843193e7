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

func (e *aqlEngine) hasScratch(bytesPerLane uint32, wave32 bool) bool {
	have := uint64(e.Descriptor.ScratchWave64LaneByteSize)
	if wave32 {
		have *= 2
	}
	return uint64(bytesPerLane) <= have
}

// scratchIsOnLoan reports whether the runtime wants the scratch back after one dispatch.
func (e *aqlEngine) scratchIsOnLoan() bool {
	return e.Descriptor.Properties.Load()&aql.PropertyScratchOnce != 0
}

// requestScratch has the runtime look at the packet at the read index, which must be the next one.
func (e *aqlEngine) requestScratch(wave32 bool) error {
	e.scratch = scratchRequested
	if wave32 {
		return e.gpu.addSignal(e.Descriptor.InactiveSignal, needScratchWave32, 0)
	}
	return e.gpu.addSignal(e.Descriptor.InactiveSignal, needScratchWave64, 0)
}

func (e *aqlEngine) returnScratch() error {
	e.scratch = scratchReturned
	return e.gpu.addSignal(e.Descriptor.InactiveSignal, takeScratchBack, 0)
}

func (e *aqlEngine) awaitScratch() (outcome, error) {
	pending, err := e.gpu.loadSignal(e.Descriptor.InactiveSignal)
	if err != nil || pending != 0 || e.scratch == scratchReturned && e.scratchIsOnLoan() {
		return waiting, err
	}
	e.scratch = scratchSettled
	return advanced, nil
}

// scratchMemory decodes the queue's scratch fields.
func (e *aqlEngine) scratchMemory() isa.Scratch {
	const wavesBits = 12
	tmpring, format := e.Descriptor.ComputeTmpringSize, e.gpu.chip.Scratch
	return isa.Scratch{
		Descriptor: e.Descriptor.ScratchResourceDescriptor,
		Base:       e.Descriptor.ScratchBackingMemoryLocation,
		WaveSize:   (tmpring >> wavesBits & (1<<format.SizeBits - 1)) * format.UnitBytes,
		Waves:      tmpring & (1<<wavesBits - 1),
	}
}
