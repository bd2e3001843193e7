package main

import "github.com/mmcloughlin/avo/operand"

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
