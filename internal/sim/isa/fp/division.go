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
	_, exponent := math.Frexp(x)
	return max(exponent-1+f.Bias(), 0)
}

// DivScale is v_div_scale: it scales x, which is the denominator or the numerator,
// so that no subnormal arises while their quotient is refined. It also reports whether
// only one of the two is scaled, which leaves the quotient scaled too.
func DivScale(f floats.Format, x, denominator, numerator float64) (float64, bool) {
	if numerator == 0 || denominator == 0 {
		return math.NaN(), false
	}
	scale, smallest := divisionScale(f), math.Ldexp(1, 1-f.Bias())
	scaleOnly := func(operand float64, by int) (float64, bool) {
		if x == operand {
			return math.Ldexp(x, by), true
		}
		return x, true
	}
	tinyReciprocal := math.Abs(denominator) > 1/smallest
	tinyQuotient := math.Abs(numerator/denominator) < smallest
	switch {
	case biasedExponent(f, numerator)-biasedExponent(f, denominator) >= (f.Bias()+1)*3/4:
		return scaleOnly(denominator, scale)
	case math.Abs(denominator) < smallest:
		return math.Ldexp(x, scale), false
	case tinyReciprocal && tinyQuotient:
		return scaleOnly(denominator, -scale)
	case tinyReciprocal:
		return math.Ldexp(x, -scale), false
	case tinyQuotient:
		return scaleOnly(numerator, scale)
	case biasedExponent(f, numerator) <= f.FractionBits()+1:
		return math.Ldexp(x, scale), false
	}
	return x, false
}

// DivFMAScaled is v_div_fmas for a quotient that DivScale scaled: it computes a*b+c and
// undoes the scaling. The estimate c is very large or very small, which shows in which direction.
func DivFMAScaled(f floats.Format, a, b, c float64) float64 {
	if math.Abs(c) >= 1 {
		return Fused(f, a, b, c, divisionScale(f), floats.NearestEven)
	}
	return Fused(f, a, b, c, -divisionScale(f), floats.NearestEven)
}

// DivFixup is v_div_fixup: it corrects a computed quotient's sign and special cases.
func DivFixup(f floats.Format, quotient, denominator, numerator float64) float64 {
	const invalid = 0xfff8 << 48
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
	case numerator == 0, !isFinite(denominator),
		biasedExponent(f, numerator)-biasedExponent(f, denominator) < -f.Bias()-f.FractionBits():
		return math.Copysign(0, sign)
	case !isFinite(quotient):
		return sign * math.Inf(1)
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
