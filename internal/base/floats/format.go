// Package floats encodes and decodes binary floating-point formats, from 4 bits up.
// Its results are the same on every host.
package floats

import (
	"cmp"
	"math"

	"github.com/gohal/gohal/hal"
)

// Format is a binary floating-point format. It has only four fields, so that the
// compiler keeps it in registers.
type Format struct {
	exponentBits, fractionBits uint8
	family                     family
	bias                       int16
}

// family says which bit patterns are not ordinary numbers.
type family uint8

const (
	ieee      family = iota // the largest exponent is for infinities and NaNs
	fn                      // no infinity; a magnitude of all ones is NaN
	fnuz                    // no infinity; the bits of negative zero are the only NaN
	allFinite               // no infinity and no NaN
	scale                   // powers of two, with no sign and no zero; all ones is NaN
)

// The formats that the virtual GPU computes with. The narrow ones are named for their bits of
// exponent and mantissa. gfx942 has the FNUZ pair; the others are the Open Compute Project's.
var (
	Double = Format{11, 52, ieee, 1023}
	Single = Format{8, 23, ieee, 127}
	Half   = Format{5, 10, ieee, 15}
	BFloat = Format{8, 7, ieee, 127}

	E4M3FNUZ = Format{4, 3, fnuz, 8}
	E5M2FNUZ = Format{5, 2, fnuz, 16}
	E4M3FN   = Format{4, 3, fn, 7}        // AMD's fp8
	E5M2     = Format{5, 2, ieee, 15}     // bf8
	E2M3     = Format{2, 3, allFinite, 1} // fp6
	E3M2     = Format{3, 2, allFinite, 3} // bf6
	E2M1     = Format{2, 1, allFinite, 1} // fp4
	E8M0     = Format{8, 0, scale, 127}   // the scale of a block of those
)

var formats = map[hal.ElementType]Format{
	hal.Float64:           Double,
	hal.Float32:           Single,
	hal.Float16:           Half,
	hal.BFloat16:          BFloat,
	hal.Float8E4M3FNUZ:    E4M3FNUZ,
	hal.Float8E5M2FNUZ:    E5M2FNUZ,
	hal.Float8E4M3B11FNUZ: {4, 3, fnuz, 11},
	hal.Float8E5M2:        E5M2,
	hal.Float8E4M3:        {4, 3, ieee, 7},
	hal.Float8E3M4:        {3, 4, ieee, 3},
	hal.Float8E4M3FN:      E4M3FN,
	hal.Float8E8M0FNU:     E8M0,
	hal.Float6E3M2FN:      E3M2,
	hal.Float6E2M3FN:      E2M3,
	hal.Float4E2M1FN:      E2M1,
}

// FormatOf returns the format of a floating-point type, and false for any other.
func FormatOf(element hal.ElementType) (Format, bool) {
	f, ok := formats[element]
	return f, ok
}

const (
	doubleFraction = 52
	doubleBias     = 1023
	doubleInfinity = 0x7ff << doubleFraction
	doubleNaN      = 0xfff << (doubleFraction - 1)
)

// Bias returns the exponent field of 1.
func (f Format) Bias() int { return int(f.bias) }

// FractionBits returns the width of the fraction, without its implicit bit.
func (f Format) FractionBits() int { return int(f.fractionBits) }

// Bits returns the width of a value.
func (f Format) Bits() int {
	if f.family == scale {
		return int(f.exponentBits)
	}
	return int(1 + f.exponentBits + f.fractionBits)
}

// HasNaN reports whether the format can hold a NaN.
func (f Format) HasNaN() bool { return f.family != allFinite }

// Sign returns the mask of the sign bit.
func (f Format) Sign() uint64 { return 1 << (f.exponentBits + f.fractionBits) }

// Exponent returns the mask of the exponent's bits.
func (f Format) Exponent() uint64 { return f.Sign() - 1<<f.fractionBits }

// Quiet returns the mask of the bit that marks a NaN as quiet.
func (f Format) Quiet() uint64 { return 1 << (f.fractionBits - 1) }

