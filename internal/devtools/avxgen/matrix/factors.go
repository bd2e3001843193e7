package main

import "github.com/mmcloughlin/avo/operand"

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
func (f factors) units() vector { return f.unitsWith(f.exponentsOfB()) }

func (f factors) exponentsOfB() (exponents []vector) {
	for k := range f.depth {
		exponents = append(exponents, field(f.b.Offset(k*f.stride*tileSize), "tile_paired"))
	}
	return exponents
}

func (f factors) unitsWith(exponentsOfB []vector) vector {
	return fold(f.depth, func(k int) vector {
		a := f.a.Offset(k * f.stride * tileSize)
		if f.byLane {
			return apply(ctx.VPADDW, loadVector(field(a, "tile_paired")), exponentsOfB[k])
		}
		return apply(ctx.VPADDW, broadcast(field(a, "tile_exponents"))[0], exponentsOfB[k])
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

// ifAllZero is the unit of products that are all zero. It is low enough for c to lose no bit.
const ifAllZero = -118

// sumIn returns the sum of the products, each rounded to a unit.
func (f factors) sumIn(unit power, round func(strip) strip) strip {
	scale := inverse(unit)
	return fold(f.depth, func(k int) strip { return round(f.product(k).times(scale)) }, strip.add)
}

// alignedSum returns the sum of the products in their own unit.
func (f factors) alignedSum(round func(strip) strip) (sum strip, unit power) {
	unit = fromUpperHalves(atLeast(f.units(), ifAllZero))
	return f.sumIn(unit, round), unit
}
