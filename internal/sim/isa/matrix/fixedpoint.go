package matrix

import (
	"math"
	"math/bits"

	"github.com/gohal/gohal/internal/base/floats"
)

// The adders here shift each term to a common unit, drop the bits below that, and add integers.

// productBits is how far the unit lies below the exponent of the largest product.
const productBits = 24

// fixed is the number count × 2^unit.
type fixed struct {
	count int64
	unit  int
}

// floor rounds down to a multiple of 2^unit, and returns that multiple.
func (x fixed) floor(unit int) int64 {
	if unit < x.unit {
		return x.count << (x.unit - unit)
	}
	return x.count >> (unit - x.unit)
}

func (x fixed) value() float64 { return float64(x.count) * powerOfTwo(x.unit) }

// inUnits divides x by 2^unit, which is exact.
func inUnits(x float64, unit int) float64 { return x * powerOfTwo(-unit) }

// largestExponent returns that of every stride'th product.
func largestExponent(a, b []factor, stride int) int {
	largest := noExponent
	for i := 0; i < len(a); i += stride {
		largest = max(largest, a[i].exponent+b[i].exponent)
	}
	return largest
}

// addTruncating is the adder of CDNA 3. The products are summed by themselves, and then
// aligned with c. Of that, the sum keeps 8 more bits than c does.
func (r *Arithmetic) addTruncating(a, b []factor, c uint32, saturate bool) uint32 {
	const guardBits, resultBits, smallestUnit = 8, 32, -126 - 31
	largest := largestExponent(a, b, 1)
	if largest >= 127 || c&exponentMask == exponentMask {
		if result, ok := overflowingSum(a, b, c, saturate); ok {
			return result
		}
	}
	exponentOfC := max(exponentOf(single(c)), F32.minExponent())
	top := max(largest, exponentOfC)
	products := fixed{unit: largest - productBits}
	if r.A.Bits() > 8 {
		products.count = truncatedSum(a, b, 1, products.unit)
	} else {
		for first := range 2 { // the even products, and then the odd ones
			unit := largestExponent(a[first:], b[first:], 2) - productBits
			products.count += fixed{truncatedSum(a[first:], b[first:], 2, unit), unit}.floor(products.unit)
		}
		if exponentOfC < top-productBits-1 {
			c = 0
		}
	}
	sum := fixed{unit: top - productBits - guardBits}
	sum.count = products.floor(sum.unit) + int64(math.Floor(inUnits(single(c), top-productBits)))<<guardBits
	unit := max(sum.unit+bits.Len64(uint64(max(sum.count, -sum.count)))-resultBits, sum.unit, smallestUnit)
	return roundSingle(fixed{sum.floor(unit), unit}.value(), saturate)
}

// truncatedSum sums every stride'th product, each cut toward zero.
func truncatedSum(a, b []factor, stride, unit int) (count int64) {
	for i := 0; i < len(a); i += stride {
		count += int64(inUnits(a[i].value*b[i].value, unit))
	}
	return count
}

// overflowingSum returns CDNA 3's result if there is an infinity or a NaN. A product
// that is too large for a float32 counts as an infinity, even if another would cancel it.
func overflowingSum(a, b []factor, c uint32, saturate bool) (uint32, bool) {
	exact, overflows := single(c), 0.0
	for i := range a {
		product := a[i].value * b[i].value
		if exact += product; math.Abs(product) >= 0x1p128 {
			overflows += math.Copysign(math.Inf(1), product)
		}
	}
	if saturate && isFinite(exact) && math.IsInf(overflows, 0) {
		return singleBits(math.Copysign(math.MaxFloat32, overflows)), true
	}
	return roundSingle(exact+overflows, false), !isFinite(exact + overflows)
}

// sumUnit returns the unit in which RDNA adds c to products with the given largest exponent.
func (r *Arithmetic) sumUnit(largest int, c uint32) int {
	const bitsOfC = 26
	return max(largest-productBits, max(exponentOf(single(c)), r.Sum.minExponent())-bitsOfC)
}

