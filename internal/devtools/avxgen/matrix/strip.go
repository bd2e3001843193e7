package main

import (
	"fmt"
	"slices"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/operand"
)

// vector has eight lanes. It is a register of the host, or memory where an instruction allows that.
type vector = operand.Op

// strip has sixteen lanes. Its halves are computed side by side, which hides their latency.
type strip [2]vector

// instruction is one of avo's, which take a list of operands or a fixed number.
type instruction interface {
	func(...operand.Op) | func(a, b operand.Op) | func(a, b, c operand.Op)
}

// apply writes an instruction, given its sources in the order of Intel's manual.
func apply[I instruction](write I, sources ...vector) vector {
	all := append([]operand.Op{ctx.YMM()}, sources...)
	slices.Reverse(all)
	switch write := any(write).(type) {
	case func(...operand.Op):
		write(all...)
	case func(a, b operand.Op):
		write(all[0], all[1])
	case func(a, b, c operand.Op):
		write(all[0], all[1], all[2])
	}
	return all[len(sources)]
}

// each applies an instruction to both halves.
func each[I instruction](write I, sources ...strip) (result strip) {
	for i, s := range sources {
		if _, inMemory := s[0].(operand.Mem); inMemory && s[0] == s[1] {
			sources[i] = both(loadVector(s[0])) // loads are scarce
		}
	}
	for half := range result {
		var halves []vector
		for _, s := range sources {
			halves = append(halves, s[half])
		}
		result[half] = apply(write, halves...)
	}
	return result
}

func both(x vector) strip { return strip{x, x} }

var constants = map[[8]uint32]operand.Mem{}

// data returns the address of a constant vector.
func data(lanes [8]uint32) vector {
	if _, ok := constants[lanes]; !ok {
		constants[lanes] = ctx.StaticGlobal(fmt.Sprintf("constant%d", len(constants)))
		ctx.DataAttributes(attr.RODATA | attr.NOPTR)
		for pair := range slices.Chunk(lanes[:], 2) {
			ctx.AppendDatum(operand.U64(uint64(pair[0]) | uint64(pair[1])<<32))
		}
	}
	return constants[lanes]
}

// byteTable returns a constant for VPSHUFB, which has the same 16 bytes twice.
func byteTable(entry func(i int) uint8) vector {
	var lanes [8]uint32
	for i := range 32 {
		lanes[i/4] |= uint32(entry(i%16)) << (i % 4 * 8)
	}
	return data(lanes)
}

// all has x in every lane, and allHalves in both halves of every lane.
func all(x uint32) strip        { return both(data([8]uint32{x, x, x, x, x, x, x, x})) }
func allHalves(x uint16) vector { return all(uint32(x)<<16 | uint32(x))[0] }

func at(m operand.Mem) strip { return strip{m, m.Offset(32)} }

func loadVector(m vector) vector { return apply(ctx.VMOVDQU, m) }
func load(s strip) strip         { return strip{loadVector(s[0]), loadVector(s[1])} }

func store(m operand.Mem, s strip) {
	for half, place := range at(m) {
		ctx.VMOVDQU(s[half], place)
	}
}

func immediate(n uint8) strip { return both(operand.U8(n)) }

func (s strip) and(t strip) strip     { return each(ctx.VPAND, s, t) }
func (s strip) without(t strip) strip { return each(ctx.VPANDN, t, s) }
func (s strip) or(t strip) strip      { return each(ctx.VPOR, s, t) }
func (s strip) add(t strip) strip     { return each(ctx.VPADDD, s, t) }
func (s strip) sub(t strip) strip     { return each(ctx.VPSUBD, s, t) }
func (s strip) max(t strip) strip     { return each(ctx.VPMAXSD, s, t) }
func (s strip) greater(t strip) strip { return each(ctx.VPCMPGTD, s, t) }
func (s strip) isZero() strip         { return each(ctx.VPCMPEQD, s, all(0)) }

func (s strip) leftBy(n uint8) strip        { return each(ctx.VPSLLD, s, immediate(n)) }
func (s strip) rightBy(n uint8) strip       { return each(ctx.VPSRLD, s, immediate(n)) }
func (s strip) signedRightBy(n uint8) strip { return each(ctx.VPSRAD, s, immediate(n)) }

// A shift by a count of 32 or more leaves zeros, or the sign.

func (s strip) left(n strip) strip        { return each(ctx.VPSLLVD, s, n) }
func (s strip) signedRight(n strip) strip { return each(ctx.VPSRAVD, s, n) }

// These work on floats.

func (s strip) plus(t strip) strip  { return each(ctx.VADDPS, s, t) }
func (s strip) times(t strip) strip { return each(ctx.VMULPS, s, t) }
func (s strip) toFloat() strip      { return each(ctx.VCVTDQ2PS, s) }
func (s strip) truncated() strip    { return each(ctx.VCVTTPS2DQ, s) }

func (s strip) floored() strip {
	const down, quietly = 1, 8
	return each(ctx.VROUNDPS, s, immediate(down|quietly)).truncated()
}

// addProduct adds a×b to s, in place and with one rounding.
func (s strip) addProduct(a, b strip) strip {
	for half := range s {
		ctx.VFMADD231PS(b[half], a[half], s[half])
	}
	return s
}

// timesPlus sets s to s×t + addend, with one rounding.
func (s strip) timesPlus(t strip, addend vector) strip {
	for half := range s {
		ctx.VFMADD213PS(addend, t[half], s[half])
	}
	return s
}

// upperHalves packs the upper 16 bits of all lanes into one vector, as in a tile's paired
// exponents. fromUpperHalves undoes that.
func (s strip) upperHalves() vector {
	const oddHalves = 0b10101010
	upper := ctx.YMM()
	ctx.VPBLENDW(operand.U8(oddHalves), s[1], apply(ctx.VPSRLD, s[0], operand.U8(16)), upper)
	return upper
}

func fromUpperHalves(x vector) strip {
	return strip{apply(ctx.VPSLLD, x, operand.U8(16)), apply(ctx.VPAND, x, all(0xffff0000)[0])}
}

// fold combines term(0) to term(n-1), from the left.
func fold[T any](n int, term func(i int) T, combine func(T, T) T) T {
	result := term(0)
	for i := 1; i < n; i++ {
		result = combine(result, term(i))
	}
	return result
}
