package alu

import (
	"math"
	"math/bits"
	"strings"
)

func bitOps() table {
	return table{
		"v_not_b32":          each1(func(a uint32) uint32 { return ^a }),
		"v_xnor_b32":         each2(func(a, b uint32) uint32 { return ^(a ^ b) }),
		"v_or3_b32":          each3(func(a, b, c uint32) uint32 { return a | b | c }),
		"v_xor3_b32":         each3(func(a, b, c uint32) uint32 { return a ^ b ^ c }),
		"v_xad_u32":          each3(func(a, b, c uint32) uint32 { return a ^ b + c }),
		"v_bfi_b32":          each3(func(mask, a, b uint32) uint32 { return a&mask | b&^mask }),
		"v_bfe_i32":          each3(func(a int32, offset, width uint32) int32 { return extractBits(a, offset&31, width&31) }),
		"v_bfm_b32":          each2(bitMask[uint32]),
		"v_bfrev_b32":        each1(bits.Reverse32),
		"v_ffbh_u32":         each1(leadingZeros[uint32]),
		"v_ffbh_i32":         each1(leadingSigns[int32]),
		"v_ffbl_b32":         each1(trailingZeros[uint32]),
		"v_bcnt_u32_b32":     each2(func(a, b uint32) uint32 { return uint32(bits.OnesCount32(a)) + b }),
		"v_mbcnt_lo_u32_b32": countLanesBelow(0),
		"v_mbcnt_hi_u32_b32": countLanesBelow(32),
		"v_lshrrev_b64":      each2(func(n uint32, a uint64) uint64 { return a >> (n & 63) }),
		"v_ashrrev_i64":      each2(func(n uint32, a int64) int64 { return a >> (n & 63) }),

		"v_mov_b16":     loop1(convert[uint16, uint16]),
		"v_not_b16":     each1(func(a uint16) uint16 { return ^a }),
		"v_and_b16":     each2(func(a, b uint16) uint16 { return a & b }),
		"v_or_b16":      each2(func(a, b uint16) uint16 { return a | b }),
		"v_xor_b16":     each2(func(a, b uint16) uint16 { return a ^ b }),
		"v_lshlrev_b16": each2(func(n, a uint16) uint16 { return a << (n & 15) }),
		"v_lshrrev_b16": each2(func(n, a uint16) uint16 { return a >> (n & 15) }),
		"v_ashrrev_i16": each2(func(n uint16, a int16) int16 { return a >> (n & 15) }),
	}
}

func countLanesBelow(firstLane int) Op {
	return loop2(func(d, mask, b []uint32) {
		for i := range d {
			d[i] = uint32(bits.OnesCount64(uint64(mask[i])<<firstLane&(1<<uint(i)-1))) + b[i]
		}
	})
}

func signed24(a uint32) int32 { return signExtend(a, 24) }

func integerOps() table {
	ops := table{
		"v_add_i32":        loop2(add[uint32]),
		"v_sub_i32":        loop2(subtract[uint32]),
		"v_mul_hi_i32":     each2(mulHigh[int32]),
		"v_mul_i32_i24":    each2(func(a, b uint32) int32 { return signed24(a) * signed24(b) }),
		"v_mul_hi_i32_i24": each2(func(a, b uint32) int32 { return mulHigh(signed24(a), signed24(b)) }),
		"v_mul_hi_u32_u24": each2(func(a, b uint32) uint32 { return mulHigh(a&low24, b&low24) }),
		"v_mad_i32_i24":    each3(func(a, b uint32, c int32) int32 { return signed24(a)*signed24(b) + c }),
		"v_mad_u32_u16":    each3(func(a, b uint16, c uint32) uint32 { return uint32(a)*uint32(b) + c }),
		"v_mad_i32_i16":    each3(func(a, b int16, c int32) int32 { return int32(a)*int32(b) + c }),
		"v_subrev_u16":     loop2(subtract[uint16]).reversed(),
		"v_mul_lo_u16":     loop2(multiply[uint16]),
	}
	for _, suffix := range []string{"u16", "i16"} {
		ops["v_add_"+suffix], ops["v_sub_"+suffix] = loop2(add[uint16]), loop2(subtract[uint16])
		ops["v_mad_"+suffix] = each3(func(a, b, c uint16) uint16 { return a*b + c })
	}
	addIntegerMinMax[uint16](ops, "u16")
	addIntegerMinMax[int16](ops, "i16")
	addIntegerMinMax[uint32](ops, "u32")
	addIntegerMinMax[int32](ops, "i32")
	return ops
}

func addIntegerMinMax[T integer](ops table, suffix string) {
	addMinMax(ops, suffix, func(a, b T) T { return min(a, b) }, func(a, b T) T { return max(a, b) })
	ops["v_med3_"+suffix] = each3(func(a, b, c T) T { return max(min(a, b), min(max(a, b), c)) })
}

// addMinMax adds the instructions that are made of minimums and maximums.
func addMinMax[T number](ops table, suffix string, lesser, greater func(a, b T) T) {
	ops["v_min_"+suffix], ops["v_max_"+suffix] = each2(lesser), each2(greater)
	ops["v_min3_"+suffix] = each3(func(a, b, c T) T { return lesser(lesser(a, b), c) })
	ops["v_max3_"+suffix] = each3(func(a, b, c T) T { return greater(greater(a, b), c) })
	ops["v_minmax_"+suffix] = each3(func(a, b, c T) T { return greater(lesser(a, b), c) })
	ops["v_maxmin_"+suffix] = each3(func(a, b, c T) T { return lesser(greater(a, b), c) })
}

