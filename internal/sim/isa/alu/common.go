package alu

import "math/bits"

// This file has the integer instructions that kernels execute most, so each has its own loop.

const low24 = 1<<24 - 1

func commonBitOps() table {
	return table{
		"v_mov_b32":     loop1(func(d, a []uint32) { copy(d, a) }),
		"v_mov_b64":     loop1(func(d, a []uint64) { copy(d, a) }),
		"v_cndmask_b32": masked(selectByMask[uint32]).readingMask(),
		"v_cndmask_b16": masked(selectByMask[uint16]).readingMask(),
		"v_and_b32": loop2(func(d, a, b []uint32) {
			for i := range d {
				d[i] = a[i] & b[i]
			}
		}),
		"v_or_b32": loop2(func(d, a, b []uint32) {
			for i := range d {
				d[i] = a[i] | b[i]
			}
		}),
		"v_xor_b32": loop2(func(d, a, b []uint32) {
			for i := range d {
				d[i] = a[i] ^ b[i]
			}
		}),
		"v_lshlrev_b32": loop2(func(d, a, b []uint32) {
			for i := range d {
				d[i] = b[i] << (a[i] & 31)
			}
		}),
		"v_lshrrev_b32": loop2(func(d, a, b []uint32) {
			for i := range d {
				d[i] = b[i] >> (a[i] & 31)
			}
		}),
		"v_ashrrev_i32": loop2(func(d, a, b []int32) {
			for i := range d {
				d[i] = b[i] >> (a[i] & 31)
			}
		}),
		"v_lshlrev_b64": loop2(func(d []uint64, a []uint32, b []uint64) {
			for i := range d {
				d[i] = b[i] << (a[i] & 63)
			}
		}),
		"v_lshl_or_b32": loop3(func(d, a, b, c []uint32) {
			for i := range d {
				d[i] = a[i]<<(b[i]&31) | c[i]
			}
		}),
		"v_and_or_b32": loop3(func(d, a, b, c []uint32) {
			for i := range d {
				d[i] = a[i]&b[i] | c[i]
			}
		}),
		"v_bfe_u32": loop3(func(d, a, b, c []uint32) {
			for i := range d {
				d[i] = a[i] >> (b[i] & 31) & (1<<(c[i]&31) - 1)
			}
		}),
		"v_alignbit_b32": loop3(func(d, a, b, c []uint32) {
			for i := range d {
				d[i] = uint32((uint64(a[i])<<32 | uint64(b[i])) >> (c[i] & 31))
			}
		}),
	}
}

func selectByMask[T uint16 | uint32](d, a, b []T, _ []none, mask uint64) uint64 {
	for i := range d {
		d[i] = a[i] ^ (a[i]^b[i])&-T(mask&1)
		mask >>= 1
	}
	return 0
}

func commonArithmeticOps() table {
	return table{
		"v_sub_u32":    loop2(subtract[uint32]),
		"v_subrev_u32": loop2(subtract[uint32]).reversed(),
		"v_add_u32":    loop2(add[uint32]),
		"v_add3_u32": loop3(func(d, a, b, c []uint32) {
			for i := range d {
				d[i] = a[i] + b[i] + c[i]
			}
		}),
		"v_mul_lo_u32": loop2(multiply[uint32]),
		"v_mul_hi_u32": loop2(func(d, a, b []uint32) {
			for i := range d {
				d[i] = uint32(uint64(a[i]) * uint64(b[i]) >> 32)
			}
		}),
		"v_mul_u32_u24": loop2(func(d, a, b []uint32) {
			for i := range d {
				d[i] = a[i] & low24 * (b[i] & low24)
			}
		}),
		"v_mad_u32_u24": loop3(func(d, a, b, c []uint32) {
			for i := range d {
				d[i] = a[i]&low24*(b[i]&low24) + c[i]
			}
		}),
		"v_lshl_add_u32": loop3(func(d, a, b, c []uint32) {
			for i := range d {
				d[i] = a[i]<<(b[i]&31) + c[i]
			}
		}),
		"v_add_lshl_u32": loop3(func(d, a, b, c []uint32) {
			for i := range d {
				d[i] = (a[i] + b[i]) << (c[i] & 31)
			}
		}),
		"v_lshl_add_u64": loop3(func(d, a []uint64, b []uint32, c []uint64) {
			for i := range d {
				d[i] = a[i]<<(b[i]&7) + c[i]
			}
		}),
	}
}

func add[T number](d, a, b []T) {
	for i := range d {
		d[i] = a[i] + b[i]
	}
}

func subtract[T number](d, a, b []T) {
	for i := range d {
		d[i] = a[i] - b[i]
	}
}

func multiply[T number](d, a, b []T) {
	for i := range d {
		d[i] = a[i] * b[i]
	}
}

func convert[D, A number](d []D, a []A) {
	for i := range d {
		d[i] = D(a[i])
	}
}

func carryOps() table {
	withoutCarryIn := func(op Op) Op {
		run := op.Run
		op.Run = func(x *Frame) {
			x.Mask = 0
			run(x)
		}
		return op
	}
	add, subtract := masked(addWithCarry), masked(subtractWithBorrow)
	return table{
		"v_add_co_u32":     withoutCarryIn(add),
		"v_sub_co_u32":     withoutCarryIn(subtract),
		"v_subrev_co_u32":  withoutCarryIn(subtract).reversed(),
		"v_addc_co_u32":    add.readingMask(),
		"v_subb_co_u32":    subtract.readingMask(),
		"v_subbrev_co_u32": subtract.readingMask().reversed(),
		"v_mad_u64_u32": masked(func(d []uint64, a, b []uint32, c []uint64, _ uint64) (carries uint64) {
			for i := range d {
				sum, carry := bits.Add64(uint64(a[i])*uint64(b[i]), c[i], 0)
				d[i], carries = sum, carries|carry<<(i&63)
			}
			return carries
		}),
		// The mask is bit 64 of the signed sum.
		"v_mad_i64_i32": masked(func(d []int64, a, b []int32, c []int64, _ uint64) (signs uint64) {
			for i := range d {
				product := int64(a[i]) * int64(b[i])
				sum, carry := bits.Add64(uint64(product), uint64(c[i]), 0)
				d[i], signs = int64(sum), signs|(uint64(product^c[i])>>63^carry)<<(i&63)
			}
			return signs
		}),
	}
}

func addWithCarry(d, a, b []uint32, _ []none, in uint64) (out uint64) {
	for i := range d {
		sum := uint64(a[i]) + uint64(b[i]) + in&1
		d[i], in, out = uint32(sum), in>>1, out|sum>>32<<(i&63)
	}
	return out
}

func subtractWithBorrow(d, a, b []uint32, _ []none, in uint64) (out uint64) {
	for i := range d {
		difference := uint64(a[i]) - uint64(b[i]) - in&1
		d[i], in, out = uint32(difference), in>>1, out|difference>>63<<(i&63)
	}
	return out
}
