package main

import (
	"math"

	"github.com/mmcloughlin/avo/operand"
)

// tileSize is that of matrix.tile.
const tileSize = 160

// Fields of a float32.
const (
	signBit      = 1 << 31
	exponentMask = 0xff << 23
	bias         = 127
)

func unpackers() {
	floats := func(name string, withExponents bool) {
		unpacker(name, func(u *converter, tile operand.Mem, elements strip, chunk operand.Mem) {
			u.unpack(tile, elements, broadcast(field(chunk, "chunk_scale")), withExponents)
		})
	}
	floats("unpackValues", false)
	floats("unpackWithExponents", true)
	unpacker("unpackIntegers", func(u *converter, tile operand.Mem, elements strip, _ operand.Mem) {
		store(field(tile, "tile_values"), u.extract(elements).toFloat())
	})
}

// unpacker writes a routine that fills a tile for each chunk. The elements that body
// gets are in the top bits of their lanes.
func unpacker(name string, body func(u *converter, tile operand.Mem, elements strip, chunk operand.Mem)) {
	function(name, "(tiles *tile, registers *uint32, chunks []chunk, how *unpacking) bool")
	tile, registers, u := pointer("tiles"), pointer("registers"), newConverter()
	eachOf("chunks", "chunk", func(chunk operand.Mem) {
		words := load(at(offsetBy(registers, field(chunk, "chunk_offset"))))
		body(u, tile, words.left(broadcast(field(chunk, "chunk_shift"))), chunk)
		ctx.ADDQ(operand.U32(tileSize), tile.Base)
	})
	returnIfZero(u.rare)
}

func broadcast(m operand.Mem) strip { return both(apply(ctx.VPBROADCASTD, m)) }

// converter converts elements as the argument "how" says.
type converter struct {
	how  operand.Mem
	rare vector // is not zero once an element was out of range
}

func newConverter() *converter {
	return &converter{pointer("how"), apply(ctx.VMOVDQU, all(0)[0])}
}

func (u *converter) constant(name string) vector { return field(u.how, "unpacking_"+name) }

func (u *converter) extract(elements strip) strip {
	return elements.signedRight(both(u.constant("shift"))).and(both(u.constant("mask")))
}

func (u *converter) unpack(tile operand.Mem, elements, scale strip, withExponents bool) {
	x := u.extract(elements)
	if !withExponents {
		x = x.without(x.and(both(u.constant("nonzero"))).isZero().rightBy(1))
	}
	x = x.times(scale)
	store(field(tile, "tile_values"), x)

	// The rest needs only the upper half of each float, so one register holds all sixteen.
	const oddHalves = 0b10101010
	upper := ctx.YMM()
	ctx.VPBLENDW(operand.U8(oddHalves), x[1], apply(ctx.VPSRLD, x[0], operand.U8(16)), upper)
	magnitudes := apply(ctx.VPAND, upper, allHalves(math.MaxInt16))
	u.note(apply(ctx.VPCMPEQW, upper, u.constant("nan")))
	u.note(apply(ctx.VPSUBUSW, magnitudes, u.constant("largest")))
	u.note(apply(ctx.VPSIGNW, apply(ctx.VPSUBUSW, apply(ctx.VMOVDQU, u.constant("smallest")), magnitudes), magnitudes))
	if !withExponents {
		return
	}
	exponents := apply(ctx.VPMAXUW, apply(ctx.VPAND, magnitudes, allHalves(exponentMask>>16)), u.constant("minExponent"))
	exponents = apply(ctx.VPSIGNW, exponents, magnitudes)
	ctx.VMOVDQU(exponents, field(tile, "tile_paired"))
	var doubled strip
	for half := range doubled {
		doubled[half] = apply(ctx.VPSHUFB, exponents, byteTable(func(i int) uint8 { return uint8(i&^2 | 2*half) }))
	}
	store(field(tile, "tile_exponents"), doubled)
}

func (u *converter) note(rare vector) { ctx.VPOR(rare, u.rare, u.rare) }

// checks writes the routines that say whether all sums are in range.
func checks() {
	check := func(name string, key func(sums strip) strip) {
		function(name, "(sums *uint32, strips []vectorStrip, low, high uint32) bool")
		sums, r := pointer("sums"), newSumRange()
		eachOf("strips", "vectorStrip", func(s operand.Mem) {
			r.include(key(load(at(offsetBy(sums, field(s, "vectorStrip_sums"))))))
		})
		returnIfZero(r.beyond(argument("low"), argument("high")))
	}
	check("floatsInRange", magnitude)
	check("integersInRange", func(sums strip) strip { return each(ctx.VPABSD, sums) })
}

func magnitude(floats strip) strip { return floats.and(all(signBit - 1)) }

// sumRange holds the largest of some unsigned numbers, and the smallest but for zero, less one.
type sumRange struct{ lowest, highest strip }

func newSumRange() sumRange {
	return sumRange{each(ctx.VMOVDQU, all(math.MaxUint32)), each(ctx.VMOVDQU, all(0))}
}

func (r sumRange) include(x strip) {
	for half, less := range x.add(all(math.MaxUint32)) {
		ctx.VPMINUD(less, r.lowest[half], r.lowest[half])
		ctx.VPMAXUD(x[half], r.highest[half], r.highest[half])
	}
}

// beyond returns a vector that is zero if each number is zero, or above low and at most high.
func (r sumRange) beyond(low, high vector) vector {
	lowest := apply(ctx.VPMINUD, apply(ctx.VPMINUD, r.lowest[0], r.lowest[1]), low)
	highest := apply(ctx.VPMAXUD, apply(ctx.VPMAXUD, r.highest[0], r.highest[1]), high)
	return apply(ctx.VPOR, apply(ctx.VPXOR, lowest, low), apply(ctx.VPXOR, highest, high))
}
