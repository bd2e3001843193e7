package alu

import (
	"math"

	"github.com/gohal/gohal/internal/base/floats"
	"github.com/gohal/gohal/internal/sim/isa/fp"
)

// Go may compile a*b+c to a fused multiply-add. Where hardware rounds the product, it
// is therefore converted or passed to a function before the addition.

func floatOps() table {
	ops := table{
		"v_fma_f16": each3(func(a, b, c half) half { return half(fp.AddOdd(float64(a*b), float64(c))) }),
		"v_fma_f32": loop3(fp.FMA32s),
		"v_fma_f64": loop3(func(d, a, b, c []float64) {
			for i := range d {
				d[i] = math.FMA(a[i], b[i], c[i])
			}
		}),
		"v_fma_mix_f32":   loop3(fp.FMA32s),
		"v_fma_mixlo_f16": each3(mixToHalf),
		"v_fma_mixhi_f16": each3(mixToHalf),
		"v_mad_f16":       unfusedHalf(),
		"v_mad_f32":       each3(func(a, b, c float32) float32 { return fp.Flush32(a*b) + c }).flushing(),

		"v_mul_legacy_f32": each2(legacyProduct),
		"v_mad_legacy_f32": each3(func(a, b, c float32) float32 { return fp.Flush32(legacyProduct(a, b)) + c }).flushing(),
		"v_fma_legacy_f32": each3(func(a, b, c float32) float32 { return choose(a == 0 || b == 0, c+0, fp.FMA32(a, b, c)) }).flushing(),
		"v_mullit_f32":     each3(lightingProduct),

		"v_ldexp_f16": each2(func(a half, n int16) half { return half(math.Ldexp(float64(a), int(min(max(n, -99), 99)))) }),
		"v_ldexp_f32": each2(func(a float32, n int32) float32 { return float32(math.Ldexp(float64(a), int(n))) }),
		"v_ldexp_f64": each2(func(a float64, n int32) float64 { return math.Ldexp(a, int(n)) }),

		"v_frexp_exp_i16_f16": each1(exponentOf[int16, half]),
		"v_frexp_exp_i32_f32": each1(exponentOf[int32, float32]),
		"v_frexp_exp_i32_f64": each1(exponentOf[int32, float64]),
		"v_trig_preop_f64":    each2(fp.TrigPreop),
	}
	addFloat[half](ops, "f16")
	addFloat[float32](ops, "f32")
	addFloat[float64](ops, "f64")
	addDivision(ops, "f32", fp.FMA32)
	addDivision(ops, "f64", math.FMA)
	addCube(ops)
	return ops
}

// mixToHalf rounds only once, to 16 bits, as gfx1036 and gfx1100 are recorded to do.
// AMD's pseudocode and LLVM both have it round to 32 bits first.
func mixToHalf(a, b, c float32) half { return half(fp.AddOdd(float64(a)*float64(b), float64(c))) }

// unfusedHalf is v_mad_f16, which rounds its product and has no subnormals in any mode.
func unfusedHalf() Op {
	op := byMode(func(a, b, c half, m Mode) half {
		var product [1]uint32
		RoundHalves(product[:], []float64{float64(a * b)}, m)
		fp.Flush(product[:], floats.Half)
		return half(floats.DecodeHalf(product[0])) + c
	})
	op.alwaysClear = modeKeep64
	return op
}

// legacyProduct follows Direct3D 9, where zero times anything is zero.
func legacyProduct(a, b float32) float32 { return choose(a == 0 || b == 0, 0, a*b) }

// lightingProduct is the product in Direct3D 9's lit instruction.
func lightingProduct(a, b, c float32) float32 {
	if b > -math.MaxFloat32 && c > 0 {
		return legacyProduct(a, b)
	}
	return -math.MaxFloat32
}

func exponentOf[D integer, T float](a T) D {
	_, exponent := math.Frexp(float64(a))
	return D(exponent)
}

// inDouble makes an operation that computes in float64, and rounds the result to T.
func inDouble[T float](f func(float64) float64) Op {
	return each1(func(a T) T { return T(f(float64(a))) })
}

