package main

import (
	"math"

	"github.com/mmcloughlin/avo/operand"
)

// The predicates of VCMPPS. Only unordered holds for a NaN.
const (
	floatEqual     operand.U8 = 0x00
	unordered      operand.U8 = 0x03
	ordered        operand.U8 = 0x07
	floatDiffers   operand.U8 = 0x0c
	floatLess      operand.U8 = 0x11
	floatLessEqual operand.U8 = 0x12
	floatAtLeast   operand.U8 = 0x1d
)

func compareFloats(predicate operand.U8, a vector, b operand.Op) vector {
	return apply(ctx.VCMPPS, a, b, predicate)
}

func isNaN(a vector) vector { return compareFloats(unordered, a, a) }

// flush turns subnormals into zeros of their sign.
func flush(a vector) vector {
	const exponent = 0x7f800000
	return without(a, rightBy(equal(and(a, all(exponent)), all(0)), 1))
}

// fused returns a×b+c. It overwrites c.
func fused(instruction func(...operand.Op), a, b, c vector) vector {
	instruction(b, a, c)
	return c
}

func floats() {
	float := func(name string, op operation) { define(name, op.giving(singles)) }
	float("v_add_f32", single(ctx.VADDPS))
	float("v_sub_f32", single(ctx.VSUBPS))
	float("v_subrev_f32", single(ctx.VSUBPS).reversed())
	float("v_mul_f32", single(ctx.VMULPS))
	float("v_fma_f32", of3(func(a, b, c vector) vector { return fused(ctx.VFMADD231PS, a, b, c) }))
	define("v_fma_mix_f32", of3(func(a, b, c vector) vector { return fused(ctx.VFMADD231PS, a, b, c) }).giving(allWidths))
	float("v_rcp_f32", of1(func(a vector) vector { return flush(apply(ctx.VDIVPS, load(allFloats(1)), flush(a))) }))
	float("v_exp_f32", of1(exp2))
	float("v_rsq_f32", of1(func(a vector) vector {
		return inDoubles(flush(a), func(x vector) vector { return apply(ctx.VDIVPD, load(allDoubles(1)), apply(ctx.VSQRTPD, x)) })
	}))
	float("v_sqrt_f32", of1(func(a vector) vector { return apply(ctx.VSQRTPS, flush(a)) }))
	for direction, name := range []string{"v_rndne_f32", "v_floor_f32", "v_ceil_f32", "v_trunc_f32"} {
		float(name, of1(func(a vector) vector { return apply(ctx.VROUNDPS, a, operand.U8(direction)) }))
	}
	// It declines unless the power of two is a normal float.
	float("v_ldexp_f32", of2(func(a, n vector) vector {
		const bias = 127
		biased := add(n, all(bias))
		return or(apply(ctx.VMULPS, a, leftBy(biased, 23)), below(load(all(2*bias-1)), sub(biased, all(1))))
	}))

	define("v_add_f64", doubles(2, func(x []vector) vector { return apply(ctx.VADDPD, x[0], x[1]) }))
	define("v_mul_f64", doubles(2, func(x []vector) vector { return apply(ctx.VMULPD, x[0], x[1]) }))
	define("v_fma_f64", doubles(3, func(x []vector) vector { return fused(ctx.VFMADD231PD, x[0], x[1], x[2]) }))
}

// extreme returns a minimum or a maximum, and passes on a signalling NaN if asked to. Otherwise it ignores any NaN.
func extreme(instruction func(...operand.Op), join func(vector, operand.Op) vector, signal bool) func(a, b vector) vector {
	const quietBit = 1 << 22
	return func(a, b vector) vector {
		// Of two zeros the host takes the second, so both orders together give the right sign.
		number := join(apply(instruction, a, b), apply(instruction, b, a))
		nanA, nanB, quietA := isNaN(a), isNaN(b), or(a, all(quietBit))
		result := choose(nanA, choose(nanB, quietA, b), choose(nanB, a, number))
		if !signal {
			return result
		}
		signalling := func(x, nan vector) vector { return without(nan, leftBy(x, 9)) }
		return choose(signalling(a, nanA), quietA, choose(signalling(b, nanB), or(b, all(quietBit)), result))
	}
}

