package isa

import (
	"errors"
	"strings"

	"github.com/gohal/gohal/internal/sim/isa/alu"
	"github.com/gohal/gohal/internal/sim/isa/decode"
)

var errDualIssue = errors.New("dual issue needs wavefronts of 32 lanes")

// packed compiles a v_pk instruction as two ordinary ones, for the low and the high half.
func (c *compiler) packed(name string, in *decode.Inst) step {
	name = "v_" + strings.TrimPrefix(name, "v_pk_")
	low, high := *in, *in
	low.Format, high.Format = decode.VOP3P, decode.VOP3P
	high.OpSel, high.Neg = in.OpSelHi, in.NegHi
	if in.Format != decode.VOP3P {
		low.OpSel, high.OpSel, high.Neg = 0, 7, in.Neg
	}
	if strings.HasSuffix(name, "16") {
		low.Short, high.Short = false, false
		high.OpSel |= 1 << 3
		return simultaneously(c.vectorOp(name, &low), c.vectorOp(name, &high))
	}
	if name == "v_mov_b32" { // its second half comes from the second source
		high.Src[0], high.OpSel, high.Neg = in.Src[1], in.OpSel>>1, in.NegHi>>1
	}
	high.Dst++
	return simultaneously(c.vectorOp(name, selectRegisters(&low)), c.vectorOp(name, selectRegisters(&high)))
}

// selectRegisters applies OpSel to 64-bit sources: a set bit selects the second
// register of a pair, or the upper half of a constant.
func selectRegisters(in *decode.Inst) *decode.Inst {
	const minusOne = decode.IntZero + 65
	for i, o := range in.Src {
		switch {
		case !has(uint64(in.OpSel), i):
		case o.IsVector(), o.IsScalar():
			in.Src[i]++
		case minusOne <= o && o <= decode.IntLast:
			in.Src[i] = minusOne
		default:
			in.Src[i] = decode.IntZero
		}
	}
	return in
}

// applySpecialModifiers applies the modifiers whose meaning depends on the instruction.
func (c *compiler) applySpecialModifiers(op *vectorOp, name string, in *decode.Inst) {
	partOfResult := func(part decode.Select) {
		op.dst.part, op.dst.unused, op.dst.direct = part, decode.Preserve, false
	}
	switch name {
	case "v_fma_mix_f32", "v_fma_mixlo_f16", "v_fma_mixhi_f16":
		mixed := *in
		mixed.Abs = in.NegHi
		for i := range op.src {
			lanes := op.src[i].lanes
			op.src[i] = c.source(&mixed, i, choose(has(uint64(in.OpSelHi), i), alu.F16, alu.F32))
			op.src[i].widen, op.src[i].lanes = true, lanes
		}
		if name == "v_fma_mixhi_f16" {
			partOfResult(decode.Word1)
		}
	case "v_cvt_sr_fp8_f32", "v_cvt_sr_bf8_f32":
		partOfResult(decode.Select(in.OpSel >> 2))
	default:
		if in.Format == decode.VOP3P && strings.HasPrefix(name, "v_dot2") && (in.OpSel&3 != 0 || in.OpSelHi&3 != 3) {
			c.refuse(errModifier)
		}
	}
}
