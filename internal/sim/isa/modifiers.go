package isa

import (
	"github.com/gohal/gohal/internal/sim/isa/alu"
	"github.com/gohal/gohal/internal/sim/isa/decode"
)

// operation finds what an instruction computes. It also returns the instruction
// without the modifiers that only served to choose that operation.
func (c *compiler) operation(name string, in *decode.Inst) (alu.Op, *decode.Inst) {
	if op, plain, ok := c.dot(name, in); ok {
		return op, plain
	}
	plain := *in
	op, ok := alu.Lookup(name)
	if !ok {
		c.refuse(errUnsupported)
	}
	// A float is clamped when it is stored. On a comparison the bit only asks for exceptions.
	if !in.Clamp || op.Dst.IsFloat() || op.Dst == alu.None {
		return op, &plain
	}
	saturating, ok := op.Saturating()
	if !ok {
		c.refuse(errModifier)
	}
	return saturating, &plain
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
	}
}
