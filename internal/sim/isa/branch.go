package isa

import (
	"math/bits"

	"github.com/gohal/gohal/internal/sim/isa/alu"
	"github.com/gohal/gohal/internal/sim/isa/alu/avx2"
	"github.com/gohal/gohal/internal/sim/isa/decode"
)

// successors returns the address of the next instruction, and the one that a branch's immediate names.
func (c *compiler) successors(in *decode.Inst) (next, label uint64) {
	next = c.pc + 4*uint64(in.Words)
	return next, next + 4*uint64(in.Imm)
}

func (w *wave) branchIf(taken bool, target uint64) {
	if taken {
		w.pc, w.branched = target, true
	}
}

// relativeBranch compiles a branch to a label. A conditional one does not end the block,
// which goes on with the instructions for when it is not taken.
func (c *compiler) relativeBranch(name string, label uint64) (run step) {
	mask := decode.Exec
	switch name {
	case "s_branch":
		c.endsBlock, run = true, func(w *wave) { w.branchIf(true, label) }
	case "s_cbranch_scc0":
		run = func(w *wave) { w.branchIf(!w.SCC, label) }
	case "s_cbranch_scc1":
		run = func(w *wave) { w.branchIf(w.SCC, label) }
	case "s_cbranch_vccz":
		mask, run = decode.VCC, func(w *wave) { w.branchIf(w.mask(decode.VCC) == 0, label) }
	case "s_cbranch_vccnz":
		mask, run = decode.VCC, func(w *wave) { w.branchIf(w.mask(decode.VCC) != 0, label) }
	case "s_cbranch_execz":
		run = func(w *wave) { w.branchIf(w.exec() == 0, label) }
	case "s_cbranch_execnz":
		run = func(w *wave) { w.branchIf(w.exec() != 0, label) }
	default:
		return nil
	}
	c.plain = plain{avx2.VectorOp(name, uint8(mask), 0)}
	return run
}

func (c *compiler) branch(name string, in *decode.Inst) step {
	next, label := c.successors(in)
	if run := c.relativeBranch(name, label); run != nil {
		return run
	}
	target, link := constant(label), scalarDestination(in.Dst)
	switch name {
	case "s_getpc_b64":
		return func(w *wave) { w.setPair(link, next) }
	case "s_setpc_b64":
		target, link = c.scalarSource(in.Src[0], alu.U64, in.Literal), scalarSink
	case "s_swappc_b64":
		target = c.scalarSource(in.Src[0], alu.U64, in.Literal)
	case "s_call_b64":
	default:
		return nil
	}
	c.endsBlock = true
	at, isCall := c.pc, name != "s_setpc_b64"
	return func(w *wave) {
		w.pc = target.read(w) &^ 3
		w.setPair(link, next)
		if isCall {
			w.calls.enter(at, next)
		} else {
			w.calls.jump(w.pc)
		}
	}
}

// divergence compiles the instructions that run code for only some of the lanes at a time.
func (c *compiler) divergence(name string, in *decode.Inst) (run step) {
	_, label := c.successors(in)
	source := func(i int, t alu.Type) scalarSource { return c.scalarSource(in.Src[i], t, in.Literal) }
	switch name {
	case "s_cbranch_i_fork":
		condition := source(0, alu.U64)
		run = func(w *wave) { w.fork(condition.read(w), label) }
	case "s_cbranch_g_fork":
		condition, target := source(0, alu.U64), source(1, alu.U64)
		run = func(w *wave) { w.fork(condition.read(w), target.read(w)&^3) }
	case "s_cbranch_join":
		depth := source(0, alu.Int32)
		run = func(w *wave) { w.join(uint32(depth.read(w))) }
	case "s_subvector_loop_begin":
		saved := scalarDestination(in.Dst)
		run = func(w *wave) { w.beginSubvectorLoop(saved, label) }
	case "s_subvector_loop_end":
		saved := scalarDestination(in.Dst)
		run = func(w *wave) { w.endSubvectorLoop(saved, label) }
	default:
		return nil
	}
	c.endsBlock = true
	return run
}

// gfx9's branch stack lies in the first scalar registers. An entry is a lane mask and an address.
// The top three bits of the MODE register count the entries.
const (
	branchEntrySize  = 4
	branchDepthShift = 29
)

func (w *wave) branchDepth() decode.Operand { return decode.Operand(w.mode >> branchDepthShift) }

// fork sends the lanes of condition to target, and the others on to the next instruction.
// The smaller group goes first, and the other waits on the branch stack.
func (w *wave) fork(condition, target uint64) {
	type path struct{ lanes, pc uint64 }
	first, second := path{w.exec() & condition, target}, path{w.exec() &^ condition, w.pc}
	if first.lanes == 0 || second.lanes == 0 {
		w.branchIf(second.lanes == 0, target)
		return
	}
	if bits.OnesCount64(second.lanes) < bits.OnesCount64(first.lanes) {
		first, second = second, first
	}
	entry := branchEntrySize * w.branchDepth()
	w.setPair(entry, second.lanes)
	w.setPair(entry+2, second.pc)
	w.mode += 1 << branchDepthShift
	w.setPair(decode.Exec, first.lanes)
	w.pc = first.pc
}

// join resumes the path on top of the branch stack, unless the stack is back at the given depth.
func (w *wave) join(depth uint32) {
	if uint32(w.branchDepth()) == depth {
		return
	}
	w.mode -= 1 << branchDepthShift
	entry := branchEntrySize * w.branchDepth()
	w.setPair(decode.Exec, w.pair(entry))
	w.pc = w.pair(entry+2) &^ 3
}

// A subvector loop runs its body for the low 32 lanes, and then for the high ones.
// The half of EXEC that has to wait is kept in the register saved.

func (w *wave) beginSubvectorLoop(saved decode.Operand, end uint64) {
	switch low, high := &w.S[decode.Exec], &w.S[decode.Exec+1]; {
	case *low|*high == 0:
		w.pc = end
	case *low == 0:
		w.S[saved] = 0
	default:
		w.S[saved], *high = *high, 0
	}
}

func (w *wave) endSubvectorLoop(saved decode.Operand, start uint64) {
	switch low, high := &w.S[decode.Exec], &w.S[decode.Exec+1]; {
	case *high != 0:
		*low = w.S[saved]
	case w.S[saved] != 0:
		*high, w.S[saved], *low = w.S[saved], *low, 0
		w.pc = start
	}
}
