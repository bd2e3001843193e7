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
	switch {
	case name == "v_bitop3_b16", name == "v_bitop3_b32": // three modifiers' fields hold its truth table
		plain.OutputScale, plain.Abs, plain.Neg = 0, 0, 0
		op = choose(name == "v_bitop3_b16", alu.BitOp3[uint16], alu.BitOp3[uint32])(in.OutputScale<<6 | in.Abs<<3 | in.Neg)
	case !ok:
		c.refuse(errUnsupported)
	}
	return c.clamped(op, in), &plain
}

// clamped returns the variant of an operation that the instruction's clamp bit asks for.
func (c *compiler) clamped(op alu.Op, in *decode.Inst) alu.Op {
	// A float is clamped when it is stored. On a comparison the bit only asks for exceptions.
	if !in.Clamp || op.Dst.IsFloat() || op.Dst.IsPair() || op.Dst == alu.None {
		return op
	}
	saturating, ok := op.Saturating()
	if !ok {
		c.refuse(errModifier)
	}
	return saturating
}

// applySpecialModifiers applies the modifiers whose meaning depends on the instruction.
func (c *compiler) applySpecialModifiers(op *vectorOp, name string, in *decode.Inst) {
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
			op.dst.writeOnly(decode.Word1)
		}
	case "v_alignbit_b32", "v_alignbyte_b32":
		if !c.isa.AlignSelectsByte {
			c.selectHalf(&op.src[2], in, 2)
		} else if index := decode.Select(in.OpSel & 3); index != 0 {
			op.src[2].part = index
		}
	}
}

// quadDifferences compiles v_mqsad_u32_u8, whose sums take four registers, as four operations.
// That is right because its destination may not overlap its first two sources.
func (c *compiler) quadDifferences(in *decode.Inst) step {
	var parts [4]*vectorOp
	for i := range parts {
		part := *in
		part.Dst, part.Src[2] = in.Dst+decode.Operand(i), c.register(in.Src[2])+decode.Operand(i)
		parts[i] = c.withOperands(alu.MaskedDifferences(i, in.Clamp), &part)
	}
	return func(w *wave) {
		for _, part := range parts {
			part.execute(w)
		}
	}
}
