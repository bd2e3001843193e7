package alu

import (
	"math"

	"github.com/gohal/gohal/internal/base/floats"
	"github.com/gohal/gohal/internal/sim/isa/fp"
)

// directedOps returns the variants of the instructions that round in direction r, which is not to nearest.
func directedOps(r floats.Rounding) table {
	single, halved := directed[float32](r), directed[half](r)
	mixToHalf := each3(func(a, b, c float32) half { return halved.fma(half(a), half(b), half(c)) })
	ops := table{
		"v_cvt_f32_f64": each1(roundToSingle[float64](r)),
		"v_cvt_f32_i32": each1(roundToSingle[int32](r)),
		"v_cvt_f32_u32": each1(roundToSingle[uint32](r)),

		"v_fma_mix_f32":   each3(single.fma),
		"v_fma_mixlo_f16": mixToHalf,
		"v_fma_mixhi_f16": mixToHalf,
		"v_ldexp_f32":     each2(single.ldexp),
		"v_ldexp_f64":     each2(directed[float64](r).ldexp),
		"v_div_fmas_f32":  divisionFMA(single.fma, r),
		"v_div_fmas_f64":  divisionFMA(directed[float64](r).fma, r),

		"v_mad_f32":        each3(func(a, b, c float32) float32 { return single.add(fp.Flush32(single.multiply(a, b)), c) }),
		"v_mul_legacy_f32": each2(func(a, b float32) float32 { return choose(a == 0 || b == 0, 0, single.multiply(a, b)) }),
		"v_fma_legacy_f32": each3(func(a, b, c float32) float32 { return choose(a == 0 || b == 0, single.add(0, c), single.fma(a, b, c)) }),
		"v_mad_legacy_f32": each3(func(a, b, c float32) float32 {
			return single.add(choose(a == 0 || b == 0, 0, fp.Flush32(single.multiply(a, b))), c)
		}),
	}
	addDirected[half](ops, "f16", r)
	addDirected[float32](ops, "f32", r)
	addDirected[float64](ops, "f64", r)
	return ops
}

func roundToSingle[A number](r floats.Rounding) func(A) float32 {
	return func(a A) float32 { return math.Float32frombits(floats.Single.Encode(float64(a), r)) }
}

func addDirected[T float](ops table, suffix string, r floats.Rounding) {
	d := directed[T](r)
	ops["v_fma_"+suffix], ops["v_add_"+suffix], ops["v_mul_"+suffix] = each3(d.fma), each2(d.add), each2(d.multiply)
	ops["v_sub_"+suffix] = each2(func(a, b T) T { return d.fma(b, -1, a) })
	ops["v_subrev_"+suffix] = ops["v_sub_"+suffix].reversed()
}

// directed is arithmetic on T that rounds in one direction.
type directed[T float] floats.Rounding

func (d directed[T]) fma(a, b, c T) T   { return d.fused(a, b, c, 0) }
func (d directed[T]) add(a, b T) T      { return d.fused(a, 1, b, 0) }
func (d directed[T]) multiply(a, b T) T { return d.scaledProduct(a, b, 0) }

func (d directed[T]) ldexp(a T, n int32) T {
	return d.scaledProduct(a, 1, int(min(max(n, -4096), 4096)))
}

// scaledProduct adds a zero of the product's own sign, which keeps the sign of a product that is zero.
func (d directed[T]) scaledProduct(a, b T, scale int) T {
	return d.fused(a, b, T(math.Copysign(0, float64(a*b))), scale)
}

func (d directed[T]) fused(a, b, c T, scale int) T {
	t := typeOf[T]()
	format := t.Format()
	if t == F16 {
		// A half is rounded again when it is stored. Leave the overflow until then, since FP16_OVFL applies to it.
		format = floats.Double
	}
	return T(fp.Fused(format, float64(a), float64(b), float64(c), scale, floats.Rounding(d)))
}
