package main

import (
	"math"

	"github.com/mmcloughlin/avo/operand"
)

// These repeat constants of package matrix.
const (
	registerSize   = 256
	tileSize       = 160
	productBits    = 24
	exponentOffset = (bias + productBits) << 7 / 2
)

// Fields of a float32.
const (
	signBit      = 1 << 31
	exponentMask = 0xff << 23
	bias         = 127
)

// role says what an unpacker writes beside the values.
type role uint8

const (
	valuesOnly role = iota
	rows            // the exponents, to be broadcast
	columns         // the paired exponents
)

func unpackers() {
	floats := func(name string, r role) {
		unpacker(name, func(u *converter, tile operand.Mem, elements strip, chunk operand.Mem) {
			x := u.values(elements, broadcast(field(chunk, "chunk_scale")), r)
			if r != valuesOnly {
				x = x.times(at(field(u.how, "unpacking_scales")))
			}
			u.store(tile, x, r)
		})
	}
	floats("unpackValues", valuesOnly)
	floats("unpackRows", rows)
	floats("unpackColumns", columns)
	unpacker("unpackIntegers", func(u *converter, tile operand.Mem, elements strip, _ operand.Mem) {
		store(field(tile, "tile_values"), u.extract(elements).toFloat())
	})

	function("copiesAgree", "(registers *uint32, count int, lane int) bool")
	register, count := pointer("registers"), ctx.Load(ctx.Param("count"), ctx.GP64())
	lane, differences := ctx.Load(ctx.Param("lane"), ctx.GP64()), loadVector(all(0)[0])
	ctx.Label("loop")
	for _, x := range each(ctx.VPXOR, load(at(register)), at(register.Idx(lane, 4))) {
		ctx.VPOR(x, differences, differences)
	}
	ctx.ADDQ(operand.U32(registerSize), register.Base)
	ctx.DECQ(count)
	ctx.JNZ(operand.LabelRef("loop"))
	returnIfZero(differences)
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
	returnIfZero(u.beyond())
}

func broadcast(m operand.Mem) strip { return both(apply(ctx.VPBROADCASTD, m)) }

// converter converts elements as the argument "how" says, and keeps track of their range.
type converter struct {
	how         operand.Mem
	shift, mask strip
	// Constants that are kept in registers, for the upper halves of floats.
	magnitudeBits, exponentBits, minusOne, offset, minExponent vector
	// Of the upper halves of the floats: the largest magnitude, the smallest but for zero
	// less one, and the least as a signed integer, which shows a negative zero.
	highest, lowest, least vector
}

func newConverter() *converter {
	u := &converter{how: pointer("how")}
	u.shift, u.mask = both(loadVector(u.constant("shift"))), both(loadVector(u.constant("mask")))
	u.magnitudeBits, u.exponentBits = loadVector(allHalves(math.MaxInt16)), loadVector(allHalves(exponentMask>>16))
	u.minusOne, u.offset = loadVector(allHalves(math.MaxUint16)), loadVector(allHalves(exponentOffset))
	u.minExponent = loadVector(u.constant("minExponent"))
	u.highest, u.lowest, u.least = loadVector(allHalves(0)), loadVector(allHalves(math.MaxUint16)), loadVector(allHalves(0))
	return u
}

func (u *converter) constant(name string) vector { return field(u.how, "unpacking_"+name) }

func (u *converter) extract(elements strip) strip { return elements.signedRight(u.shift).and(u.mask) }

func (u *converter) values(elements, scale strip, r role) strip {
	x := u.extract(elements)
	if r == valuesOnly {
		x = x.without(x.and(both(u.constant("nonzero"))).isZero().rightBy(1))
	}
	return x.times(scale)
}

func (u *converter) store(tile operand.Mem, x strip, r role) {
	store(field(tile, "tile_values"), x)
	upper := x.upperHalves()
	magnitudes := apply(ctx.VPAND, upper, u.magnitudeBits)
	ctx.VPMAXUW(magnitudes, u.highest, u.highest)
	ctx.VPMINUW(apply(ctx.VPADDW, magnitudes, u.minusOne), u.lowest, u.lowest)
	ctx.VPMINSW(upper, u.least, u.least)
	if r == valuesOnly {
		return
	}
	exponents := apply(ctx.VPMAXUW, apply(ctx.VPAND, upper, u.exponentBits), u.minExponent)
	exponents = apply(ctx.VPSUBW, apply(ctx.VPSIGNW, exponents, magnitudes), u.offset)
	if r == columns {
		ctx.VMOVDQU(exponents, field(tile, "tile_paired"))
		return
	}
	var doubled strip
	for half := range doubled {
		doubled[half] = apply(ctx.VPSHUFB, exponents, byteTable(func(i int) uint8 { return uint8(i&^2 | 2*half) }))
	}
	store(field(tile, "tile_exponents"), doubled)
}

// beyond returns a vector that is zero if all elements were in range.
func (u *converter) beyond() vector {
	tooLarge := apply(ctx.VPSUBUSW, u.highest, u.constant("largest"))
	tooSmall := apply(ctx.VPSUBUSW, loadVector(u.constant("tooSmall")), u.lowest)
	return apply(ctx.VPOR, apply(ctx.VPOR, tooLarge, tooSmall), apply(ctx.VPCMPEQW, u.least, u.constant("nan")))
}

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

// magnitude returns the floats without their signs, shifted left by one.
func magnitude(floats strip) strip { return floats.add(floats) }

// sumRange holds the largest of some unsigned numbers, and the smallest but for zero, less one.
type sumRange struct{ lowest, highest, minusOne strip }

func newSumRange() sumRange {
	return sumRange{load(all(math.MaxUint32)), load(all(0)), both(loadVector(all(math.MaxUint32)[0]))}
}

func (r sumRange) include(x strip) {
	for half, less := range x.add(r.minusOne) {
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