// approximations lists the functions that hardware computes only to within one unit in
// the last place. The results here are more accurate.
var approximations = map[string]func(float64) float64{
	"v_rcp_":  func(x float64) float64 { return 1 / x },
	"v_rsq_":  func(x float64) float64 { return 1 / math.Sqrt(x) },
	"v_sqrt_": math.Sqrt,
	"v_exp_":  fp.Exp2,
	"v_log_":  math.Log2,
}

// approximate makes the operation for one of those, which ignores the mode's direction of rounding.
func approximate[T float](f func(float64) float64) Op {
	op := inDouble[T](f)
	if op.Dst == F16 {
		// FP16_OVFL also saturates a pole, such as 1/0. So that must look like an overflow.
		op = inDouble[T](func(x float64) float64 {
			y := f(x)
			return choose(math.IsInf(y, 0) && !math.IsInf(x, 0), math.Copysign(math.MaxFloat64, y), y)
		})
	}
	op.alwaysClear = modeRounding
	return op
}

func addFloat[T float](ops table, suffix string) {
	t := typeOf[T]()
	format := t.Format()
	for name, op := range (table{
		"v_add_":    loop2(add[T]),
		"v_sub_":    loop2(subtract[T]),
		"v_subrev_": loop2(subtract[T]).reversed(),
		"v_mul_":    loop2(multiply[T]),
		"v_trunc_":  inDouble[T](math.Trunc),
		"v_ceil_":   inDouble[T](math.Ceil),
		"v_floor_":  inDouble[T](math.Floor),
		"v_rndne_":  inDouble[T](math.RoundToEven),
		"v_fract_":  inDouble[T](func(x float64) float64 { return fp.Fract(format, x) }),
		"v_sin_":    approximate[T](fp.SinTurns),
		"v_cos_":    approximate[T](fp.CosTurns).flushing(),
		"v_frexp_mant_": inDouble[T](func(x float64) float64 {
			fraction, _ := math.Frexp(x)
			return fraction
		}),
		"v_div_fixup_": byMode(func(q, denominator, numerator T, m Mode) T {
			return T(fp.DivFixup(format, float64(q), float64(denominator), float64(numerator), m.Rounding(t)))
		}),
	}) {
		ops[name+suffix] = op
	}
	for name, f := range approximations {
		ops[name+suffix] = approximate[T](f).flushing()
	}
}

func addDivision[T float](ops table, suffix string, fma func(a, b, c T) T) {
	format := typeOf[T]().Format()
	ops["v_div_scale_"+suffix] = masked(func(d, a, denominator, numerator []T, _ uint64) (mask uint64) {
		for i := range d {
			x, scaled := fp.DivScale(format, float64(a[i]), float64(denominator[i]), float64(numerator[i]))
			d[i], mask = T(x), mask|bit(scaled)<<i
		}
		return mask
	})
	ops["v_div_fmas_"+suffix] = divisionFMA(fma, floats.NearestEven)
}

func divisionFMA[T float](fma func(a, b, c T) T, r floats.Rounding) Op {
	format := typeOf[T]().Format()
	return masked(func(d, a, b, c []T, scaled uint64) uint64 {
		for i := range d {
			if scaled>>i&1 != 0 {
				d[i] = T(fp.DivFMAScaled(format, float64(a[i]), float64(b[i]), float64(c[i]), r))
			} else {
				d[i] = fma(a[i], b[i], c[i])
			}
		}
		return 0
	}).readingMask().keepingInputs()
}

// addCube adds the instructions that find the face of a cube that a vector points to.
func addCube(ops table) {
	for i, name := range []string{"v_cubeid_f32", "v_cubesc_f32", "v_cubetc_f32", "v_cubema_f32"} {
		ops[name] = each3(func(x, y, z float32) float32 {
			switch ax, ay, az := max(x, -x), max(y, -y), max(z, -z); {
			case az >= ax && az >= ay:
				return [...]float32{4 + float32(bit(z < 0)), choose(z < 0, -x, x), -y, 2 * z}[i]
			case ay >= ax:
				return [...]float32{2 + float32(bit(y < 0)), x, choose(y < 0, -z, z), 2 * y}[i]
			}
			return [...]float32{float32(bit(x < 0)), choose(x < 0, z, -z), -y, 2 * x}[i]
		})
	}
}