// extremes never decline for a NaN, with which compilers start a search for the largest value.
func extremes() {
	family := func(suffix, settings string, signal bool) {
		lesser, greater := extreme(ctx.VMINPS, or, signal), extreme(ctx.VMAXPS, and, signal)
		define("v_min"+suffix, of2(lesser).on(settings))
		define("v_max"+suffix, of2(greater).on(settings))
		define("v_max3"+suffix, of3(func(a, b, c vector) vector { return greater(greater(a, b), c) }).on(settings))
	}
	family("_f32", signallingNaNs, true)
	family("_num_f32", singles, false)
}

// inDoubles computes f in float64s, and rounds the result to float32s.
func inDoubles(a vector, f func(vector) vector) vector {
	four := func(x operand.Op) vector {
		rounded := ctx.YMM()
		ctx.VCVTPD2PSY(f(apply(ctx.VCVTPS2PD, x)), rounded.AsX())
		return rounded
	}
	return join(four(a.AsX()), four(upperHalf(a)).AsX())
}

// exp2 takes the steps of fp.Exp2.
func exp2(a vector) vector {
	const limit, terms, nearest = 200, 11, operand.U8(0)
	series := [terms]float64{1}
	for k := 1; k < terms; k++ {
		series[k] = series[k-1] * math.Ln2 / float64(k)
	}
	limited := apply(ctx.VMINPS, apply(ctx.VMAXPS, flush(a), allFloats(-limit)), allFloats(limit))
	return or(isNaN(a), flush(inDoubles(limited, func(x vector) vector {
		whole := apply(ctx.VROUNDPD, x, nearest)
		fraction, power := apply(ctx.VSUBPD, x, whole), load(allDoubles(series[terms-1]))
		for k := terms - 2; k >= 0; k-- {
			ctx.VFMADD213PD(allDoubles(series[k]), fraction, power)
		}
		// Adding so large a number leaves the whole part in the low bits.
		return apply(ctx.VPADDQ, power, apply(ctx.VPSLLQ, apply(ctx.VADDPD, whole, allDoubles(0x1.8p52)), operand.U8(52)))
	})))
}

// division writes the steps of a division, for the usual operands that need no scaling.
func division() {
	// unusual is all ones unless x is between 2^-47 and 2^48, so that a quotient of two is far from the limits.
	unusual := func(x vector) vector {
		const lowest, count = 127 - 47, 95
		return below(load(all(count-1)), sub(rightBy(leftBy(x, 1), 24), all(lowest)))
	}
	// It writes no mask, which for these is empty.
	define("v_div_scale_f32", of3(func(x, denominator, numerator vector) vector {
		return or(x, or(unusual(denominator), unusual(numerator)))
	}).giving(singles))
	define("v_div_fmas_f32", operation{sources: []int{1, 1, 1}, words: 1, readsMask: true, settings: singles, declinesNaNs: true, compute: func(l *lanes) {
		l.dst = []vector{or(fused(ctx.VFMADD231PS, l.src[0][0], l.src[1][0], l.src[2][0]), signedRightBy(l.mask, 31))}
	}})
	define("v_div_fixup_f32", of3(func(quotient, denominator, numerator vector) vector {
		magnitude := and(quotient, all(signBit-1))
		infinite := compareFloats(floatAtLeast, magnitude, allFloats(float32(math.Inf(1))))
		return or(or(magnitude, and(xor(denominator, numerator), all(signBit))), or(infinite, or(unusual(denominator), unusual(numerator))))
	}).giving(singles))
}

// doubles is an operation on float64s. It joins the words of four lanes at a time, and parts them again.
func doubles(sources int, f func([]vector) vector) operation {
	const evenWords, oddWords = operand.U8(0x88), operand.U8(0xdd)
	return operation{sources: []int{2, 2, 2}[:sources], words: 2, settings: otherWidths, declinesNaNs: true, compute: func(l *lanes) {
		four := func(join func(...operand.Op)) vector {
			var joined []vector
			for _, words := range l.src {
				joined = append(joined, apply(join, words[0], words[1]))
			}
			return f(joined)
		}
		first, second := four(ctx.VPUNPCKLDQ), four(ctx.VPUNPCKHDQ)
		l.dst = []vector{apply(ctx.VSHUFPS, first, second, evenWords), apply(ctx.VSHUFPS, first, second, oddWords)}
	}}
}

