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

		"v_cvt_i16_f16":      each1(toI16[half]),
		"v_cvt_u16_f16":      each1(toU16[half]),
		"v_cvt_i32_f32":      each1(toI32[float32]),
		"v_cvt_u32_f32":      each1(toU32[float32]),
		"v_cvt_i32_f64":      each1(toI32[float64]),
		"v_cvt_u32_f64":      each1(toU32[float64]),
		"v_cvt_norm_i16_f16": each1(toSignedNorm[half]),
		"v_cvt_norm_u16_f16": each1(toUnsignedNorm[half]),
		"v_cvt_rpi_i32_f32":  each1(func(a float32) int32 { return toI32(math.Floor(float64(a) + 0.5)) }),
		"v_cvt_flr_i32_f32":  each1(func(a float32) int32 { return toI32(math.Floor(float64(a))) }),
		"v_cvt_off_f32_i4":   each1(func(a uint32) float32 { return float32(signExtend(a, 4)) / 16 }),
	}
	for i, digit := range "0123" {
		ops["v_cvt_f32_ubyte"+string(digit)] = each1(func(a uint32) float32 { return float32(uint8(a >> (8 * i))) })
	}
	addEightBit(ops, "fp8", floats.FP8, 20)
	addEightBit(ops, "bf8", floats.BF8, 21)
	return ops
}

// addEightBit adds the conversions to and from an 8-bit format. cut is the number of a
// float32's fraction bits that the format lacks.
func addEightBit(ops table, name string, f floats.Format, cut uint) {
	decode := func(x uint32) uint64 { return uint64(math.Float32bits(float32(f.Decode(x)))) }
	encode := func(x float32) uint16 { return uint16(f.Encode(float64(x), floats.NearestEven)) }
	ops["v_cvt_f32_"+name] = each1(func(a uint32) float32 { return float32(f.Decode(a)) })
	ops["v_cvt_pk_f32_"+name] = each1(func(a uint32) uint64 { return decode(a) | decode(a>>8)<<32 })
	ops["v_cvt_pk_"+name+"_f32"] = each2(func(a, b float32) uint16 { return encode(a) | encode(b)<<8 })
	// Stochastic rounding adds random bits below the last place, and truncates.
	ops["v_cvt_sr_"+name+"_f32"] = each2(func(a float32, random uint32) uint32 {
		x := float64(a)
		if !(math.Abs(x) <= f.Largest()) {
			return uint32(encode(a))
		}
		below := f.Encode(math.Abs(x), floats.TowardZero)
		unit := f.Decode(min(below+1, 0x7f)) - f.Decode(below)
		nudge := math.Ldexp(float64(field(random, 0, cut))*unit, -int(cut))
		return f.Encode(x+math.Copysign(nudge, x), floats.TowardZero)
	})
}

func packPair[A value, H uint16 | int16](f func(A) H) Op {
	return each2(func(a, b A) uint32 { return pack16(uint32(f(a)), uint32(f(b))) })
}

func packingOps() table {
	return table{
		"v_pack_b32_f16":       packPair(func(a half) uint16 { return uint16(floats.Half.Encode(float64(a), floats.NearestEven)) }),
		"v_cvt_pkrtz_f16_f32":  packPair(func(a float32) uint16 { return uint16(floats.Half.Encode(float64(a), floats.TowardZero)) }),
		"v_cvt_pk_u16_u32":     packPair(func(a uint32) uint16 { return saturateU16(int64(a)) }),
		"v_cvt_pk_i16_i32":     packPair(func(a int32) int16 { return saturateI16(int64(a)) }),
		"v_cvt_pk_u16_f32":     packPair(toU16[float32]),
		"v_cvt_pk_i16_f32":     packPair(toI16[float32]),
		"v_cvt_pknorm_i16_f32": packPair(toSignedNorm[float32]),
		"v_cvt_pknorm_u16_f32": packPair(toUnsignedNorm[float32]),
		"v_cvt_pknorm_i16_f16": packPair(toSignedNorm[half]),
		"v_cvt_pknorm_u16_f16": packPair(toUnsignedNorm[half]),
		"v_cvt_pk_u8_f32":      each3(insertByte),
		"v_cvt_pkaccum_u8_f32": each3(insertByte),
		"v_sat_pk_u8_i16": each1(func(a int32) uint16 {
			return clampTo[uint16](int64(int16(a)), 0, math.MaxUint8) | clampTo[uint16](int64(a>>16), 0, math.MaxUint8)<<8
		}),
	}
}

func insertByte(a float32, index, bytes uint32) uint32 {
	low := index & 3 * 8
	return bytes&^(0xff<<low) | uint32(fp.Saturate(math.RoundToEven(float64(a)), 0, math.MaxUint8))<<low
}