// addOnesComplement is the adder of RDNA 3. It cuts each term toward zero, and takes the sign of
// c as positive. A product of the other sign, even a zero, has its bits inverted, and so is one
// unit too low. That is why a sum of small integers need not be an integer.
func (r *Arithmetic) addOnesComplement(a, b []factor, c uint32, saturate bool) uint32 {
	largest := largestExponent(a, b, 1)
	if largest > specialExponent/2 || c&exponentMask == exponentMask {
		return r.specialSum(a, b, c)
	}
	c = flushSingle(c)
	sum := fixed{unit: r.sumUnit(largest, c)}
	if c&^signBit == 0 && r.Sum != F16 {
		sum.unit = largest - productBits
	}
	sign := math.Copysign(1, single(c))
	sum.count = int64(inUnits(sign*single(c), sum.unit))
	for i := range a {
		term := inUnits(sign*a[i].value*b[i].value, sum.unit)
		if sum.count += int64(term); math.Signbit(term) {
			sum.count--
		}
	}
	x := sign * sum.value()
	if rounded := (fixed{int64(float32(sum.count)), sum.unit}); math.Abs(rounded.value()) < 0x1p-126 {
		x = 0 // it is rounded to 24 bits before it is found to be subnormal
	}
	return r.roundSum(x, saturate)
}

// addFlooring is the adder of RDNA 4. It first sums the products of each register, and then
// those sums and c. Each term is rounded down, but c is dropped if all its bits are below
// the unit, unless that unit is itself subnormal.
func (r *Arithmetic) addFlooring(a, b []factor, c uint32, saturate bool) uint32 {
	largest := largestExponent(a, b, 1)
	if largest > specialExponent/2 || c&exponentMask == exponentMask {
		return r.specialSum(a, b, c)
	}
	sum := fixed{unit: r.sumUnit(largest, c)}
	if term := inUnits(single(c), sum.unit); math.Abs(term) >= 1 || sum.unit <= r.Sum.minExponent() {
		sum.count = int64(math.Floor(term))
	}
	for n := 32 / r.A.Bits(); len(a) > 0; a, b = a[n:], b[n:] {
		group := fixed{unit: largestExponent(a[:n], b, 1) - productBits}
		for i := range n {
			group.count += int64(math.Floor(inUnits(a[i].value*b[i].value, group.unit)))
		}
		sum.count += group.floor(sum.unit)
	}
	return r.roundSum(sum.value(), saturate)
}

// roundSum rounds as RDNA does. A zero is positive, and a BF16 is the upper half of the F32.
func (r *Arithmetic) roundSum(x float64, saturate bool) uint32 {
	const largestHalf = 65504
	sum := singleBits(x)
	if r.Sum == F16 {
		if saturate {
			x = min(max(x, -largestHalf), largestHalf)
		}
		sum = F16.widen(floats.Half.Encode(x, floats.NearestEven))
	}
	switch {
	case sum == signBit:
		return 0
	case r.Sum == BF16:
		return sum >> 16 << 16
	}
	return sum
}

// specialSum returns RDNA's result if there is an infinity or a NaN. A NaN among the factors
// comes first, then an invalid sum of products, and then a NaN in c.
func (r *Arithmetic) specialSum(a, b []factor, c uint32) uint32 {
	var products float64
	for i := range a {
		if math.IsNaN(a[i].value) || math.IsNaN(b[i].value) {
			return r.factorNaN()
		}
		products += a[i].value * b[i].value
	}
	switch sum := products + single(c); {
	case !math.IsNaN(sum):
		return singleBits(sum)
	case !math.IsNaN(products) && math.IsNaN(single(c)):
		return c | quietBit
	case r.A.Bits() == 8:
		return r.factorNaN()
	}
	return defaultNaN
}

// factorNaN is RDNA's result for a factor that is a NaN. Its payload is the same in every case.
func (r *Arithmetic) factorNaN() uint32 {
	const payload = 0xa3d
	if r.Sum.Bits() == 32 {
		return defaultNaN | payload
	}
	return defaultNaN | r.Sum.widen(uint32(r.Sum.format.Exponent()|payload&(r.Sum.format.Quiet()-1)))
}
