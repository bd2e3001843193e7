package main

import (
	"fmt"
	"math/bits"

	"github.com/mmcloughlin/avo/operand"
)

// adder writes one step, as its namesake in package matrix defines it, and returns the new sums.
type adder func(f factors, c strip) strip

func steps() {
	for _, depth := range []int{1, 2, 4} {
		step(fmt.Sprint("sequential", depth), depth, sequential)
	}
	step("pairwise2", 2, pairwise)
	step("pairwise4", 4, pairwise)
	step("truncating4", 4, truncating(false))
	step("truncating8", 8, truncating(false))
	step("truncating16", 16, truncating(true))
	for _, sum := range []sumType{f32, f16, bf16} {
		step("onesComplement2"+string(sum), 2, sum.onesComplement)
		step("flooring4"+string(sum), 4, sum.flooring(2))
	}
	step("flooring8F32", 8, f32.flooring(4))
	step("integers4", 4, integers)
	step("integers16", 16, integers)
}

// step writes a routine that adds depth products to each sum of each strip.
func step(name string, depth int, add adder) {
	function(name, "(sums *uint32, strips []vectorStrip, a, b *tile)")
	sums, a, b := pointer("sums"), pointer("a"), pointer("b")
	eachOf("strips", "vectorStrip", func(s operand.Mem) {
		f := factors{a: offsetBy(a, field(s, "vectorStrip_row")), b: offsetBy(b, field(s, "vectorStrip_column")), depth: depth, stride: 1}
		c := offsetBy(sums, field(s, "vectorStrip_sums"))
		store(c, add(f, load(at(c))))
	})
	finish()
}

// factors are the tiles of some products.
type factors struct {
	a, b          operand.Mem
	depth, stride int
	byLane        bool // each lane has its own A. Otherwise a points to one line's place in its tile.
}

// part returns depth of the products, from first on.
func (f factors) part(first, depth, stride int) factors {
	return factors{f.a.Offset(first * tileSize), f.b.Offset(first * tileSize), depth, stride, f.byLane}
}

func (f factors) values(k int) (a, b strip) {
	f = f.part(k*f.stride, 1, 1)
	b = at(field(f.b, "tile_values"))
	if f.byLane {
		return load(at(field(f.a, "tile_values"))), b
	}
	return broadcast(field(f.a, "tile_values")), b
}

func (f factors) product(k int) strip { return strip.times(f.values(k)) }

// power is a strip of powers of two, as floats. Adding to its exponent field scales it.
type power = strip

func exponent(e int) strip { return all(uint32(e) << 23) }

// units returns the unit of the largest product, in the upper halves of floats. It is
// negative if all products are zero.
func (f factors) units() vector {
	return fold(f.depth, func(k int) vector {
		f := f.part(k*f.stride, 1, 1)
		if f.byLane {
			return apply(ctx.VPADDW, loadVector(field(f.a, "tile_paired")), field(f.b, "tile_paired"))
		}
		return apply(ctx.VPADDW, broadcast(field(f.a, "tile_exponents"))[0], field(f.b, "tile_paired"))
	}, func(x, y vector) vector { return apply(ctx.VPMAXSW, x, y) })
}

func atLeast(units vector, e int) vector {
	return apply(ctx.VPMAXSW, units, allHalves(uint16(bias+e)<<7))
}

func inverse(p power) power { return exponent(2 * bias).sub(p) }

// below returns the power of two that is n places below x's leading bit. It is negative for a zero.
func below(x strip, n int) power { return x.and(all(exponentMask)).sub(exponent(n)) }

// distance returns the exponent of p less that of q.
func distance(p, q power) strip { return p.sub(q).rightBy(23) }

// alignedSum returns the sum of the products, in their unit.
func (f factors) alignedSum(round func(strip) strip) (sum strip, unit power) {
	const ifAllZero = -118 // low enough for c to lose no bit
	unit = fromUpperHalves(atLeast(f.units(), ifAllZero))
	scale := inverse(unit)
	return fold(f.depth, func(k int) strip { return round(f.product(k).times(scale)) }, strip.add), unit
}

func sequential(f factors, c strip) strip {
	for k := range f.depth {
		c.addProduct(f.values(k))
	}
	return c
}

// pairwise needs no flushing, and its products are exact.
func pairwise(f factors, c strip) strip {
	pair := func(i int) strip { return f.product(2 * i).addProduct(f.values(2*i + 1)) }
	return fold(f.depth/2, pair, strip.plus).plus(c.plus(all(0))) // a C of -0 counts as +0
}

// integers sums the products as floats, which is exact.
func integers(f factors, c strip) strip {
	return c.add(sequential(f.part(1, f.depth-1, 1), f.product(0)).truncated())
}

