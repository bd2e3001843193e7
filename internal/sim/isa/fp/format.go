// Package fp is the floating-point arithmetic of AMD GPUs that Go lacks: narrow
// formats, directed rounding, and the steps of division. Its results are the same
// on every host, except for the bits of a NaN that an operation creates.
package fp

import (
	"cmp"
	"math"
	"unsafe"
)

// Float is a type that Go computes with.
type Float interface{ ~float32 | ~float64 }

// Rounding is a rounding direction, numbered as in the MODE register.
type Rounding uint8

// The directions.
const (
	NearestEven Rounding = iota
	Up
	Down
	TowardZero
)

// roundsAway reports whether an inexact value is rounded away from zero. versusHalf is
// negative, zero or positive as the discarded bits are below, at or above half a unit.
func (r Rounding) roundsAway(negative, odd bool, versusHalf int) bool {
	if r == NearestEven {
		return versusHalf > 0 || versusHalf == 0 && odd
	}
	return r == Up && !negative || r == Down && negative
}

// Format is a binary floating-point format.
type Format struct {
	exponentBits, fractionBits uint8
	// finite marks a format with no infinity. Its only NaN has the bits of negative zero.
	finite bool
	bias   int16
}

// The formats. FP8 and BF8 are gfx942's, known as E4M3FNUZ and E5M2FNUZ.
var (
	Double = Format{11, 52, false, 1023}
	Single = Format{8, 23, false, 127}
	Half   = Format{5, 10, false, 15}
	BFloat = Format{8, 7, false, 127}
	FP8    = Format{4, 3, true, 8}
	BF8    = Format{5, 2, true, 16}
)

const (
	doubleFraction = 52
	doubleBias     = 1023
	doubleInfinity = 0x7ff << doubleFraction
)

// Sign returns the mask of the sign bit.
func (f Format) Sign() uint64 { return 1 << (f.exponentBits + f.fractionBits) }

// Exponent returns the mask of the exponent's bits.
func (f Format) Exponent() uint64 { return f.Sign() - 1<<f.fractionBits }

// Quiet returns the mask of the bit that marks a NaN as quiet.
func (f Format) Quiet() uint64 { return 1 << (f.fractionBits - 1) }

func (f Format) largestBits() uint64 {
	if f.finite {
		return f.Sign() - 1
	}
	return f.Exponent() - 1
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
		return math.Float64frombits(sign | doubleInfinity | aligned)
	case magnitude&f.Exponent() != 0:
		return math.Float64frombits(sign | (aligned + uint64(doubleBias-f.bias)<<doubleFraction))
	case f.finite && magnitude == 0 && sign != 0:
		return math.NaN()
	}
	unit := math.Float64frombits(uint64(doubleBias+1-f.bias-int16(f.fractionBits)) << doubleFraction)
	return math.Float64frombits(sign | math.Float64bits(float64(magnitude)*unit))
}

// Encode rounds x to a format narrower than Double. A NaN becomes quiet. In a
// format with no infinity, overflow gives NaN.
func (f Format) Encode(x float64, r Rounding) uint32 {
	bits := math.Float64bits(x)
	negative, sign := bits>>63 != 0, bits>>63*f.Sign()
	exponent, fraction := int(bits>>doubleFraction&0x7ff), bits&(1<<doubleFraction-1)
	cut := int(doubleFraction - f.fractionBits)
	switch {
	case exponent == 0x7ff && f.finite:
		return uint32(f.Sign())
	case exponent == 0x7ff && fraction != 0:
		return uint32(sign | f.Exponent() | f.Quiet() | fraction>>cut)
	case exponent == 0x7ff:
		return uint32(sign | f.Exponent())
	case exponent != 0:
		fraction |= 1 << doubleFraction
	}
	exponent += int(f.bias) - doubleBias
	if exponent < 1 {
		cut, exponent = min(cut+1-exponent, 63), 1
	}
	magnitude := uint64(exponent-1)<<f.fractionBits + fraction>>cut
	if rest := fraction & (1<<cut - 1); rest != 0 && r.roundsAway(negative, magnitude&1 != 0, cmp.Compare(rest, 1<<(cut-1))) {
		magnitude++
	}
	return f.assemble(sign, magnitude, r)
}

func (f Format) assemble(sign, magnitude uint64, r Rounding) uint32 {
	switch {
	case magnitude == 0 && f.finite:
		return 0
	case magnitude <= f.largestBits():
		return uint32(sign | magnitude)
	case !r.roundsAway(sign != 0, false, 1):
		return uint32(sign | f.largestBits())
	case f.finite:
		return uint32(f.Sign())
	}
	return uint32(sign | f.Exponent())
}

// Class returns the bit that stands for a value's class in v_cmp_class's mask:
// signalling NaN, quiet NaN, then from negative to positive infinity.
func (f Format) Class(bits uint64) uint32 {
	var rank int
	switch magnitude := bits & (f.Sign() - 1); {
	case magnitude > f.Exponent() && bits&f.Quiet() == 0:
		return 1
	case magnitude > f.Exponent():
		return 2
	case magnitude == f.Exponent():
		rank = 3
	case magnitude&f.Exponent() != 0:
		rank = 2
	case magnitude != 0:
		rank = 1
	}
	if bits&f.Sign() != 0 {
		return 1 << (5 - rank)
	}
	return 1 << (6 + rank)
}

func isSingle[T Float](x T) bool { return unsafe.Sizeof(x) == 4 }

func isSignalling[T Float](x T) bool {
	if isSingle(x) {
		return Single.Class(uint64(math.Float32bits(float32(x)))) == 1
	}
	return Double.Class(math.Float64bits(float64(x))) == 1
}

// IsNaN reports whether x is a NaN.
func IsNaN[T Float](x T) bool { return math.IsNaN(float64(x)) }

// quieted makes a NaN quiet, as any arithmetic on the host does.
func quieted[T Float](nan T) T { return nan + 0 }
