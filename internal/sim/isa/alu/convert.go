package alu

import (
	"math"

	"github.com/gohal/gohal/internal/base/floats"
	"github.com/gohal/gohal/internal/sim/isa/fp"
)

func toI32[T float](x T) int32  { return int32(fp.Saturate(float64(x), math.MinInt32, math.MaxInt32)) }
func toU32[T float](x T) uint32 { return uint32(fp.Saturate(float64(x), 0, math.MaxUint32)) }
func toI16[T float](x T) int16  { return saturateI16(int64(toI32(x))) }
func toU16[T float](x T) uint16 { return saturateU16(int64(toI32(x))) }

func toSignedNorm[T float](x T) int16 {
	return toI16(math.RoundToEven(max(float64(x), -1) * math.MaxInt16))
}

func toUnsignedNorm[T float](x T) uint16 { return toU16(math.RoundToEven(float64(x) * math.MaxUint16)) }

func conversionOps() table {
	ops := table{
		"v_cvt_f16_f32": loop1(convert[half, float32]),
		"v_cvt_f16_i16": loop1(convert[half, int16]),
		"v_cvt_f16_u16": loop1(convert[half, uint16]),
		"v_cvt_f32_f16": loop1(convert[float32, half]),
		"v_cvt_f32_f64": loop1(convert[float32, float64]),
		"v_cvt_f32_i32": loop1(convert[float32, int32]),
		"v_cvt_f32_u32": loop1(convert[float32, uint32]),
		"v_cvt_f64_f32": loop1(convert[float64, float32]),
		"v_cvt_f64_i32": loop1(convert[float64, int32]),
		"v_cvt_f64_u32": loop1(convert[float64, uint32]),
		"v_cvt_i32_i16": loop1(convert[int32, int16]),
		"v_cvt_u32_u16": loop1(convert[uint32, uint16]),

		"v_cvt_f32_bf16":   each1(func(a bfloats) float32 { return math.Float32frombits(uint32(a) << 16) }).keepingOutput(),
		"v_cvt_off_f32_i4": each1(func(a uint32) float32 { return float32(signExtend(a, 4)) / 16 }),
	}
	for i, digit := range "0123" {
		ops["v_cvt_f32_ubyte"+string(digit)] = each1(func(a uint32) float32 { return float32(uint8(a >> (8 * i))) })
	}
	for name, op := range saturatingConversions() {
		ops[name] = op.inRange()
	}
	return ops
}

// saturatingConversions returns the conversions that give the nearest integer in their range.
func saturatingConversions() table {
	return table{
		"v_cvt_i16_f16":      each1(toI16[half]),
		"v_cvt_u16_f16":      each1(toU16[half]),
		"v_cvt_i32_f32":      each1(toI32[float32]),
		"v_cvt_u32_f32":      each1(toU32[float32]),
		"v_cvt_i32_f64":      each1(toI32[float64]),
		"v_cvt_u32_f64":      each1(toU32[float64]),
		"v_cvt_norm_i16_f16": each1(toSignedNorm[half]),
		"v_cvt_norm_u16_f16": each1(toUnsignedNorm[half]),
		"v_cvt_rpi_i32_f32":  floorToI32(0.5),
		"v_cvt_flr_i32_f32":  floorToI32(0),

		"v_cvt_pk_u16_u32":     packPair(func(a uint32) uint16 { return saturateU16(int64(a)) }),
		"v_cvt_pk_i16_i32":     packPair(func(a int32) int16 { return saturateI16(int64(a)) }),
		"v_cvt_pk_u16_f32":     packPair(toU16[float32]),
		"v_cvt_pk_i16_f32":     packPair(toI16[float32]),
		"v_cvt_pknorm_i16_f32": packPair(toSignedNorm[float32]),
		"v_cvt_pknorm_u16_f32": packPair(toUnsignedNorm[float32]),
		"v_cvt_pknorm_i16_f16": packPair(toSignedNorm[half]),
		"v_cvt_pknorm_u16_f16": packPair(toUnsignedNorm[half]),
		"v_cvt_pk_u8_f32":      byMode(insertByte),
	}
}

// floorToI32 rounds down after adding an offset. It takes a NaN as the infinity of its
// sign, as gfx1201 is recorded to do. AMD's manual says that a NaN gives 0.
func floorToI32(offset float64) Op {
	return each1(func(a float32) int32 {
		x := float64(a)
		return toI32(choose(math.IsNaN(x), math.Copysign(math.Inf(1), x), math.Floor(x+offset)))
	})
}

func packPair[A value, H uint16 | int16](f func(A) H) Op {
	return each2(func(a, b A) uint32 { return pack16(uint32(f(a)), uint32(f(b))) })
}

func insertByte(a float32, index, bytes uint32, m Mode) uint32 {
	round := [...]func(float64) float64{
		floats.NearestEven: math.RoundToEven, floats.Up: math.Ceil, floats.Down: math.Floor, floats.TowardZero: math.Trunc,
	}[m.Rounding(F32)]
	low := index & 3 * 8
	return bytes&^(0xff<<low) | uint32(fp.Saturate(round(float64(a)), 0, math.MaxUint8))<<low
}

// packingOps returns the conversions to two 16-bit floats. They do not round as the mode says.
func packingOps() table {
	return table{
		"v_pack_b32_f16": each2(func(a, b half) halves {
			return halves(pack16(floats.EncodeHalf(float64(a)), floats.EncodeHalf(float64(b))))
		}).keepingOutput(),
		"v_cvt_pkrtz_f16_f32": each2(func(a, b float32) halves {
			return halves(pack16(floats.Half.Encode(float64(a), floats.TowardZero), floats.Half.Encode(float64(b), floats.TowardZero)))
		}),
		"v_cvt_pk_f16_f32": byMode(func(a, b float32, _ none, m Mode) halves {
			return halves(pack16(floats.EncodeHalf(limit(float64(a), floats.Half, m)), floats.EncodeHalf(limit(float64(b), floats.Half, m))))
		}),
		"v_cvt_pk_bf16_f32": byMode(func(a, b float32, _ none, m Mode) bfloats {
			if m&ModeSaturateHalf != 0 {
				a, b = float32(limit(float64(a), floats.BFloat, m)), float32(limit(float64(b), floats.BFloat, m))
			}
			return bfloats(pack16(floats.EncodeBFloat(a), floats.EncodeBFloat(b)))
		}),
	}
}
