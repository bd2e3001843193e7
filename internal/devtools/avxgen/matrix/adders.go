package main

import (
	"fmt"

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
	truncating("truncating4", 4)
	truncating("truncating8", 8)
	step("truncating16", 16, truncatingByParity)
	for _, sum := range []sumType{f32, f16, bf16} {
		step("onesComplement2"+string(sum), 2, sum.onesComplement)
		step("flooring4"+string(sum), 4, sum.flooring(2))
	}
	step("flooring8F32", 8, f32.flooring(4))
	step("integers4", 4, integers)
	step("integers16", 16, integers)
}

// stepLoops writes the loops of a routine that adds depth products to each sum of each strip.
type stepLoops struct {
	sums, a, b operand.Mem
	depth      int
}

func startStep(name string, depth int) stepLoops {
	function(name, "(sums *uint32, strips []vectorStrip, a, b *tile, partials *partial)")
	return stepLoops{pointer("sums"), pointer("a"), pointer("b"), depth}
}

func (l stepLoops) factors(s operand.Mem) factors {
	return factors{a: offsetBy(l.a, field(s, "vectorStrip_row")), b: offsetBy(l.b, field(s, "vectorStrip_column")), depth: l.depth, stride: 1}
}

func (l stepLoops) update(s operand.Mem, add func(c strip) strip) {
	c := offsetBy(l.sums, field(s, "vectorStrip_sums"))
	store(c, add(load(at(c))))
}

// step writes such a routine with one loop.
func step(name string, depth int, add adder) {
	l := startStep(name, depth)
	eachOf("strips", "vectorStrip", func(s operand.Mem) {
		f := l.factors(s)
		l.update(s, func(c strip) strip { return add(f, c) })
	})
	finish()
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
