// Package fp is the floating-point arithmetic of AMD GPUs that Go lacks: fused
// operations, directed rounding, and the steps of division. Its results are the same
// on every host, except for the bits of a NaN that an operation creates.
package fp

import (
	"math"
	"math/big"

	"github.com/gohal/gohal/internal/base/floats"
)

// AddOdd returns a+b rounded to odd, so that rounding it again to a narrower
// format gives what a single rounding would.
func AddOdd(a, b float64) float64 {
	sum := a + b
	fromB := sum - a
	lost := (a - (sum - fromB)) + (b - fromB)
	bits := math.Float64bits(sum)
	if lost == 0 || math.IsNaN(lost) || bits&1 != 0 {
		return sum
	}
	if (lost > 0) == (sum > 0) {
		return math.Float64frombits(bits + 1)
	}
	return math.Float64frombits(bits - 1)
}

// FMA32 returns a*b+c with one rounding.
func FMA32(a, b, c float32) float32 {
	return float32(AddOdd(float64(a)*float64(b), float64(c)))
}

// FMA32s sets each d to a*b+c with one rounding. d may be one of the others.
func FMA32s(d, a, b, c []float32) {
	// Rounding to float64 and then to float32 can differ from rounding once only if the
	// first gives a tie for the second, which has all of these bits clear.
	const belowTie = 1<<28 - 1
	a, b, c = a[:len(d)], b[:len(d)], c[:len(d)]
	for i := range d {
		product, addend := float64(a[i])*float64(b[i]), float64(c[i])
		sum := product + addend
		if math.Float64bits(sum)&belowTie == 0 && (sum-product != addend || sum-addend != product) {
			sum = AddOdd(product, addend)
		}
		d[i] = float32(sum)
	}
}

// Fused returns (a*b+c) * 2^scale, rounded once to the format. It is slow.
func Fused(f floats.Format, a, b, c float64, scale int, r floats.Rounding) float64 {
	const exactBits = 4300 // enough to hold any a*b+c of float64s exactly
	if !isFinite(a) || !isFinite(b) || !isFinite(c) {
		return math.FMA(a, b, c)
	}
	x := new(big.Float).SetPrec(exactBits)
	if r == floats.Down {
		x.SetMode(big.ToNegativeInf) // for the sign of a zero
	}
	x.Mul(big.NewFloat(a), big.NewFloat(b)).Add(x, big.NewFloat(c))
	sign := 1.0
	if x.Signbit() {
		sign = -1
	}
	unit := max(x.MantExp(nil)+scale-1, 1-f.Bias()) - f.FractionBits()
	x.SetMantExp(x.Abs(x), scale-unit)
	units, _ := x.Uint64()
	x.Sub(x, new(big.Float).SetUint64(units))
	if x.Sign() != 0 && r.RoundsAway(sign < 0, units&1 != 0, x.Cmp(big.NewFloat(0.5))) {
		units++
	}
	magnitude := math.Ldexp(float64(units), unit)
	if largest := math.Ldexp(2-math.Ldexp(1, -f.FractionBits()), f.Bias()); magnitude > largest {
		magnitude = largest
		if r.RoundsAway(sign < 0, false, 1) {
			magnitude = math.Inf(1)
		}
	}
	return math.Copysign(magnitude, sign)
}

func isFinite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// Fract returns x-floor(x), but at most the format's largest value below 1.
func Fract(f floats.Format, x float64) float64 {
	belowOne := 1 - math.Ldexp(1, -1-f.FractionBits())
	return min(x-math.Floor(x), belowOne)
}

// SinTurns returns sin(2πx). It is exact where x is a multiple of 1/4.
func SinTurns(x float64) float64 {
	if x == 0 {
		return x
	}
	x -= math.Round(x)
	if math.Abs(x) > 0.25 {
		x = math.Copysign(0.5, x) - x
	}
	return math.Sin(2 * math.Pi * x)
}

// CosTurns returns cos(2πx). It is exact where x is a multiple of 1/4.
func CosTurns(x float64) float64 { return SinTurns(0.25 - math.Abs(x-math.Round(x))) }

// Saturate truncates x to an integer in [low, high]. NaN gives 0.
func Saturate(x float64, low, high int64) int64 {
	if math.IsNaN(x) {
		return 0
	}
	return int64(min(max(x, float64(low)), float64(high)))
}

// Flush replaces each subnormal with a zero of its sign. The values are bit patterns in the format f.
func Flush[T uint32 | uint64](values []T, f floats.Format) {
	exponent, sign := T(f.Exponent()), T(f.Sign())
	for i, x := range values {
		if x&exponent == 0 {
			values[i] = x & sign
		}
	}
}

// Flush32 returns x, or a zero of its sign if x is subnormal.
func Flush32(x float32) float32 {
	bits := []uint32{math.Float32bits(x)}
	Flush(bits, floats.Single)
	return math.Float32frombits(bits[0])
}