func saturateU16(x int64) uint16 { return clampTo[uint16](x, 0, math.MaxUint16) }
func saturateI16(x int64) int16  { return clampTo[int16](x, math.MinInt16, math.MaxInt16) }
func saturateU32(x int64) uint32 { return clampTo[uint32](x, 0, math.MaxUint32) }
func saturateI32(x int64) int32  { return clampTo[int32](x, math.MinInt32, math.MaxInt32) }

// saturatingOps returns the variants of integer instructions that the clamp modifier selects.
func saturatingOps() table {
	ops := table{
		"v_mul_u32_u24": each2(func(a, b uint32) uint32 { return saturateU32(int64(a&low24) * int64(b&low24)) }),
		"v_mul_i32_i24": each2(func(a, b uint32) int32 { return saturateI32(int64(signed24(a)) * int64(signed24(b))) }),
		"v_mad_u32_u24": each3(func(a, b, c uint32) uint32 { return saturateU32(int64(a&low24)*int64(b&low24) + int64(c)) }),
		"v_mad_i32_i24": each3(func(a, b uint32, c int32) int32 {
			return saturateI32(int64(signed24(a))*int64(signed24(b)) + int64(c))
		}),
		"v_mad_u16":     saturatingMad[uint16](saturateU16),
		"v_mad_i16":     saturatingMad[int16](saturateI16),
		"v_mad_u32_u16": saturatingMad[uint16](saturateU32),
		"v_mad_i32_i16": saturatingMad[int16](saturateI32),
	}
	addSaturating(ops, "u16", saturateU16)
	addSaturating(ops, "i16", saturateI16)
	addSaturating(ops, "u32", saturateU32)
	addSaturating(ops, "i32", saturateI32)
	ops["v_subrev_u16"], ops["v_subrev_u32"] = ops["v_sub_u16"].reversed(), ops["v_sub_u32"].reversed()
	for name, plain := range carryOps() {
		if plain.Dst == Int32 {
			ops[name] = saturateOnCarry(plain, choose[uint32](strings.HasPrefix(name, "v_add"), math.MaxUint32, 0))
		}
	}
	addIntegerDots(ops, true)
	addAbsoluteDifferences(ops, saturateU32)
	return ops
}

func addSaturating[T integer](ops table, suffix string, saturate func(int64) T) {
	ops["v_add_"+suffix] = each2(func(a, b T) T { return saturate(int64(a) + int64(b)) })
	ops["v_sub_"+suffix] = each2(func(a, b T) T { return saturate(int64(a) - int64(b)) })
}

func saturatingMad[A, D integer](saturate func(int64) D) Op {
	return each3(func(a, b A, c D) D { return saturate(int64(a)*int64(b) + int64(c)) })
}

func saturateOnCarry(op Op, limit uint32) Op {
	run := op.Run
	op.Run = func(x *Frame) {
		run(x)
		d := View[uint32](x.Dst, x.Lanes)
		for i := range d {
			d[i] = choose(x.Mask>>i&1 != 0, limit, d[i])
		}
	}
	return op
}

func byteOps() table {
	ops := table{
		"v_alignbyte_b32": each3(func(a, b, n uint32) uint32 { return uint32((uint64(a)<<32 | uint64(b)) >> (n & 3 * 8)) }),
		"v_perm_b32": each3(func(a, b, selectors uint32) (d uint32) {
			for low := uint(0); low < 32; low += 8 {
				d |= uint32(selectByte(uint64(a)<<32|uint64(b), field(selectors, low, 8))) << low
			}
			return d
		}),
		"v_lerp_u8": each3(func(a, b, round uint32) (d uint32) {
			for low := uint(0); low < 32; low += 8 {
				d |= (field(a, low, 8) + field(b, low, 8) + field(round, low, 1)) >> 1 << low
			}
			return d
		}),
		"v_qsad_pk_u16_u8":  slidingDifferences(false),
		"v_mqsad_pk_u16_u8": slidingDifferences(true),
	}
	addAbsoluteDifferences(ops, func(x int64) uint32 { return uint32(x) })
	return ops
}

func selectByte(bytes uint64, selector uint32) uint8 {
	switch {
	case selector < 8:
		return uint8(bytes >> (8 * selector))
	case selector < 12: // the sign of a 16-bit word
		return -uint8(bytes >> (16*(selector-8) + 15) & 1)
	case selector == 12:
		return 0
	}
	return math.MaxUint8
}

// sumDifferences adds up the distances between parts of a and b. With skipZeros,
// parts where b is 0 do not count.
func sumDifferences(a, b uint32, width uint, skipZeros bool) (sum int64) {
	for low := uint(0); low < 32; low += width {
		if x, y := field(a, low, width), field(b, low, width); y != 0 || !skipZeros {
			sum += int64(max(x, y) - min(x, y))
		}
	}
	return sum
}

func addAbsoluteDifferences(ops table, narrow func(int64) uint32) {
	sad := func(width, shift uint, skipZeros bool) Op {
		return each3(func(a, b, c uint32) uint32 { return narrow(sumDifferences(a, b, width, skipZeros)<<shift + int64(c)) })
	}
	ops["v_sad_u8"], ops["v_sad_hi_u8"], ops["v_msad_u8"] = sad(8, 0, false), sad(8, 16, false), sad(8, 0, true)
	ops["v_sad_u16"], ops["v_sad_u32"] = sad(16, 0, false), sad(32, 0, false)
}

func slidingDifferences(skipZeros bool) Op {
	return each3(func(a uint64, b uint32, c uint64) (d uint64) {
		for i := range 4 {
			sum := uint16(sumDifferences(uint32(a>>(8*i)), b, 8, skipZeros)) + uint16(c>>(16*i))
			d |= uint64(sum) << (16 * i)
		}
		return d
	})
}
