package isa

import (
	"errors"

	"github.com/gohal/gohal/internal/sim/isa/alu"
	"github.com/gohal/gohal/internal/sim/isa/decode"
)

var errDualIssue = errors.New("dual issue needs wavefronts of 32 lanes")

// packed compiles a v_pk instruction as two ordinary ones, for the low and the high half.
func (c *compiler) packed(name string, in *decode.Inst) step {
	low, high := *in, *in
	low.Format, high.Format = decode.VOP3P, decode.VOP3P
	high.OpSel, high.Neg = in.OpSelHi, in.NegHi
	if in.Format != decode.VOP3P { // v_pk_fmac_f16
		low.OpSel, high.OpSel, high.Neg = 0, 7, in.Neg
		if c.isa.PackedFMACRepeatsConstant && isInlineConstant(in.Src[0]) {
			high.OpSel &^= 1
		}
	}
	if op, _ := alu.Lookup(name); op.Dst.Is16() {
		high.OpSel |= 1 << 3
		return c.simultaneously(c.vectorOp(name, &low), c.vectorOp(name, &high))
	}
	if name == "v_mov_b32" { // its second half comes from the second source
		high.Src[0], high.OpSel, high.Neg = in.Src[1], in.OpSel>>1, in.NegHi>>1
	}
	high.Dst++
	return c.simultaneously(c.vectorOp(name, selectRegisters(&low)), c.vectorOp(name, selectRegisters(&high)))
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
