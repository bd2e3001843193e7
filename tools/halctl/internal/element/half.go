package element

import (
	"math"
	"strconv"
)

// halfFormat is a 16-bit floating-point format, by the bits of its fraction.
type halfFormat int

const (
	float16  halfFormat = 10
	bfloat16 halfFormat = 7

	signBit16 = 1 << 15
)

// infinity is all of the exponent's bits.
func (f halfFormat) infinity() int { return signBit16 - 1<<f }

// minExponent is that of the least normal number, and of the subnormal ones.
func (f halfFormat) minExponent() int { return 2 - 1<<(14-f) }

// encode rounds v to the nearest number, ties to even.
func (f halfFormat) encode(v float64) uint16 {
	bits := f.infinity()
	switch size := math.Abs(v); {
	case math.IsNaN(v):
		bits |= 1 << (f - 1)
	case !math.IsInf(v, 0):
		exponent := max(math.Ilogb(size), f.minExponent())
		// The significand's leading one, and any carry, add to the exponent.
		significand := int(math.RoundToEven(math.Ldexp(size, int(f)-exponent)))
		bits = min(bits, (exponent-f.minExponent())<<f+significand)
	}
	if math.Signbit(v) {
		bits |= signBit16
	}
	return uint16(bits)
}

func (f halfFormat) decode(bits uint16) float64 {
	size, v := int(bits&^signBit16), math.Inf(1)
	switch {
	case size > f.infinity():
		return math.NaN()
	case size < f.infinity():
		steps := max(size>>f-1, 0)
		v = math.Ldexp(float64(size-steps<<f), f.minExponent()+steps-int(f))
	}
	if bits&signBit16 != 0 {
		return -v
	}
	return v
}

// shortest returns the number with the fewest decimal digits that encodes as
// bits. A whole number of up to five digits stays exact.
func (f halfFormat) shortest(bits uint16) float64 {
	v := f.decode(bits)
	if v == math.Trunc(v) && math.Abs(v) < 1e5 {
		return v
	}
	for digits := range 5 {
		if short, err := strconv.ParseFloat(strconv.FormatFloat(v, 'e', digits, 64), 64); err == nil && f.encode(short) == bits {
			return short
		}
	}
	return v
}
