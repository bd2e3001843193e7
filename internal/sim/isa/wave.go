package isa

import (
	"math"

	"github.com/gohal/gohal/internal/sim/isa/alu"
	"github.com/gohal/gohal/internal/sim/isa/alu/avx2"
	"github.com/gohal/gohal/internal/sim/isa/decode"
)

const maxLanes = 64

// register is a vector register, and buffer has room for a pair of them.
type (
	register [maxLanes]uint32
	buffer   [maxLanes]uint64
)

// Both register files are padded, so that an operand of several registers stays inside
// them wherever it starts. After the padding come the interpreter's own registers.
const (
	scalarSink  = decode.IntZero + 16 // the target of writes to the null register
	scalarZero  = scalarSink + 16     // a pair that is never written
	scalarCount = math.MaxUint8 + 2   // so that a pair with an 8-bit number needs no bounds check

	vectorSpare   = decode.A0 + 256 + 32 // four temporaries, as for a load that goes on to LDS
	vectorStaging = vectorSpare + 4      // a pair for each source, where routines apply its modifiers
	vectorPending = vectorStaging + 6    // a copy of a register that the other half of an instruction overwrites
	vectorCount   = vectorPending + 1 - decode.V0
)

type waveState uint8

const (
	running waveState = iota
	sleeping
	atBarrier
	ended
)

// wave is a wavefront.
type wave struct {
	// These two come first to be aligned: Go puts so large an object at the start of a page.
	v    [vectorCount]register // the vector and accumulation registers
	simd avx2.Workspace

	*worker

	block *block // the block that it is running
	step  int    // the index in block of the current instruction
	pc    uint64 // where it continues after block
	state waveState

	lanes     int    // 32 or 64
	allLanes  uint64 // a mask with all of them
	index     uint32 // among the waves of its workgroup
	firstItem uint32 // the index in the workgroup of lane 0
	slot      uint64 // the address of its scratch memory

	// workItemIDs are its first vector registers at the start, kept for the next workgroup of the same size.
	workItemIDs []register

	hardware hardwareState

	mode alu.Mode
	scc  bool                // the scalar condition code
	s    [scalarCount]uint32 // the scalar registers
}

func newWave(k *worker) *wave {
	w := &wave{worker: k}
	w.simd.Vectors, w.simd.Scalars = (*avx2.Register)(&w.v[0]), &w.s[0]
	return w
}

func (w *wave) reg(o decode.Operand) *register { return &w.v[o-decode.V0] }

func (w *wave) pair(o decode.Operand) uint64 { return uint64(w.s[o]) | uint64(w.s[o+1])<<32 }

func (w *wave) setPair(o decode.Operand, x uint64) { w.s[o], w.s[o+1] = uint32(x), uint32(x>>32) }

// mask reads a lane mask, which takes one register or two by the wave's size.
func (w *wave) mask(o decode.Operand) uint64 { return w.pair(o) & w.allLanes }

func (w *wave) setMask(o decode.Operand, x uint64) {
	w.s[o] = uint32(x)
	if w.lanes == maxLanes {
		w.s[o+1] = uint32(x >> 32)
	}
}

func (w *wave) exec() uint64 { return w.mask(decode.Exec) }

// run executes blocks until the wave stops or has used up its budget of
// instructions, and returns how many it executed.
func (w *wave) run(budget int) int {
	executed := 0
	for w.state == running && executed < budget {
		b := w.next()
		w.block, w.pc = b, b.end
		executed += len(b.steps)
		if w.mode&modeSkipVectors != 0 {
			w.runScalarSteps(b)
			continue
		}
		for i, step := range b.steps {
			w.step = i
			step(w)
		}
	}
	return executed
}

// fail stops the dispatch, and blames the given lane of the current instruction.
// It does not return: it panics, and the worker recovers.
func (w *wave) fail(lane int, f *Fault) {
	if w.block != nil {
		at := &w.block.origins[w.step]
		f.PC, f.Mnemonic, f.Encoding = at.pc, at.name, append([]uint32(nil), at.words...)
	} else {
		f.PC = w.pc
	}
	f.Offset = int64(f.PC - w.program.entry)
	f.Workgroup, f.WorkItem = w.groupID, w.workItem(w.firstItem+uint32(lane))
	panic(f)
}

func (w *wave) failIllegal(err error) { w.fail(w.firstLane(), &Fault{Kind: FaultIllegal, Err: err}) }

// firstLane is the first active lane, or 0 if there is none.
func (w *wave) firstLane() int { return firstOf(w.exec()) }
