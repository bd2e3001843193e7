package isa

import (
	"math/bits"

	"github.com/gohal/gohal/internal/sim/isa/decode"
)

// plainScalar is a register or a constant, which can be read without a branch: a
// register has a constant of zero, and a constant has the registers that hold zero.
type plainScalar struct {
	register uint8
	constant uint64
}

func (s scalarSource) plain() (plainScalar, bool) {
	if s.operand.IsScalar() {
		return plainScalar{register: uint8(s.operand)}, true
	}
	return plainScalar{uint8(scalarZero), s.constant}, s.operand == decode.Literal
}

func (s plainScalar) word(w *wave) uint32 { return w.s[s.register] | uint32(s.constant) }

func (s plainScalar) pair(w *wave) uint64 {
	return uint64(w.s[s.register]) | uint64(w.s[int(s.register)+1])<<32 | s.constant
}

func (s plainScalar) setWord(w *wave, x uint32) { w.s[s.register] = x }

func (s plainScalar) setPair(w *wave, x uint64) {
	w.s[s.register], w.s[int(s.register)+1] = uint32(x), uint32(x>>32)
}

// The test methods also set SCC if the result is not zero.

func (s plainScalar) testWord(w *wave, x uint32) { w.s[s.register], w.scc = x, x != 0 }

func (s plainScalar) testPair(w *wave, x uint64) {
	s.setPair(w, x)
	w.scc = x != 0
}

// plainScalarStep returns a step that computes one of the commonest operations itself, or nil.
// Half of what a model's kernels execute are these, and calling package alu would take longer than they do.
func (c *compiler) plainScalarStep(operation string, dst decode.Operand, first, second scalarSource) step {
	a, plainA := first.plain()
	b, plainB := second.plain()
	if !plainA || !plainB || c.generalOnly {
		return nil
	}
	d := plainScalar{register: uint8(dst)}
	for _, family := range []func(string, plainScalar, plainScalar, plainScalar) step{plainArithmetic, plainBitwise, plainComparison} {
		if run := family(operation, d, a, b); run != nil {
			return run
		}
	}
	return nil
}

func plainArithmetic(operation string, d, a, b plainScalar) step {
	carrying := func(w *wave, x, carry uint32) { w.s[d.register], w.scc = x, carry != 0 }
	signed := func(w *wave, x int64) { w.s[d.register], w.scc = uint32(x), x != int64(int32(x)) }
	switch operation {
	case "s_add_u32":
		return func(w *wave) { x, carry := bits.Add32(a.word(w), b.word(w), 0); carrying(w, x, carry) }
	case "s_addc_u32":
		return func(w *wave) { x, carry := bits.Add32(a.word(w), b.word(w), uint32(bit(w.scc))); carrying(w, x, carry) }
	case "s_sub_u32":
		return func(w *wave) { x, borrow := bits.Sub32(a.word(w), b.word(w), 0); carrying(w, x, borrow) }
	case "s_subb_u32":
		return func(w *wave) {
			x, borrow := bits.Sub32(a.word(w), b.word(w), uint32(bit(w.scc)))
			carrying(w, x, borrow)
		}
	case "s_add_i32":
		return func(w *wave) { signed(w, int64(int32(a.word(w)))+int64(int32(b.word(w)))) }
	case "s_sub_i32":
		return func(w *wave) { signed(w, int64(int32(a.word(w)))-int64(int32(b.word(w)))) }
	case "s_mul_i32":
		return func(w *wave) { d.setWord(w, a.word(w)*b.word(w)) }
	case "s_mul_hi_u32":
		return func(w *wave) { d.setWord(w, uint32(uint64(a.word(w))*uint64(b.word(w))>>32)) }
	case "s_add_u64":
		return func(w *wave) { d.setPair(w, a.pair(w)+b.pair(w)) }
	case "s_mul_u64":
		return func(w *wave) { d.setPair(w, a.pair(w)*b.pair(w)) }
	}
	return nil
}

func plainBitwise(operation string, d, a, b plainScalar) step {
	switch operation {
	case "s_mov_b32":
		return func(w *wave) { d.setWord(w, a.word(w)) }
	case "s_mov_b64":
		return func(w *wave) { d.setPair(w, a.pair(w)) }
	case "s_cselect_b32":
		return func(w *wave) { d.setWord(w, choose(w.scc, a.word(w), b.word(w))) }
	case "s_cselect_b64":
		return func(w *wave) { d.setPair(w, choose(w.scc, a.pair(w), b.pair(w))) }
	case "s_and_b32":
		return func(w *wave) { d.testWord(w, a.word(w)&b.word(w)) }
	case "s_and_b64":
		return func(w *wave) { d.testPair(w, a.pair(w)&b.pair(w)) }
	case "s_or_b32":
		return func(w *wave) { d.testWord(w, a.word(w)|b.word(w)) }
	case "s_or_b64":
		return func(w *wave) { d.testPair(w, a.pair(w)|b.pair(w)) }
	case "s_andn2_b32":
		return func(w *wave) { d.testWord(w, a.word(w)&^b.word(w)) }
	case "s_andn2_b64":
		return func(w *wave) { d.testPair(w, a.pair(w)&^b.pair(w)) }
	case "s_lshl_b32":
		return func(w *wave) { d.testWord(w, a.word(w)<<(b.word(w)%32)) }
	case "s_lshl_b64":
		return func(w *wave) { d.testPair(w, a.pair(w)<<(b.word(w)%64)) }
	case "s_lshr_b32":
		return func(w *wave) { d.testWord(w, a.word(w)>>(b.word(w)%32)) }
	case "s_lshr_b64":
		return func(w *wave) { d.testPair(w, a.pair(w)>>(b.word(w)%64)) }
	}
	return nil
}

func plainComparison(operation string, _, a, b plainScalar) step {
	switch operation {
	case "s_cmp_eq_u32":
		return func(w *wave) { w.scc = a.word(w) == b.word(w) }
	case "s_cmp_lg_u32":
		return func(w *wave) { w.scc = a.word(w) != b.word(w) }
	case "s_cmp_lt_u32":
		return func(w *wave) { w.scc = a.word(w) < b.word(w) }
	case "s_cmp_ge_u32":
		return func(w *wave) { w.scc = a.word(w) >= b.word(w) }
	case "s_cmp_lt_i32":
		return func(w *wave) { w.scc = int32(a.word(w)) < int32(b.word(w)) }
	}
	return nil
}

// plainSaveExec returns a step for s_and_saveexec, with which compiled code starts every divergent branch, or nil.
func (c *compiler) plainSaveExec(operation string, dst decode.Operand, source scalarSource) step {
	d, exec := plainScalar{register: uint8(dst)}, plainScalar{register: uint8(decode.Exec)}
	switch a, ok := source.plain(); {
	case !ok || c.generalOnly:
	case operation == "s_and_b32":
		return func(w *wave) { old := exec.word(w); exec.testWord(w, a.word(w)&old); d.setWord(w, old) }
	case operation == "s_and_b64":
		return func(w *wave) { old := exec.pair(w); exec.testPair(w, a.pair(w)&old); d.setPair(w, old) }
	}
	return nil
}
