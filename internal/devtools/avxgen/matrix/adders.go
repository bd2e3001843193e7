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

// largest returns two to the largest exponent of the products plus offset, but at least to the least.
func (f factors) largest(offset, least int) power {
	x := fold(f.depth, func(k int) vector {
		f := f.part(k*f.stride, 1, 1)
		if f.byLane {
			return apply(ctx.VPADDW, apply(ctx.VMOVDQU, field(f.a, "tile_paired")), field(f.b, "tile_paired"))
		}
		return apply(ctx.VPADDW, broadcast(field(f.a, "tile_exponents"))[0], field(f.b, "tile_paired"))
	}, func(x, y vector) vector { return apply(ctx.VPMAXUW, x, y) })
	x = apply(ctx.VPSUBUSW, x, allHalves(uint16(bias-offset)<<7))
	x = apply(ctx.VPMAXUW, x, allHalves(uint16(bias+least)<<7))
	return power{apply(ctx.VPSLLD, x, operand.U8(16)), apply(ctx.VPAND, x, all(exponentMask)[0])}
}

// inverse returns 2^n / p.
func inverse(p power, n int) power { return load(exponent(2*bias + n)).sub(p) }

// distance returns the exponent of p less that of q.
func distance(p, q power) strip { return p.sub(q).rightBy(23) }

const (
	productBits = 24
	// noProducts is the exponent that stands for products that are all zero. It is so low that
	// c loses no bit, and so high that a unit is still a normal float.
	noProducts = -94
)

// alignedSum returns the sum of the products, in units of productBits below top.
func (f factors) alignedSum(round func(strip) strip) (sum strip, top power) {
	top = f.largest(0, noProducts)
	scale := inverse(top, productBits)
	return fold(f.depth, func(k int) strip { return round(f.product(k).times(scale)) }, strip.add), top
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
			sum, largest := f.alignedSum(strip.truncated)
			return addWithGuardBits(sum, largest, c)
		}
		even, evenTop := f.part(0, f.depth/2, 2).alignedSum(strip.truncated)
		odd, oddTop := f.part(1, f.depth/2, 2).alignedSum(strip.truncated)
		largest := evenTop.max(oddTop)
		sum := even.signedRight(distance(largest, evenTop)).add(odd.signedRight(distance(largest, oddTop)))
		tooSmall := largest.sub(c.and(all(exponentMask))).greater(exponent(productBits + 1))
		return addWithGuardBits(sum, largest, c.without(tooSmall))
	}
}

// addWithGuardBits is the second half of the truncating adder. Its total has up to 38 bits,
// so the 8 guard bits are kept apart from the whole units.
func addWithGuardBits(sum strip, largest power, c strip) strip {
	const guardBits = 8
	top := c.and(all(exponentMask)).max(largest)
	shift := distance(top, largest)
	whole := c.times(inverse(top, productBits)).floored().add(sum.signedRight(shift))
	guard := sum.left(each(ctx.VPSUBUSW, load(all(guardBits)), shift)).signedRight(each(ctx.VPSUBUSW, shift, all(guardBits)))

	// The total keeps 32 bits, so it loses a guard bit for each bit of whole above the 24th. If it
	// has too many for this table, the shift was so short that those guard bits are zero.
	kept := byteTable(func(i int) uint8 { return 0xff << bits.Len(uint(max(i-8, 7-i))) })
	const tableIndex = 0x80808048 // selects entry 8 plus the addend for the low byte, and zero for the rest
	guard = guard.and(each(ctx.VPSHUFB, load(both(kept)), whole.signedRightBy(24).add(all(tableIndex))))

	// Two parts of the total are exact as floats, and adding them rounds once.
	low := whole.leftBy(guardBits).or(guard).and(all(0xffff)).toFloat()
	total := low.addProduct(whole.and(all(^uint32(0xff))).toFloat(), allFloats(1<<guardBits))
	return total.times(top.sub(exponent(productBits + guardBits)))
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
	least := bitsOfC - bias // if all terms are zero, this makes the unit zero too
	if t == f16 {
		least = minHalfExponent
	}
	top := f.largest(bitsOfC-productBits, least).max(c.and(all(exponentMask)))
	unit := top.sub(exponent(bitsOfC)).or(c.and(all(signBit)))
	scale := inverse(unit, 0)
	products := fold(f.depth, func(k int) strip {
		term := f.product(k).times(scale)
		return term.truncated().add(term.signedRightBy(31))
	}, strip.add)
	return t.round(products.add(c.times(scale).truncated()), unit)
}

func (t sumType) flooring(groupSize int) adder {
	return func(f factors, c strip) strip {
		sums, tops := make([]strip, f.depth/groupSize), make([]power, f.depth/groupSize)
		for i := range sums {
			sums[i], tops[i] = f.part(i*groupSize, groupSize, 1).alignedSum(strip.floored)
		}
		top := c.and(all(exponentMask)).sub(exponent(bitsOfC - productBits))
		if t == f16 {
			top = top.max(exponent(bias + minHalfExponent - (bitsOfC - productBits)))
		}
		for _, p := range tops {
			top = top.max(p)
		}
		products := fold(len(sums), func(i int) strip { return sums[i].signedRight(distance(top, tops[i])) }, strip.add)
		term, unit := c.times(inverse(top, productBits)), top.sub(exponent(productBits))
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
		sum := each(ctx.VMOVDQU, all(0)).addProduct(count.toFloat(), unit)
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