func conversions() {
	conversion := func(name string, op operation) { define(name, op.on(singles)) }
	conversion("v_cvt_f32_i32", of1(func(a vector) vector { return apply(ctx.VCVTDQ2PS, a) }))
	conversion("v_cvt_f32_u32", of1(func(a vector) vector {
		high, low := apply(ctx.VCVTDQ2PS, rightBy(a, 16)), apply(ctx.VCVTDQ2PS, and(a, all(math.MaxUint16)))
		return fused(ctx.VFMADD231PS, high, load(allFloats(1<<16)), low)
	}))
	// For a float that is out of range, the host gives the most negative integer.
	conversion("v_cvt_i32_f32", of1(func(a vector) vector {
		return without(xor(apply(ctx.VCVTTPS2DQ, a), compareFloats(floatAtLeast, a, allFloats(1<<31))), isNaN(a))
	}))
	conversion("v_cvt_u32_f32", of1(func(a vector) vector {
		a = apply(ctx.VMAXPS, a, allFloats(0)) // which a NaN becomes too
		small, rest := apply(ctx.VCVTTPS2DQ, a), apply(ctx.VCVTTPS2DQ, apply(ctx.VSUBPS, a, allFloats(1<<31)))
		return or(choose(small, or(small, rest), small), compareFloats(floatAtLeast, a, allFloats(1<<32)))
	}))
}

func comparing(words int, f func(a, b []vector) vector) operation {
	return operation{sources: []int{words, words}, writesMask: true, compute: func(l *lanes) { l.mask = f(l.src[0], l.src[1]) }}
}

// classes returns, in each lane's sign, the bit of a mask of classes that a float32 has.
func classes(a, mask []vector) vector {
	const infinity, quiet, smallestNormal = 0x7f800000, 0x7fc00000, 0x00800000
	magnitude := and(a[0], all(signBit-1))
	atLeast := func(bits uint32) vector { return greater(magnitude, all(bits-1)) } // -1 or 0
	// The bits are the two NaNs, then from minus infinity up. Negative zero is bit 5.
	steps := add(add(atLeast(1), atLeast(smallestNormal)), atLeast(infinity))
	number := choose(a[0], add(steps, all(5)), sub(load(all(6)), steps))
	return leftBy(right(mask[0], choose(atLeast(infinity+1), rightBy(atLeast(quiet), 31), number)), 31)
}

// comparisons writes only some of the conditions. The others swap the sources, or invert the result.
func comparisons() {
	comparison := func(name string, words int, f func(a, b []vector) vector) {
		define("v_cmp_"+name, comparing(words, f))
	}
	comparison("class_f32", 1, classes)
	comparison("eq_u32", 1, func(a, b []vector) vector { return equal(a[0], b[0]) })
	comparison("lt_u32", 1, func(a, b []vector) vector { return below(a[0], b[0]) })
	comparison("lt_i32", 1, func(a, b []vector) vector { return greater(b[0], a[0]) })
	comparison("eq_u64", 2, func(a, b []vector) vector { return and(equal(a[0], b[0]), equal(a[1], b[1])) })
	lowDecides := func(a, b []vector) vector { return and(equal(a[1], b[1]), below(a[0], b[0])) }
	comparison("lt_u64", 2, func(a, b []vector) vector { return or(below(a[1], b[1]), lowDecides(a, b)) })
	comparison("lt_i64", 2, func(a, b []vector) vector { return or(greater(b[1], a[1]), lowDecides(a, b)) })
	for _, c := range []struct {
		name      string
		predicate operand.U8
	}{{"eq", floatEqual}, {"lt", floatLess}, {"le", floatLessEqual}, {"lg", floatDiffers}, {"o", ordered}} {
		define("v_cmp_"+c.name+"_f32", comparing(1, func(a, b []vector) vector { return compareFloats(c.predicate, a[0], b[0]) }).on(singles))
	}
}
