package isa

import (
	"math"

	"github.com/gohal/gohal/internal/base/floats"
	"github.com/gohal/gohal/internal/sim/isa/alu"
	"github.com/gohal/gohal/internal/sim/isa/decode"
)

// scalarSource is an operand that is the same in all lanes.
type scalarSource struct {
	operand  decode.Operand // decode.Literal for any constant
	constant uint64
}

// read returns the operand's 64 bits. A narrower operand ignores the upper ones.
func (s *scalarSource) read(w *wave) uint64 {
	if s.operand.IsScalar() {
		return w.pair(s.operand)
	}
	return s.readOther(w)
}

func (s *scalarSource) readOther(w *wave) uint64 {
	switch s.operand {
	case decode.SharedBase, decode.SharedLimit:
		return w.launch.LDSAperture + uint64(s.operand-decode.SharedBase)*math.MaxUint32
	case decode.PrivateBase, decode.PrivateLimit:
		return w.launch.ScratchAperture + uint64(s.operand-decode.PrivateBase)*math.MaxUint32
	case decode.VCCZ:
		return bit(w.mask(decode.VCC) == 0)
	case decode.ExecZ:
		return bit(w.exec() == 0)
	case decode.SCC:
		return bit(w.SCC)
	default:
		return s.constant
	}
}

func constant(x uint64) scalarSource { return scalarSource{decode.Literal, x} }

// scalarSource resolves an operand of type t. Inline constants and literals are converted now.
func (c *compiler) scalarSource(o decode.Operand, t alu.Type, literal uint32) scalarSource {
	const lastPositive = decode.IntZero + 64
	switch {
	case t == alu.None, o == decode.Null, o == decode.None:
		return constant(0)
	case o.IsScalar(), decode.SharedBase <= o && o <= decode.PrivateLimit, decode.VCCZ <= o && o <= decode.SCC:
		return scalarSource{operand: o}
	case o <= lastPositive:
		return constant(uint64(o - decode.IntZero))
	case o <= decode.IntLast:
		return constant(-uint64(o - lastPositive))
	case decode.FloatFirst <= o && o <= decode.FloatLast:
		return constant(floatConstant(o, t))
	case o != decode.Literal:
		c.refuse(errOperand)
	case t == alu.F64:
		return constant(uint64(literal) << 32)
	case t == alu.I64:
		return constant(uint64(int32(literal)))
	}
	return constant(uint64(literal))
}

func floatConstant(o decode.Operand, t alu.Type) uint64 {
	const inverseTurn = 0x1.45f306dc9c882p-3 // 1/2π, truncated as in hardware
	x := [...]float64{0.5, -0.5, 1, -1, 2, -2, 4, -4, inverseTurn}[o-decode.FloatFirst]
	switch {
	case t.Is64():
		return math.Float64bits(x)
	case t == alu.F16, t == alu.Halves:
		return uint64(floats.Half.Encode(x, floats.NearestEven))
	}
	return uint64(math.Float32bits(float32(x)))
}

// scalarDestination returns the register to write for o. Writes to Null go to one that nothing reads.
func scalarDestination(o decode.Operand) decode.Operand {
	if o == decode.Null {
		return scalarSink
	}
	return o
}
