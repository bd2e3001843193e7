package isa

import (
	"github.com/gohal/gohal/internal/sim/isa/alu"
	"github.com/gohal/gohal/internal/sim/isa/decode"
)

// dot finds the operation of a dot product whose modifiers choose it, and
// returns the instruction without those modifiers.
func (c *compiler) dot(name string, in *decode.Inst) (alu.Op, *decode.Inst, bool) {
	plain := *in
	switch name {
	case "v_dot4_i32_iu8", "v_dot8_i32_iu4": // the negation bits say which sources are signed
		plain.Neg, plain.NegHi = 0, 0
		count := choose[uint32](name == "v_dot4_i32_iu8", 4, 8)
		return alu.SignedDot(count, in.Neg&1 != 0, in.Neg&2 != 0, in.Clamp), &plain, true
	case "v_dot2_f32_f16", "v_dot2_f32_bf16", "v_dot2_i32_i16", "v_dot2_u32_u16":
		if in.Format == decode.VOP3P && (in.OpSel&3 != 0 || in.OpSelHi&3 != 3) {
			c.refuse(errModifier)
		}
	}
	return alu.Op{}, nil, false
}
