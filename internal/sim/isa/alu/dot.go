package alu

import (
	"github.com/gohal/gohal/internal/base/floats"
	"github.com/gohal/gohal/internal/sim/isa/fp"
)

func dotOps() table {
	ops := table{
		"v_dot2_f32_f16":  each3(func(a, b halves, c float32) float32 { return float32(dot2(floats.Half, a, b, float64(c))) }),
		"v_dot2_f32_bf16": each3(func(a, b halves, c float32) float32 { return float32(dot2(floats.BFloat, a, b, float64(c))) }),
		"v_dot2_f16_f16":  each3(func(a, b halves, c half) half { return half(dot2(floats.Half, a, b, float64(c))) }),
		"v_dot2_bf16_bf16": each3(func(a, b halves, c uint16) uint16 {
			return uint16(floats.BFloat.Encode(dot2(floats.BFloat, a, b, floats.BFloat.Decode(uint32(c))), floats.NearestEven))
		}),
	}
	addIntegerDots(ops, false)
	return ops
}

// dot2 returns the dot product plus c, rounded to odd, so that the caller's conversion is
// the only real rounding. The ISA does not say where hardware rounds.
func dot2(f floats.Format, a, b halves, c float64) float64 {
	a0, a1 := a.split(f)
	b0, b1 := b.split(f)
	return fp.AddOdd(fp.AddOdd(a0*b0, a1*b1), c)
}

func addIntegerDots(ops table, saturate bool) {
	ops["v_dot2_i32_i16"], ops["v_dot2_u32_u16"] = integerDot[int32](2, true, true, saturate), integerDot[uint32](2, false, false, saturate)
	ops["v_dot4_i32_i8"], ops["v_dot4_u32_u8"] = integerDot[int32](4, true, true, saturate), integerDot[uint32](4, false, false, saturate)
	ops["v_dot8_i32_i4"], ops["v_dot8_u32_u4"] = integerDot[int32](8, true, true, saturate), integerDot[uint32](8, false, false, saturate)
}

// SignedDot returns the dot product, with a signed sum, of count integers that are
// packed into each of two sources. Each source may be signed or not.
func SignedDot(count uint32, signedA, signedB, saturate bool) Op {
	return integerDot[int32](count, signedA, signedB, saturate)
}

func integerDot[T int32 | uint32](count uint32, signedA, signedB, saturate bool) Op {
	width := uint(32 / count)
	return each3(func(a, b uint32, c T) T {
		sum := int64(c)
		for low := uint(0); low < 32; low += width {
			sum += lowInteger(a>>low, width, signedA) * lowInteger(b>>low, width, signedB)
		}
		switch {
		case !saturate:
			return T(sum)
		case ^T(0) < 0: // T is signed
			return T(saturateI32(sum))
		}
		return T(saturateU32(sum))
	})
}

// lowInteger returns the integer in the low width bits of x.
func lowInteger(x uint32, width uint, signed bool) int64 {
	if signed {
		return int64(signExtend(x, width))
	}
	return int64(field(x, 0, width))
}
