package isa

import (
	"math"

	"github.com/gohal/gohal/internal/sim/isa/decode"
	"github.com/gohal/gohal/internal/sim/isa/fp"
)

// Semantics are Go functions, whose types say how to read and write the operands.
type (
	// half is a 16-bit float, widened to compute with, and rounded when written.
	half float64
	// halves is a register that holds two 16-bit floats.
	halves uint32
	// none stands for an operand that an instruction does not have.
	none uint8

	integer interface {
		none | uint16 | int16 | uint32 | int32 | uint64 | int64
	}
	float  interface{ half | float32 | float64 }
	number interface{ integer | float }
	value  interface{ number | halves }
)

type valueType uint8

const (
	typeNone valueType = iota
	typeInt16
	typeF16
	typeInt32
	typeF32
	typeHalves
	typeU64
	typeI64
	typeF64
)

func typeOf[T value]() valueType {
	switch any(T(0)).(type) {
	case uint16, int16:
		return typeInt16
	case half:
		return typeF16
	case uint32, int32:
		return typeInt32
	case float32:
		return typeF32
	case halves:
		return typeHalves
	case uint64:
		return typeU64
	case int64:
		return typeI64
	case float64:
		return typeF64
	}
	return typeNone
}

func (t valueType) is16() bool    { return t == typeInt16 || t == typeF16 }
func (t valueType) is64() bool    { return t >= typeU64 }
func (t valueType) isFloat() bool { return t == typeF16 || t == typeF32 || t == typeF64 }

// format is the floating-point format of t's size.
func (t valueType) format() fp.Format {
	switch {
	case t.is16():
		return fp.Half
	case t.is64():
		return fp.Double
	}
	return fp.Single
}

func (h halves) split(f fp.Format) (low, high float64) {
	return f.Decode(uint32(h)), f.Decode(uint32(h >> 16))
}

func pack16(low, high uint32) uint32 { return low&0xffff | high<<16 }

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
		return bit(w.scc)
	default:
		return s.constant
	}
}

func constant(x uint64) scalarSource { return scalarSource{decode.Literal, x} }

func (c *compiler) scalarSource(o decode.Operand, t valueType, literal uint32) scalarSource {
	const lastPositive = decode.IntZero + 64
	switch {
	case t == typeNone, o == decode.Null, o == decode.None:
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
	case t == typeF64:
		return constant(uint64(literal) << 32)
	case t == typeI64:
		return constant(uint64(int32(literal)))
	}
	return constant(uint64(literal))
}

func floatConstant(o decode.Operand, t valueType) uint64 {
	const inverseTurn = 0x1.45f306dc9c882p-3 // 1/2π, cut off rather than rounded
	x := [...]float64{0.5, -0.5, 1, -1, 2, -2, 4, -4, inverseTurn}[o-decode.FloatFirst]
	switch {
	case t.is64():
		return math.Float64bits(x)
	case t == typeF16, t == typeHalves:
		return uint64(fp.Half.Encode(x, fp.NearestEven))
	}
	return uint64(math.Float32bits(float32(x)))
}

// scalarDestination returns the register that takes what is written to o.
func scalarDestination(o decode.Operand) decode.Operand {
	if o == decode.Null {
		return scalarSink
	}
	return o
}
