package matrix

import (
	"math"

	"github.com/gohal/gohal/internal/base/floats"
)

// Type is the type of an element.
type Type struct {
	kind    kind
	bits    uint8
	ignored uint8 // the number of low bits that are read as zeros
	format  floats.Format
}

type kind uint8

const (
	float kind = iota
	signed
	unsigned
)

// The types that can also hold sums.
var (
	F64  = Float(floats.Double)
	F32  = Float(floats.Single)
	F16  = Float(floats.Half)
	BF16 = Float(floats.BFloat)
	I32  = Integer(32, true)
	U32  = Integer(32, false)
)

// XF32 is stored as F32, but only 10 bits of its fraction count.
var XF32 = Type{float, 32, 13, floats.Single}

// Float returns the type of a floating-point format.
func Float(f floats.Format) Type { return Type{kind: float, bits: uint8(f.Bits()), format: f} }

// Integer returns an integer type.
func Integer(bits int, isSigned bool) Type {
	if isSigned {
		return Type{kind: signed, bits: uint8(bits)}
	}
	return Type{kind: unsigned, bits: uint8(bits)}
}

// Bits returns the room that an element takes in a register.
func (t Type) Bits() int { return int(t.bits) }

// Format returns that of a floating-point type.
func (t Type) Format() floats.Format { return t.format }

// IsFloat reports whether t is a floating-point type.
func (t Type) IsFloat() bool { return t.kind == float }

// minExponent is the exponent of the smallest normal value.
func (t Type) minExponent() int { return 1 - t.format.Bias() }

// integer returns the value of the low bits of word.
func (t Type) integer(word uint32) int64 {
	spare := (32 - t.bits) & 31
	if t.kind == signed {
		return int64(int32(word<<spare) >> spare)
	}
	return int64(word << spare >> spare)
}

// factor is an element of A or B.
type factor struct {
	value float64
	// exponent is what the element's exponent field says, so all subnormals of a type have the
	// same one. Adders align a product by the sum of its factors' exponents.
	exponent int
}

// Infinities, NaNs and zeros get exponents that show in a product's. With one of the first two, that
// is above specialExponent/2. Otherwise, with a zero, it is below noExponent.
const (
	specialExponent = 1 << 20
	zeroExponent    = -1 << 12
	noExponent      = -900 // below any real product, but a float64 can still be scaled by it
)

// factor decodes the low bits of word. With flush, a subnormal becomes a zero of its sign.
func (t Type) factor(word uint32, flush bool) factor {
	if t.kind != float {
		return factor{value: float64(t.integer(word))}
	}
	x := t.format.Decode(word >> t.ignored << t.ignored)
	switch e := exponentOf(x); {
	case !isFinite(x):
		return factor{x, specialExponent}
	case e >= t.minExponent():
		return factor{x, e}
	case x == 0, flush:
		return factor{math.Copysign(0, x), zeroExponent}
	}
	return factor{x, t.minExponent()}
}

// scaled multiplies by a scale in the format E8M0.
func (f factor) scaled(scale uint8) factor {
	if scale == math.MaxUint8 {
		return factor{math.NaN(), specialExponent}
	}
	e := int(scale) - floats.E8M0.Bias()
	return factor{f.value * powerOfTwo(e), f.exponent + e}
}

// Fields of a float32.
const (
	signBit      = 1 << 31
	exponentMask = 0xff << 23
	quietBit     = 1 << 22
)

// A sum of 16 bits is kept as the bits of a float32 while it is computed.
const (
	halfSign     = 1 << 15
	halfInfinity = 0x7c00
	halfShift    = 23 - 10 // lines up the fractions of F16 and F32
	halfRebias   = 0x1p112 // then makes up for the difference of their biases
)

// widen converts a sum from its type. A NaN keeps its payload, and is not made quiet.
func (t Type) widen(x uint32) uint32 {
	switch {
	case t.bits != 16:
		return x
	case t.format == floats.BFloat:
		return x << 16
	}
	sign, magnitude := x&halfSign<<16, x&(halfSign-1)<<halfShift
	if magnitude >= halfInfinity<<halfShift {
		return sign | exponentMask | magnitude
	}
	return sign | math.Float32bits(math.Float32frombits(magnitude)*halfRebias)
}

// narrow undoes widen. The adders have already rounded the sum.
func (t Type) narrow(x uint32) uint32 {
	switch {
	case t.bits != 16:
		return x
	case t.format == floats.BFloat:
		return x >> 16
	}
	sign, magnitude := x>>16&halfSign, x&^signBit
	if magnitude < exponentMask {
		magnitude = math.Float32bits(math.Float32frombits(magnitude) / halfRebias)
	}
	return sign | magnitude>>halfShift&(halfSign-1)
}

func isFinite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// exponentOf returns the position of x's leading bit. For zero it is below noExponent.
func exponentOf(x float64) int { return int(math.Float64bits(x)>>52&0x7ff) - 1023 }

func powerOfTwo(e int) float64 { return math.Float64frombits(uint64(e+1023) << 52) }

// single returns the value of a float32's bits, and singleBits rounds to those.
func single(bits uint32) float64  { return float64(math.Float32frombits(bits)) }
func singleBits(x float64) uint32 { return math.Float32bits(float32(x)) }
