package isa

import (
	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/base/floats"
	"github.com/gohal/gohal/internal/sim/isa/alu"
	"github.com/gohal/gohal/internal/sim/isa/decode"
	"github.com/gohal/gohal/internal/sim/isa/matrix"
)

// elementTypes holds the types that the rows of dot and matrix products name, if they are the same on all chips.
var elementTypes = map[string]matrix.Type{
	"f64": matrix.F64, "f32": matrix.F32, "xf32": matrix.XF32, "f16": matrix.F16, "bf16": matrix.BF16,
	"i32": matrix.I32, "i16": matrix.Integer(16, true), "i8": matrix.Integer(8, true), "i4": matrix.Integer(4, true),
	"u32": matrix.U32, "u16": matrix.Integer(16, false), "u8": matrix.Integer(8, false), "u4": matrix.Integer(4, false),
}

// anyNarrowFloat names a type that the instruction chooses among narrowFloats: by CBSZ for A, and by BLGP for B.
const anyNarrowFloat = "f8f6f4"

var narrowFloats = []floats.Format{floats.E4M3FN, floats.E5M2, floats.E2M3, floats.E3M2, floats.E2M1}

// elementType returns the type of source i, by its name in the instruction's row.
func (c *compiler) elementType(name string, in *decode.Inst, i int) matrix.Type {
	switch ocp := c.isa.FP8 == chip.OCP; name {
	case "fp8":
		return matrix.Float(choose(ocp, floats.E4M3FN, floats.E4M3FNUZ))
	case "bf8":
		return matrix.Float(choose(ocp, floats.E5M2, floats.E5M2FNUZ))
	case "iu8", "iu4":
		return matrix.Integer(choose(name == "iu8", 8, 4), has(uint64(in.Neg), i))
	case anyNarrowFloat:
		if choice := int(choose(i == 0, in.Matrix.CBSZ, in.Matrix.BLGP)); choice < len(narrowFloats) {
			return matrix.Float(narrowFloats[choice])
		}
		c.refuse(errModifier)
	}
	t, ok := elementTypes[name]
	if !ok {
		c.refuse(errUnsupported)
	}
	return t
}

// arithmetic returns that of a row whose arguments end with the types of A, B and the sum.
func (c *compiler) arithmetic(in *decode.Inst, adder chip.Adder) matrix.Arithmetic {
	types := in.Op.Args[len(in.Op.Args)-3:]
	r := matrix.Arithmetic{Adder: adder}
	r.A, r.B, r.Sum = c.elementType(types[0], in, 0), c.elementType(types[1], in, 1), c.elementType(types[2], in, 2)
	r.Clamp = in.Clamp && !r.Sum.IsFloat()
	return r
}

// elementConstant returns an inline constant as an element of type t.
func (c *compiler) elementConstant(o decode.Operand, t matrix.Type) uint64 {
	x := c.scalarSource(o, choose(t == matrix.F64, alu.F64, choose(t == matrix.F16, alu.F16, alu.F32)), 0).constant
	if t == matrix.BF16 && isFloatConstant(o) {
		x >>= 16
	}
	return x & lowLanes(t.Bits())
}

func isFloatConstant(o decode.Operand) bool { return decode.FloatFirst <= o && o <= decode.FloatLast }

func isInlineConstant(o decode.Operand) bool {
	return decode.IntZero <= o && o <= decode.IntLast || isFloatConstant(o)
}