func (f Format) largestBits() uint64 {
	switch f.family {
	case ieee:
		return f.Exponent() - 1
	case fn, scale:
		return f.Sign() - 2
	}
	return f.Sign() - 1
}

// Largest returns the largest finite value of a format narrower than Double.
func (f Format) Largest() float64 { return f.Decode(uint32(f.largestBits())) }

// Decode returns the value of the low bits of word, in a format narrower than
// Double. A signalling NaN stays one.
func (f Format) Decode(word uint32) float64 {
	sign := uint64(word) & f.Sign() << (63 - f.exponentBits - f.fractionBits)
	magnitude := uint64(word) & (f.Sign() - 1)
	aligned := magnitude << (doubleFraction - f.fractionBits)
	switch {
	case magnitude > f.largestBits():
		if f.family != ieee {
			return math.Float64frombits(sign | doubleNaN)
		}
		return math.Float64frombits(sign | doubleInfinity | aligned)
	case magnitude&f.Exponent() != 0, f.family == scale:
		return math.Float64frombits(sign | (aligned + uint64(doubleBias-f.bias)<<doubleFraction))
	case f.family == fnuz && magnitude == 0 && sign != 0:
		return math.Float64frombits(sign | doubleNaN)
	}
	unit := math.Float64frombits(uint64(doubleBias+1-f.bias-int16(f.fractionBits)) << doubleFraction)
	return math.Float64frombits(sign | math.Float64bits(float64(magnitude)*unit))
}

// Encode rounds x to a format narrower than Double. A NaN becomes quiet. In a
// format with no infinity, overflow gives NaN. In one with no NaN either, both
// give the largest value.
func (f Format) Encode(x float64, r Rounding) uint32 {
	bits := math.Float64bits(x)
	negative, sign := bits>>63 != 0, bits>>63*f.Sign()
	exponent, fraction := int(bits>>doubleFraction&0x7ff), bits&(1<<doubleFraction-1)
	cut := int(doubleFraction - f.fractionBits)
	switch {
	case f.family == scale:
		return f.encodeScale(x, r)
	case exponent == 0x7ff && fraction != 0 && f.family == ieee:
		return uint32(sign | f.Exponent() | f.Quiet() | fraction>>cut)
	case exponent == 0x7ff:
		return f.overflow(sign)
	case exponent != 0:
		fraction |= 1 << doubleFraction
	}
	exponent += int(f.bias) - doubleBias
	if exponent < 1 {
		cut, exponent = min(cut+1-exponent, 63), 1
	}
	magnitude := uint64(exponent-1)<<f.fractionBits + fraction>>cut
	if rest := fraction & (1<<cut - 1); rest != 0 && r.RoundsAway(negative, magnitude&1 != 0, cmp.Compare(rest, 1<<(cut-1))) {
		magnitude++
	}
	return f.assemble(sign, magnitude, r)
}

// encodeScale rounds x to a power of two. The significand is always 1, which is
// odd, so a tie goes up.
func (f Format) encodeScale(x float64, r Rounding) uint32 {
	if !(x > 0 && x <= math.MaxFloat64) {
		return f.overflow(0)
	}
	fraction, exponent := math.Frexp(x)
	if fraction == 0.5 || !r.RoundsAway(false, true, cmp.Compare(fraction, 0.75)) {
		exponent--
	}
	return f.assemble(0, uint64(max(exponent+f.Bias(), 0)), r)
}

func (f Format) assemble(sign, magnitude uint64, r Rounding) uint32 {
	switch {
	case magnitude == 0 && f.family == fnuz:
		return 0
	case magnitude <= f.largestBits():
		return uint32(sign | magnitude)
	case !r.RoundsAway(sign != 0, false, 1):
		return uint32(sign | f.largestBits())
	}
	return f.overflow(sign)
}

// overflow returns the pattern after the largest value, which is an infinity or a
// NaN. A format that has neither saturates.
func (f Format) overflow(sign uint64) uint32 {
	if f.family == allFinite {
		return uint32(sign | f.largestBits())
	}
	return uint32(sign | (f.largestBits() + 1))
}
