package main

import (
	"math"

	"github.com/mmcloughlin/avo/operand"
)

// A 16-bit source is in the low half of its lane, with anything above it. A 16-bit result has zeros above it.

// widen converts 16-bit floats to float32s.
func widen(a vector) vector {
	const lowQuarters = operand.U8(0x08)
	a = and(a, all(math.MaxUint16))
	return apply(ctx.VCVTPH2PS, apply(ctx.VPERMQ, apply(ctx.VPACKUSDW, a, a), lowQuarters).AsX())
}

// narrow rounds float32s to 16-bit floats. A NaN becomes a NaN of 32 bits, so that the routine declines.
func narrow(a vector) vector {
	const nearest = operand.U8(0)
	halves := ctx.XMM()
	ctx.VCVTPS2PH(nearest, a, halves)
	return or(apply(ctx.VPMOVZXWD, halves), isNaN(a))
}

// addOdd returns a+b rounded to odd, so that narrowing it rounds only once.
func addOdd(a, b vector) vector {
	minus := func(a, b vector) vector { return apply(ctx.VSUBPS, a, b) }
	sum := apply(ctx.VADDPS, a, b)
	fromB := minus(sum, a)
	lost := apply(ctx.VADDPS, minus(a, minus(sum, fromB)), minus(b, fromB))
	inexact := compareFloats(floatDiffers, lost, allFloats(0))
	truncated := add(sum, and(signedRightBy(xor(lost, sum), 31), inexact))
	return or(truncated, rightBy(inexact, 31))
}

func halves() {
	float := func(name string, op operation) { define(name, op.giving(allWidths)) }
	// A float32 has so many more bits that rounding to it first changes no sum or product.
	binary := func(instruction func(...operand.Op)) operation {
		return of2(func(a, b vector) vector { return narrow(apply(instruction, widen(a), widen(b))) })
	}
	float("v_cvt_f32_f16", of1(widen))
	float("v_cvt_f16_f32", of1(narrow))
	float("v_add_f16", binary(ctx.VADDPS))
	float("v_sub_f16", binary(ctx.VSUBPS))
	float("v_mul_f16", binary(ctx.VMULPS))
	float("v_fma_f16", of3(func(a, b, c vector) vector {
		return narrow(addOdd(apply(ctx.VMULPS, widen(a), widen(b)), widen(c)))
	}))

	integer := func(name string, f func(a, b vector) vector) {
		define(name, of2(func(a, b vector) vector { return and(f(a, b), all(math.MaxUint16)) }))
	}
	define("v_mov_b16", of1(func(a vector) vector { return and(a, all(math.MaxUint16)) }))
	integer("v_add_u16", func(a, b vector) vector { return add(a, b) })
	integer("v_sub_u16", func(a, b vector) vector { return sub(a, b) })
	integer("v_lshlrev_b16", func(n, a vector) vector { return left(a, and(n, all(15))) })
	integer("v_lshrrev_b16", func(n, a vector) vector { return right(and(a, all(math.MaxUint16)), and(n, all(15))) })
}
