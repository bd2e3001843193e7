package isa

import (
	"slices"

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
	scalarSink    = decode.IntZero + 16 // the target of writes to the null register
	scalarZero    = scalarSink + 16     // a pair that is never written
	scalarStaging = scalarZero + 2      // a pair for each source of an op
	scalarEnabled = scalarStaging + 6   // the lanes that DPP lets an op write

	vectorSpare   = decode.A0 + 256 + 32 // four temporaries, as for a load that goes on to LDS
	vectorStaging = vectorSpare + 4      // a pair for each source, where ops apply its modifiers
	vectorPending = vectorStaging + 6    // what one half of an instruction keeps while the other runs
)

type waveState uint8

const (
	running waveState = iota
	sleeping
	atBarrier
	atGridBarrier
	ended
)

// wave is a wavefront.
type wave struct {
	// State has the registers. It is one of the worker's, and the wave's only while its workgroup is the current one.
	*avx2.State
	*worker

	block *block // the block that it is running
	step  int    // the index in block of the current instruction
	pc    uint64 // where it continues after block
	state waveState
	// branched is set if a relative branch leaves the block, and unset if it runs to its end.
	branched bool
	// fresh is set until its vector registers have their first values.
	fresh bool

	lanes     int    // 32 or 64
	index     uint32 // among the waves of its workgroup
	firstItem uint32 // the index in the workgroup of lane 0
	slot      uint64 // the address of its scratch memory

	// workItemIDs are its first vector registers at the start, kept for the next workgroup of the same size.
	workItemIDs []avx2.Register

	hardware hardwareState
	hazards  hazardState
	saved    *savedRegisters // while its workgroup is parked

	gridWait gridWait // while its state is atGridBarrier
	poll     poll     // its latest
	updated  uint64   // the address of the latest atomic operation that changed memory
	calls    callStack

	mode alu.Mode

	waveChecks
}

func (w *wave) reg(o decode.Operand) *register { return (*register)(&w.V[o-decode.V0]) }

func (w *wave) pair(o decode.Operand) uint64 { return uint64(w.S[o]) | uint64(w.S[o+1])<<32 }

func (w *wave) setPair(o decode.Operand, x uint64) { w.S[o], w.S[o+1] = uint32(x), uint32(x>>32) }

// mask reads a lane mask, which takes one register or two by the wave's size.
func (w *wave) mask(o decode.Operand) uint64 { return w.pair(o) & w.AllLanes }

func (w *wave) setMask(o decode.Operand, x uint64) {
	w.S[o] = uint32(x)
	if w.lanes == maxLanes {
		w.S[o+1] = uint32(x >> 32)
	}
}

func (w *wave) exec() uint64 { return w.mask(decode.Exec) }

// run executes blocks until the wave stops or has used up its budget of
// instructions, and returns how many it executed.
func (w *wave) run(budget int) int {
	if w.fresh {
		w.startVectors()
	}
	for w.Budget = budget; w.state == running && w.Budget > 0; w.Budget -= w.step + 1 {
		if b := w.next(); w.launch.Checks == 0 {
			w.runFrom(b)
		} else {
			w.runChecked(b)
		}
	}
	return budget - w.Budget
}

// runFrom runs a block's program, and the step of each instruction that the program does not do. That
// may go on with other blocks. It leaves w.block and w.step at the last instruction that ran.
func (w *wave) runFrom(b *block) {
	w.block, w.pc, w.branched = b, b.end, false
	for i := 0; i < len(b.steps); i++ {
		switch {
		case w.mode&modeSkipVectors != 0 && !b.origins[i].scalar:
			continue
		case w.taints != nil && w.meetsTaint(b):
			if w.step = i; w.followTaint(b) {
				continue
			}
		case w.mode&(modeSkipVectors|alu.ModeIndexRegisters) == 0:
			var last *avx2.Program
			w.Unusual = w.mode.Unusual()
			if last, i = b.program.Run(w.State, i); last != &b.program {
				b = blockOf(last)
				w.block, w.pc = b, b.end
			}
		}
		if i == len(b.steps) {
			break
		}
		w.step = i
		if b.steps[i](w); w.branched {
			return
		}
	}
	w.step = len(b.steps) - 1
}

// fail stops the dispatch, and blames the given lane of the current instruction.
// It does not return: it panics, and the worker recovers.
func (w *wave) fail(lane int, f *Fault) { panic(w.blame(lane, f)) }

// blame gives a fault the current instruction as its site.
func (w *wave) blame(lane int, f *Fault) *Fault {
	at := &origin{pc: w.pc}
	if w.block != nil && w.step >= 0 {
		at = &w.block.origins[w.step]
	}
	f.Site = w.site(at, lane)
	f.Callers = w.calls.offsets(w.program.entry)
	return f
}

// site describes an instruction as one lane of this wave ran it.
func (w *wave) site(at *origin, lane int) Site {
	return Site{
		PC: at.pc, Offset: int64(at.pc - w.program.entry), Mnemonic: at.name, Encoding: slices.Clone(at.words),
		Workgroup: w.groupID, WorkItem: w.workItem(w.firstItem + uint32(lane)),
	}
}

func (w *wave) failIllegal(err error) { w.fail(w.firstLane(), &Fault{Kind: FaultIllegal, Err: err}) }

// firstLane is the first active lane, or 0 if there is none.
func (w *wave) firstLane() int { return firstOf(w.exec()) }