func truncating(byParity bool) adder {
	return func(f factors, c strip) strip {
		if !byParity {
			sum, unit := f.alignedSum(strip.truncated)
			return addWithGuardBits(sum, unit, c)
		}
		even, evenUnit := f.part(0, f.depth/2, 2).alignedSum(strip.truncated)
		odd, oddUnit := f.part(1, f.depth/2, 2).alignedSum(strip.truncated)
		unit := evenUnit.max(oddUnit)
		sum := even.signedRight(distance(unit, evenUnit)).add(odd.signedRight(distance(unit, oddUnit)))
		return addWithGuardBits(sum, unit, c.without(unit.greater(below(c, -1))))
	}
}

// addWithGuardBits is the second half of the truncating adder. Its total has up to 38 bits,
// so the 8 guard bits are kept apart from the whole units.
func addWithGuardBits(sum strip, unitOfSum power, c strip) strip {
	const guardBits = 8
	unit := below(c, productBits).max(unitOfSum)
	shift := distance(unit, unitOfSum)
	whole := c.times(inverse(unit)).floored().add(sum.signedRight(shift))
	// The guard bits are the top byte of this. It is too large after a shift by more than 32,
	// but still too small to change how c is rounded.
	fraction := sum.left(each(ctx.VPSUBUSW, all(32), shift))

	// The total keeps 32 bits, so it loses a guard bit for each bit in the top byte of whole. That
	// is from -8 to 7, unless the shift was so short that all but the first guard bits are zero.
	kept := byteTable(func(i int) uint8 { return 0xff << bits.Len(uint(max(i-8, 7-i))) })
	const toIndex = 0x48 << 24 // adds 8 to the low four bits, and clears the sign
	guard := fraction.and(each(ctx.VPSHUFB, both(kept), whole.add(all(toIndex)))).rightBy(32 - guardBits)

	// Two parts of the total are exact as floats, and adding them rounds once.
	low := whole.leftBy(guardBits).or(guard).and(all(0xffff)).toFloat()
	return whole.and(all(^uint32(0xff))).toFloat().addProduct(low, both(loadVector(allFloats(1.0 / (1 << guardBits))[0]))).times(unit)
}

// sumType is the type of a sum on RDNA.
type sumType string

const (
	f32  sumType = "F32"
	f16  sumType = "F16"
	bf16 sumType = "BF16"
)

const (
	bitsOfC         = 26
	minHalfExponent = -14
)

func (t sumType) onesComplement(f factors, c strip) strip {
	// The unit takes the sign of c. If all terms are zero, so is the unit.
	upper := c.upperHalves()
	units := apply(ctx.VPSUBUSW, apply(ctx.VPAND, upper, allHalves(exponentMask>>16)), allHalves(bitsOfC<<7))
	if units = apply(ctx.VPMAXSW, units, f.units()); t == f16 {
		units = atLeast(units, minHalfExponent-bitsOfC)
	}
	unit := fromUpperHalves(apply(ctx.VPOR, units, apply(ctx.VPAND, upper, allHalves(signBit>>16))))
	scale := inverse(unit)
	count := c.times(scale).truncated()
	for k := range f.depth {
		term := f.product(k).times(scale)
		count = count.add(term.signedRightBy(31)).add(term.truncated())
	}
	return t.round(count, unit)
}

func (t sumType) flooring(groupSize int) adder {
	return func(f factors, c strip) strip {
		sums, units := make([]strip, f.depth/groupSize), make([]power, f.depth/groupSize)
		for i := range sums {
			sums[i], units[i] = f.part(i*groupSize, groupSize, 1).alignedSum(strip.floored)
		}
		unit := below(c, bitsOfC)
		if t == f16 {
			unit = unit.max(exponent(bias + minHalfExponent - bitsOfC))
		}
		for _, u := range units {
			unit = unit.max(u)
		}
		products := fold(len(sums), func(i int) strip { return sums[i].signedRight(distance(unit, units[i])) }, strip.add)
		term := c.times(inverse(unit))
		dropped := term.truncated().isZero()
		if t == f16 {
			dropped = dropped.and(unit.greater(exponent(bias + minHalfExponent)))
		}
		return t.round(products.add(term.floored().without(dropped)), unit)
	}
}

// round returns count×unit, rounded to the type. A zero is positive.
func (t sumType) round(count strip, unit power) strip {
	if t != f16 {
		sum := count.toFloat().timesPlus(unit, loadVector(all(0)[0]))
		if t == bf16 {
			sum = sum.and(all(0xffff0000))
		}
		return sum
	}
	// A count of over 24 bits is first rounded to odd, so that it is in effect rounded only once.
	excess := each(ctx.VPABSD, count).greater(all(1 << 24)).rightBy(32 - 6)
	sum := count.or(count.and(excess).add(excess)).without(excess).toFloat().times(unit)
	for half := range sum {
		const toNearest = 0
		narrow := ctx.XMM()
		ctx.VCVTPS2PH(operand.U8(toNearest), sum[half], narrow)
		sum[half] = apply(ctx.VCVTPH2PS, narrow)
	}
	return sum.plus(all(0))
}
