package floats

import "math"

// Kernels convert 16-bit floats so often that these have functions of their own,
// which are several times as fast as the methods of [Format].

const (
	halfCut    = doubleFraction - 10                 // the fraction bits that a half lacks
	halfRebias = (doubleBias - 15) << doubleFraction // the difference of the exponent fields
)

// DecodeHalf is Half.Decode.
func DecodeHalf(word uint32) float64 {
	bits := uint64(word&0x7fff)<<halfCut + halfRebias
	switch word & 0x7c00 {
	case 0:
		bits = math.Float64bits(float64(word&0x3ff) * 0x1p-24)
	case 0x7c00:
		bits |= doubleInfinity
	}
	return math.Float64frombits(uint64(word>>15)<<63 | bits)
}

// EncodeHalf is Half.Encode, rounding to nearest.
func EncodeHalf(x float64) uint32 {
	const overflow = 65520 // halfway from the largest half to 2^16
	sign, magnitude := uint32(math.Float64bits(x)>>48)&0x8000, math.Abs(x)
	switch {
	case magnitude < 0x1p-14:
		// The sum's last place is that of a subnormal half, so the addition does the rounding.
		return sign | uint32(math.Float64bits(magnitude+0x1p28))
	case magnitude < overflow:
		bits := math.Float64bits(magnitude) - halfRebias
		return sign | uint32((bits+1<<(halfCut-1)-1+bits>>halfCut&1)>>halfCut)
	}
	return Half.Encode(x, NearestEven)
}

// EncodeBFloat is BFloat.Encode, rounding to nearest.
func EncodeBFloat(x float32) uint32 {
	const infinity, quiet = 0x7f800000, 0x40
	bits := math.Float32bits(x)
	if bits&^(1<<31) > infinity {
		return bits>>16 | quiet
	}
	return (bits + 0x7fff + bits>>16&1) >> 16
}
