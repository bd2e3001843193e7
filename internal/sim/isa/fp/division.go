package fp

import (
	"math"
	"math/big"
	"sync"

	"github.com/gohal/gohal/internal/base/floats"
)

// A GPU divides in steps: v_div_scale, a reciprocal that multiply-adds refine,
// v_div_fmas, and v_div_fixup.

// divisionScale is the power of two by which v_div_scale moves an operand away from
// the ends of the exponent range.
func divisionScale(f floats.Format) int {
	if f == floats.Double {
		return 128
	}
	return 64
}

// biasedExponent is the exponent field of x in the format.
func biasedExponent(f floats.Format, x float64) int {
	if !isFinite(x) {
		return 2*f.Bias() + 1
	}
	return max(int(math.Float64bits(x)>>floats.Double.FractionBits()&0x7ff)-floats.Double.Bias()+f.Bias(), 0)
}

// invalid is the NaN that hardware makes.
const invalid = 0xfff8 << 48

// DivScale is v_div_scale: it scales x, which is the denominator or the numerator,
// so that no subnormal arises while their quotient is refined. It also reports whether
// only one of the two is scaled, which leaves the quotient scaled too.
//
// It compares exponents, as gfx1100 and gfx1201 are recorded to do. AMD's pseudocode asks
// whether the quotient is subnormal, and scales a huge denominator in the wrong direction.
func DivScale(f floats.Format, x, denominator, numerator float64) (float64, bool) {
	top, bottom := biasedExponent(f, numerator), biasedExponent(f, denominator)
	scale, far := divisionScale(f), (f.Bias()+1)*3/4
	hugeDenominator := bottom >= 2*f.Bias()-1
	var forNumerator, forDenominator int
	switch {
	case top-bottom >= far:
		forDenominator = scale
	case top-bottom <= -far && hugeDenominator:
		forDenominator = -scale
	case top-bottom <= -far:
		forNumerator = scale
	case hugeDenominator:
		forNumerator, forDenominator = -scale, -scale
	case bottom == 0, top <= f.FractionBits()+1:
		forNumerator, forDenominator = scale, scale
	}
	scaled := forNumerator != forDenominator
	switch {
	case numerator == 0, denominator == 0:
		return math.Float64frombits(invalid), scaled
	case math.Float64bits(x) == math.Float64bits(denominator):
		return math.Ldexp(x, forDenominator), scaled
	}
	return math.Ldexp(x, forNumerator), scaled
}

// DivFMAScaled is v_div_fmas for a quotient that DivScale scaled: it computes a*b+c and
// undoes the scaling. The estimate c is very large or very small, which shows in which direction.
func DivFMAScaled(f floats.Format, a, b, c float64, r floats.Rounding) float64 {
	if math.Abs(c) >= 2 {
		return Fused(f, a, b, c, divisionScale(f), r)
	}
	return Fused(f, a, b, c, -divisionScale(f), r)
}

// DivFixup is v_div_fixup: it corrects a computed quotient's sign and special cases.
func DivFixup(f floats.Format, quotient, denominator, numerator float64, r floats.Rounding) float64 {
	const outOfRange = 4096 // an exponent that no format has
	sign := math.Copysign(1, denominator) * math.Copysign(1, numerator)
	switch {
	case math.IsNaN(numerator):
		return quieted(numerator)
	case math.IsNaN(denominator):
		return quieted(denominator)
	case denominator == 0 && numerator == 0, !isFinite(denominator) && !isFinite(numerator):
		return math.Float64frombits(invalid)
	case denominator == 0, !isFinite(numerator):
		return sign * math.Inf(1)
	case numerator == 0, !isFinite(denominator):
		return math.Copysign(0, sign)
	case f != floats.Half && biasedExponent(f, numerator)-biasedExponent(f, denominator) < -f.Bias()-f.FractionBits():
		return Fused(f, sign, 1, 0, -outOfRange, r)
	case !isFinite(quotient):
		return Fused(f, sign, 1, 0, outOfRange, r)
	}
	return math.Copysign(quotient, sign)
}

const twoOverPiBits = 1201

// twoOverPi is the first twoOverPiBits bits of 2/π, by Machin's formula.
var twoOverPi = sync.OnceValue(func() *big.Int {
	const precision = twoOverPiBits + 64
	arccot := func(x, factor int64) *big.Int {
		sum, power := new(big.Int), new(big.Int).Lsh(big.NewInt(factor), precision)
		power.Quo(power, big.NewInt(x))
		for n := int64(1); power.Sign() != 0; n += 2 {
			sum.Add(sum, new(big.Int).Quo(power, big.NewInt(n)))
			power.Quo(power, big.NewInt(-x*x))
		}
		return sum
	}
	pi := new(big.Int).Sub(arccot(5, 16), arccot(239, 4))
	return pi.Quo(new(big.Int).Lsh(big.NewInt(2), precision+twoOverPiBits), pi)
})

// TrigPreop is v_trig_preop_f64, which reduces the argument x of a sine or cosine. It returns
// a 53-bit segment of 2/π. The larger x is, the more leading bits of 2/π are skipped.
func TrigPreop(x float64, segment uint32) float64 {
	const width, firstSkipping, firstRescaled = 53, 1077, 1968
	exponent := int(math.Float64bits(x) >> floats.Double.FractionBits() & 0x7ff)
	skipped := int(segment&31)*width + max(exponent-firstSkipping, 0)
	var bits uint64
	for i := range width {
		if position := twoOverPiBits - skipped - width + i; position >= 0 {
			bits |= uint64(twoOverPi().Bit(position)) << i
		}
	}
	scale := -width - skipped
	if exponent >= firstRescaled {
		scale += 128
	}
	return Fused(floats.Double, float64(bits), 1, 0, scale, floats.TowardZero)
}
