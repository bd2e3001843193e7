package alu

import "math"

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
		"v_sat_pk_u8_i16":  each1(func(a int32) uint16 { return packBytes(int32(int16(a)), a>>16, 0, math.MaxUint8) }),
		"v_ashr_pk_i8_i32": each3(func(a, b, n int32) uint16 { return packBytes(a>>(n&31), b>>(n&31), math.MinInt8, math.MaxInt8) }),
		"v_ashr_pk_u8_i32": each3(func(a, b, n int32) uint16 { return packBytes(a>>(n&31), b>>(n&31), 0, math.MaxUint8) }),
	}
	addAbsoluteDifferences(ops, false)
	return ops
}

// packBytes clamps two integers to a range, and makes a byte of each.
func packBytes(a, b, low, high int32) uint16 {
	return uint16(uint8(min(max(a, low), high))) | uint16(min(max(b, low), high))<<8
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

func narrow32(x int64, saturate bool) uint32 { return choose(saturate, saturateU32(x), uint32(x)) }

func addAbsoluteDifferences(ops table, saturate bool) {
	sad := func(width, shift uint, skipZeros bool) Op {
		return each3(func(a, b, c uint32) uint32 {
			return narrow32(sumDifferences(a, b, width, skipZeros)<<shift+int64(c), saturate)
		})
	}
	ops["v_sad_u8"], ops["v_sad_hi_u8"], ops["v_msad_u8"] = sad(8, 0, false), sad(8, 16, false), sad(8, 0, true)
	ops["v_sad_u16"], ops["v_sad_u32"] = sad(16, 0, false), sad(32, 0, false)
	ops["v_qsad_pk_u16_u8"], ops["v_mqsad_pk_u16_u8"] = slidingDifferences(false, saturate), slidingDifferences(true, saturate)
}

func slidingDifferences(skipZeros, saturate bool) Op {
	return each3(func(a uint64, b uint32, c uint64) (d uint64) {
		for i := range 4 {
			sum := sumDifferences(uint32(a>>(8*i)), b, 8, skipZeros) + int64(uint16(c>>(16*i)))
			d |= uint64(choose(saturate, saturateU16(sum), uint16(sum))) << (16 * i)
		}
		return d
	})
}

// MaskedDifferences returns one of v_mqsad_u32_u8's four sums: v_msad_u8 on the
// bytes of a 64-bit source that start at firstByte.
func MaskedDifferences(firstByte int, saturate bool) Op {
	return each3(func(a uint64, b, c uint32) uint32 {
		return narrow32(sumDifferences(uint32(a>>(8*firstByte)), b, 8, true)+int64(c), saturate)
	})
}
