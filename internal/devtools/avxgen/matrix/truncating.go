package main

import "github.com/mmcloughlin/avo/operand"

// truncating writes a step of CDNA 3's adder. It makes three passes, since the processor
// overlaps the turns of a short loop much better than those of a long one.
func truncating(name string, depth int) {
	l := startStep(name, depth)
	pass := func(body func(s, units, sum operand.Mem)) {
		partial := pointer("partials")
		eachOf("strips", "vectorStrip", func(s operand.Mem) {
			body(s, field(partial, "partial_units"), field(partial, "partial_sum"))
			ctx.LEAQ(field(partial, "partial__size"), partial.Base)
		})
	}
	columns := newColumnCache(depth)
	pass(func(s, units, _ operand.Mem) {
		f := l.factors(s)
		ctx.VMOVDQU(atLeast(f.unitsWith(columns.of(f)), ifAllZero), units)
	})
	pass(func(s, units, sum operand.Mem) {
		store(sum, l.factors(s).sumIn(fromUpperHalves(loadVector(units)), strip.truncated))
	})
	pass(func(s, units, sum operand.Mem) {
		l.update(s, func(c strip) strip { return addToC(load(at(sum)), fromUpperHalves(loadVector(units)), c, depth) })
	})
	finish()
}

// columnCache keeps the exponents of B in registers while strips have the same columns.
type columnCache struct {
	tiles     operand.Op // that they came from
	exponents []vector
}

func newColumnCache(depth int) columnCache {
	c := columnCache{tiles: ctx.GP64()}
	ctx.MOVQ(operand.U32(0), c.tiles)
	for range depth {
		c.exponents = append(c.exponents, loadVector(all(0)[0]))
	}
	return c
}

func (c columnCache) of(f factors) []vector {
	cached := newLabel()
	ctx.CMPQ(f.b.Base, c.tiles)
	ctx.JEQ(cached)
	ctx.MOVQ(f.b.Base, c.tiles)
	for k, m := range f.exponentsOfB() {
		ctx.VMOVDQU(m, c.exponents[k])
	}
	ctx.Label(string(cached))
	return c.exponents
}

// truncatingByParity is that adder for factors of 8 bits or fewer.
func truncatingByParity(f factors, c strip) strip {
	even, evenUnit := f.part(0, f.depth/2, 2).alignedSum(strip.truncated)
	odd, oddUnit := f.part(1, f.depth/2, 2).alignedSum(strip.truncated)
	unit := evenUnit.max(oddUnit)
	sum := even.signedRight(distance(unit, evenUnit)).add(odd.signedRight(distance(unit, oddUnit)))
	return addToC(sum, unit, c.without(unit.greater(below(c, -1))), f.depth)
}

// addToC adds a sum of depth products to c.
//
// The adder's total can have 38 bits, of which it keeps 32. This takes a unit at which the total just
// fits an int32. If bits fall below that, c is by far the larger term, so they can only break a tie.
func addToC(sum strip, unitOfSum power, c strip, depth int) strip {
	const bitsOfC, spareBits = 29, 3
	unit := below(c, bitsOfC).max(unitOfSum)
	shift := distance(unit, unitOfSum)
	total := c.times(inverse(unit)).floored().add(sum.signedRight(shift))

	// The adder keeps 3 more bits of a total of 29 bits, 2 more of one of 30, and 1 more of one of 31.
	// After a very long shift these are wrong, but too small to matter.
	sticky := sum.leftBy(spareBits).signedRight(shift).and(all(1<<spareBits - 1))
	sticky = each(ctx.VPSRLVD, sticky, each(ctx.VPABSD, total).rightBy(bitsOfC))
	if depth > 8 { // so many products can cancel enough of c for bit 2 to decide the rounding
		sticky = each(ctx.VPMINUD, sticky, all(1))
	}
	return total.or(sticky).toFloat().times(unit)
}
