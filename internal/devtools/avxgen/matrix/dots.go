package main

import (
	"github.com/mmcloughlin/avo/operand"
)

func dots() {
	floatDot("dotSequential", valuesOnly, sequential)
	floatDot("dotPairwise", valuesOnly, pairwise)
	floatDot("dotOnesComplement", columns, f32.onesComplement)
	floatDot("dotFlooring", columns, f32.flooring(2))
	integerDot("dotBytes", 8)
	integerDot("dotNibbles", 4)
}

// dot writes a routine that works through whole strips, and returns the number of lanes
// that it has done. The body may give up by jumping to the label "done".
func dot(name string, body func(a, b, c operand.Mem) strip) {
	function(name, "(d, a, b, c *uint32, lanes int, how *dotUnpacking) int")
	done, left := ctx.GP64(), ctx.Load(ctx.Param("lanes"), ctx.GP64())
	ctx.XORQ(done, done)
	current := func(name string) operand.Mem { return pointer(name).Idx(done, 4) }
	d, a, b, c := current("d"), current("a"), current("b"), current("c")
	ctx.Label("loop")
	ctx.SUBQ(operand.U8(16), left)
	ctx.JL(operand.LabelRef("done"))
	store(d, body(a, b, c))
	ctx.ADDQ(operand.U8(16), done)
	ctx.JMP(operand.LabelRef("loop"))
	ctx.Label("done")
	ctx.Store(done, ctx.ReturnIndex(0))
	finish()
}

// floatDot writes the dot product of two pairs of 16-bit floats.
func floatDot(name string, r role, add adder) {
	dot(name, func(a, b, c operand.Mem) strip {
		tiles, u := operand.Mem{Base: ctx.GP64()}, newConverter()
		ctx.LEAQ(ctx.AllocLocal(4*tileSize), tiles.Base)
		f := factors{a: tiles, b: tiles.Offset(2 * tileSize), depth: 2, stride: 1, byLane: true}
		setting := func(name string) strip { return broadcast(field(u.how, "dotUnpacking_"+name)) }
		scale := setting("scale")
		for i, words := range []operand.Mem{a, b} {
			pairs := load(at(words))
			u.store(tiles.Offset(2*i*tileSize), u.values(pairs.leftBy(16), scale, r), r)
			u.store(tiles.Offset((2*i+1)*tileSize), u.values(pairs, scale, r), r)
		}
		sums, sizes := load(at(c)), newSumRange()
		sizes.include(magnitude(sums))
		beyond := apply(ctx.VPOR, u.beyond(), sizes.beyond(setting("low")[0], setting("high")[0]))
		ctx.VPTEST(beyond, beyond)
		ctx.JNZ(operand.LabelRef("done"))
		return add(f, sums)
	})
}

// integerDot writes the dot product of integers of 8 or 4 bits. It takes one from each half of a word at a time.
func integerDot(name string, width uint8) {
	dot(name, func(a, b, c operand.Mem) strip {
		how := pointer("how")
		source := func(words operand.Mem, signName string) func(i int) strip {
			x, sign := load(at(words)), broadcast(field(how, signName))
			return func(i int) strip {
				element := x.rightBy(uint8(i) * width).and(both(allHalves(1<<width - 1)))
				return each(ctx.VPSUBW, each(ctx.VPXOR, element, sign), sign)
			}
		}
		x, y := source(a, "dotUnpacking_signOfA"), source(b, "dotUnpacking_signOfB")
		return fold(int(16/width), func(i int) strip { return each(ctx.VPMADDWD, x(i), y(i)) }, strip.add).add(at(c))
	})
}
