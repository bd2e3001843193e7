package alu

import (
	"math"

	"github.com/gohal/gohal/internal/base/floats"
	"github.com/gohal/gohal/internal/sim/isa/fp"
)

// Where results are flushed, hardware rounds a product to full precision and then asks whether
// it is subnormal. So it flushes some that IEEE 754's rounding carries up to the smallest normal.

// detectUnderflows gives that behaviour to the operations for which gfx1100 and gfx1201 are recorded to have it.
func detectUnderflows(ops table) {
	for _, name := range []string{"v_mul_f32", "v_mul_legacy_f32", "v_fma_f32", "v_fma_legacy_f32", "v_fma_mix_f32"} {
		ops[name] = detectUnderflow[float32](ops[name])
	}
	ops["v_fma_f16"] = detectUnderflow[half](ops["v_fma_f16"])
}

// detectUnderflow wraps an operation that computes a*b or a*b+c. It reads the sources afterwards,
// which is safe because a result that may be flushed is never computed in place.
func detectUnderflow[T half | float32](op Op) Op {
	run, t, adds := op.Run, op.Dst, op.Src[2] != None
	f := t.Format()
	smallest := T(math.Ldexp(1, 1-f.Bias()))
	op.Run = func(x *Frame) {
		run(x)
		if !x.Mode.FlushesOutput(t) {
			return
		}
		n := x.Lanes
		d, a, b, c := View[T](x.Dst, n), View[T](x.Src[0], n), View[T](x.Src[1], n), View[T](x.Src[2], n)
		for i, result := range d {
			if magnitude := max(result, -result); magnitude > smallest/2 && magnitude <= smallest {
				exact := fp.AddOdd(float64(a[i])*float64(b[i]), float64(choose(adds, c[i], 0)))
				if underflows(exact, f, x.Mode.Rounding(t)) {
					d[i] *= 0
				}
			}
		}
	}
	return op
}

// underflows reports whether x is below the format's smallest normal after rounding to full
// precision. Near that limit, twice x has full precision in the format.
func underflows(x float64, f floats.Format, r floats.Rounding) bool {
	return uint64(f.Encode(2*x, r))&^f.Sign() < 2<<f.FractionBits()
}
