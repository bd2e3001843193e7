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
		"v_prng_b32":         each1(nextRandom),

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

// BitOp3 returns the bitwise function of three sources that has the given truth table.
// The first source gives the highest bit of an index into it.
func BitOp3[T uint16 | uint32](truthTable uint8) Op {
	var rows [8]T
	for i := range rows {
		rows[i] = -T(truthTable >> i & 1)
	}
	pick := func(selector, ifClear, ifSet T) T { return ifClear ^ (ifClear^ifSet)&selector }
	return loop3(func(d, a, b, c []T) {
		for i := range d {
			d[i] = pick(a[i],
				pick(b[i], pick(c[i], rows[0], rows[1]), pick(c[i], rows[2], rows[3])),
				pick(b[i], pick(c[i], rows[4], rows[5]), pick(c[i], rows[6], rows[7])))
		}
	})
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
	return ops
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
	ops["v_mad_u64_u32"] = saturateOnCarry[uint64](carryOps()["v_mad_u64_u32"], math.MaxUint64)
	ops["v_mad_i64_i32"] = saturateSigned64(carryOps()["v_mad_i64_i32"])
	addAbsoluteDifferences(ops, true)
	return ops
}

func addSaturating[T integer](ops table, suffix string, saturate func(int64) T) {
	ops["v_add_"+suffix] = each2(func(a, b T) T { return saturate(int64(a) + int64(b)) })
	ops["v_sub_"+suffix] = each2(func(a, b T) T { return saturate(int64(a) - int64(b)) })
}

func saturatingMad[A, D integer](saturate func(int64) D) Op {
	return each3(func(a, b A, c D) D { return saturate(int64(a)*int64(b) + int64(c)) })
}

func saturateOnCarry[T uint32 | uint64](op Op, limit T) Op {
	run := op.Run
	op.Run = func(x *Frame) {
		run(x)
		d := View[T](x.Dst, x.Lanes)
		for i := range d {
			d[i] = choose(x.Mask>>i&1 != 0, limit, d[i])
		}
	}
	return op
}

// saturateSigned64 saturates an operation whose mask holds the signs of its exact results.
func saturateSigned64(op Op) Op {
	run := op.Run
	op.Run = func(x *Frame) {
		run(x)
		d := View[int64](x.Dst, x.Lanes)
		for i := range d {
			if negative := x.Mask>>i&1 != 0; negative != (d[i] < 0) {
				d[i] = choose[int64](negative, math.MinInt64, math.MaxInt64)
			}
		}
	}
	return op
}
