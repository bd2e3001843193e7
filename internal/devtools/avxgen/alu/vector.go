package main

import (
	"fmt"
	"math"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// vector is a register of the host, with eight lanes. Each function here returns a new one.
type vector = reg.VecVirtual

// apply writes an instruction, given its sources in the order of Intel's manual.
// The instruction is one of avo's, which take a list of operands or a fixed number.
func apply[I func(...operand.Op) | func(a, b operand.Op) | func(a, b, c operand.Op) | func(a, b, c, d operand.Op)](
	instruction I, sources ...operand.Op,
) vector {
	result := ctx.YMM()
	all := []operand.Op{result}
	for _, s := range sources {
		all = append([]operand.Op{s}, all...)
	}
	switch f := any(instruction).(type) {
	case func(...operand.Op):
		f(all...)
	case func(a, b operand.Op):
		f(all[0], all[1])
	case func(a, b, c operand.Op):
		f(all[0], all[1], all[2])
	case func(a, b, c, d operand.Op):
		f(all[0], all[1], all[2], all[3])
	}
	return result
}

var constants = map[[8]uint32]operand.Mem{}

// data returns the address of a constant vector.
func data(lanes [8]uint32) operand.Mem {
	if m, ok := constants[lanes]; ok {
		return m
	}
	m := ctx.StaticGlobal(fmt.Sprintf("constant%d", len(constants)))
	ctx.DataAttributes(attr.RODATA | attr.NOPTR)
	for i := 0; i < len(lanes); i += 2 {
		ctx.AppendDatum(operand.U64(uint64(lanes[i]) | uint64(lanes[i+1])<<32))
	}
	constants[lanes] = m
	return m
}

// all returns the address of a vector with x in every lane.
func all(x uint32) operand.Mem { return data([8]uint32{x, x, x, x, x, x, x, x}) }

func allFloats(x float32) operand.Mem { return all(math.Float32bits(x)) }

func allDoubles(x float64) operand.Mem {
	low, high := uint32(math.Float64bits(x)), uint32(math.Float64bits(x)>>32)
	return data([8]uint32{low, high, low, high, low, high, low, high})
}

const (
	signBit = 1 << 31
	ones    = math.MaxUint32
)

func load(m operand.Mem) vector      { return apply(ctx.VMOVDQU, m) }
func broadcast(m operand.Mem) vector { return apply(ctx.VPBROADCASTD, m) }

func zeros() vector { return load(all(0)) }

func broadcastGP(r reg.Register) vector {
	x := ctx.XMM()
	ctx.VMOVD(r, x)
	return apply(ctx.VPBROADCASTD, x)
}

func and(a vector, b operand.Op) vector { return apply(ctx.VPAND, a, b) }
func or(a vector, b operand.Op) vector  { return apply(ctx.VPOR, a, b) }
func xor(a vector, b operand.Op) vector { return apply(ctx.VPXOR, a, b) }
func add(a vector, b operand.Op) vector { return apply(ctx.VPADDD, a, b) }
func sub(a vector, b operand.Op) vector { return apply(ctx.VPSUBD, a, b) }
func mul(a vector, b operand.Op) vector { return apply(ctx.VPMULLD, a, b) }

// without returns a&^b.
func without(a operand.Op, b vector) vector { return apply(ctx.VPANDN, b, a) }

// A shift by a vector gives zero for a count of 32 or more, a negative one too.

func left(a vector, n operand.Op) vector  { return apply(ctx.VPSLLVD, a, n) }
func right(a vector, n operand.Op) vector { return apply(ctx.VPSRLVD, a, n) }

func leftBy(a vector, n uint8) vector        { return apply(ctx.VPSLLD, a, operand.U8(n)) }
func rightBy(a vector, n uint8) vector       { return apply(ctx.VPSRLD, a, operand.U8(n)) }
func signedRightBy(a vector, n uint8) vector { return apply(ctx.VPSRAD, a, operand.U8(n)) }

// A comparison gives all ones where it holds.

func equal(a vector, b operand.Op) vector   { return apply(ctx.VPCMPEQD, a, b) }
func greater(a vector, b operand.Op) vector { return apply(ctx.VPCMPGTD, a, b) }

// below compares unsigned integers.
func below(a, b vector) vector { return greater(xor(b, all(signBit)), xor(a, all(signBit))) }

// choose takes yes where the sign of condition is set.
func choose(condition vector, yes operand.Op, no vector) vector {
	return apply(ctx.VBLENDVPS, no, yes, condition)
}

func upperHalf(a vector) vector {
	x := ctx.XMM()
	ctx.VEXTRACTI128(operand.U8(1), a, x)
	return x
}
