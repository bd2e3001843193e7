package alu

import (
	"math"
	"math/bits"
	"sync"
)

// ScalarOp is what a scalar ALU instruction computes.
type ScalarOp struct {
	// Dst, A and B are the types of the result and of the two sources.
	Dst, A, B Type
	// ReadsSCC and WritesSCC say what Run does with the scalar condition code.
	ReadsSCC, WritesSCC bool
	// Run returns the result.
	Run func(scc *bool, a, b uint64) uint64
}

func scalarOp[D, A, B integer](reads, writes bool, f func(*bool, A, B) D) ScalarOp {
	return ScalarOp{typeOf[D](), typeOf[A](), typeOf[B](), reads, writes, func(scc *bool, a, b uint64) uint64 {
		return uint64(f(scc, A(a), B(b)))
	}}
}

func readsSCC[D, A, B integer](f func(*bool, A, B) D) ScalarOp   { return scalarOp(true, false, f) }
func updatesSCC[D, A, B integer](f func(*bool, A, B) D) ScalarOp { return scalarOp(true, true, f) }

func keepsSCC[D, A, B integer](f func(A, B) D) ScalarOp {
	return scalarOp(false, false, func(_ *bool, a A, b B) D { return f(a, b) })
}

func setsSCC[D, A, B integer](f func(A, B) (D, bool)) ScalarOp {
	return scalarOp(false, true, func(scc *bool, a A, b B) (d D) {
		d, *scc = f(a, b)
		return d
	})
}

// testsResult sets SCC if the result is not zero.
func testsResult[D, A, B integer](f func(A, B) D) ScalarOp {
	return scalarOp(false, true, func(scc *bool, a A, b B) D {
		d := f(a, b)
		*scc = d != 0
		return d
	})
}

func unary[D, A integer](f func(A) D) func(A, none) D { return func(a A, _ none) D { return f(a) } }

// LookupScalar returns the operation of a scalar instruction, by the name that its row gives.
func LookupScalar(name string) (ScalarOp, bool) {
	op, ok := scalarOps()[name]
	return op, ok
}

var scalarOps = sync.OnceValue(func() map[string]ScalarOp {
	ops := map[string]ScalarOp{
		"s_movk_i32":        keepsSCC(func(_ none, ops uint32) uint32 { return ops }),
		"s_cmovk_i32":       readsSCC(func(scc *bool, old, ops uint32) uint32 { return choose(*scc, ops, old) }),
		"s_sext_i32_i8":     keepsSCC(unary(func(a uint32) int32 { return int32(int8(a)) })),
		"s_sext_i32_i16":    keepsSCC(unary(func(a uint32) int32 { return int32(int16(a)) })),
		"s_ashr_i32":        testsResult(func(a int32, n uint32) int32 { return a >> (n & 31) }),
		"s_ashr_i64":        testsResult(func(a int64, n uint32) int64 { return a >> (n & 63) }),
		"s_bfe_u32":         testsResult(scalarExtract[uint32]),
		"s_bfe_i32":         testsResult(scalarExtract[int32]),
		"s_bfe_u64":         testsResult(scalarExtract[uint64]),
		"s_bfe_i64":         testsResult(scalarExtract[int64]),
		"s_flbit_i32":       keepsSCC(unary(leadingSigns[int32])),
		"s_flbit_i32_i64":   keepsSCC(unary(leadingSigns[int64])),
		"s_pack_ll_b32_b16": keepsSCC(pack16),
		"s_pack_lh_b32_b16": keepsSCC(func(a, b uint32) uint32 { return pack16(a, b>>16) }),
		"s_pack_hl_b32_b16": keepsSCC(func(a, b uint32) uint32 { return pack16(a>>16, b) }),
		"s_pack_hh_b32_b16": keepsSCC(func(a, b uint32) uint32 { return pack16(a>>16, b>>16) }),
		"s_bitreplicate_b64_b32": keepsSCC(unary(func(a uint32) (d uint64) {
			for i := range 32 {
				d |= 3 * uint64(a>>i&1) << (2 * i)
			}
			return d
		})),
	}
	addScalarArithmetic(ops)
	addScalarComparisons[int32](ops, "i32")
	addScalarComparisons[uint32](ops, "u32")
	addScalarComparisons[uint64](ops, "u64")
	addScalarBits[uint32](ops, "b32")
	addScalarBits[uint64](ops, "b64")
	addScalarLogic[uint32](ops, "b32")
	addScalarLogic[uint64](ops, "b64")
	return ops
})

func addScalarArithmetic(ops map[string]ScalarOp) {
	unsigned := func(x uint64) (uint32, bool) { return uint32(x), x > math.MaxUint32 }
	signed := func(x int64) (int32, bool) { return int32(x), x != int64(int32(x)) }
	ops["s_add_u32"] = setsSCC(func(a, b uint32) (uint32, bool) { return unsigned(uint64(a) + uint64(b)) })
	ops["s_sub_u32"] = setsSCC(func(a, b uint32) (uint32, bool) { return a - b, b > a })
	ops["s_add_i32"] = setsSCC(func(a, b int32) (int32, bool) { return signed(int64(a) + int64(b)) })
	ops["s_sub_i32"] = setsSCC(func(a, b int32) (int32, bool) { return signed(int64(a) - int64(b)) })
	ops["s_addc_u32"] = updatesSCC(func(scc *bool, a, b uint32) (d uint32) {
		d, *scc = unsigned(uint64(a) + uint64(b) + bit(*scc))
		return d
	})
	ops["s_subb_u32"] = updatesSCC(func(scc *bool, a, b uint32) (d uint32) {
		d, *scc = unsigned(uint64(a) - uint64(b) - bit(*scc))
		return d
	})
	for n, digit := range "1234" {
		ops["s_lshl"+string(digit)+"_add_u32"] = setsSCC(func(a, b uint32) (uint32, bool) {
			return unsigned(uint64(a)<<(n+1) + uint64(b))
		})
	}
	ops["s_add_u64"] = keepsSCC(func(a, b uint64) uint64 { return a + b })
	ops["s_sub_u64"] = keepsSCC(func(a, b uint64) uint64 { return a - b })
	ops["s_mul_u64"] = keepsSCC(func(a, b uint64) uint64 { return a * b })
	ops["s_mul_i32"] = keepsSCC(func(a, b uint32) uint32 { return a * b })
	ops["s_mul_hi_u32"] = keepsSCC(mulHigh[uint32])
	ops["s_mul_hi_i32"] = keepsSCC(mulHigh[int32])
	ops["s_abs_i32"] = testsResult(unary(func(a int32) int32 { return max(a, -a) }))
	ops["s_absdiff_i32"] = testsResult(func(a, b int32) int32 { return max(a-b, b-a) })
}

func addScalarComparisons[T integer](ops map[string]ScalarOp, suffix string) {
	ops["s_min_"+suffix] = setsSCC(func(a, b T) (T, bool) { return min(a, b), a < b })
	ops["s_max_"+suffix] = setsSCC(func(a, b T) (T, bool) { return max(a, b), a >= b })
	for name, accepted := range conditions {
		ops["s_cmp_"+name+"_"+suffix] = setsSCC(func(a, b T) (none, bool) {
			return 0, accepted&choose(a < b, less, choose(a == b, equal, greater)) != 0
		})
	}
}

func addScalarBits[T uint32 | uint64](ops map[string]ScalarOp, suffix string) {
	last := widthOf[T]() - 1
	for name, op := range map[string]ScalarOp{
		"s_mov_":       keepsSCC(unary(func(a T) T { return a })),
		"s_cmov_":      readsSCC(func(scc *bool, a, old T) T { return choose(*scc, a, old) }),
		"s_cselect_":   readsSCC(func(scc *bool, a, b T) T { return choose(*scc, a, b) }),
		"s_not_":       testsResult(unary(func(a T) T { return ^a })),
		"s_lshl_":      testsResult(func(a T, n uint32) T { return a << (n & last) }),
		"s_lshr_":      testsResult(func(a T, n uint32) T { return a >> (n & last) }),
		"s_bfm_":       keepsSCC(bitMask[T]),
		"s_brev_":      keepsSCC(unary(func(a T) T { return T(bits.Reverse64(uint64(a)) >> (63 - last)) })),
		"s_bcnt0_i32_": testsResult(unary(func(a T) uint32 { return uint32(bits.OnesCount64(uint64(^a))) })),
		"s_bcnt1_i32_": testsResult(unary(func(a T) uint32 { return uint32(bits.OnesCount64(uint64(a))) })),
		"s_ff0_i32_":   keepsSCC(unary(func(a T) int32 { return trailingZeros(^a) })),
		"s_ff1_i32_":   keepsSCC(unary(trailingZeros[T])),
		"s_flbit_i32_": keepsSCC(unary(leadingZeros[T])),
		"s_bitset0_":   keepsSCC(func(n uint32, old T) T { return old &^ (1 << (n & last)) }),
		"s_bitset1_":   keepsSCC(func(n uint32, old T) T { return old | 1<<(n&last) }),
		"s_bitcmp0_":   setsSCC(func(a T, n uint32) (none, bool) { return 0, a>>(n&last)&1 == 0 }),
		"s_bitcmp1_":   setsSCC(func(a T, n uint32) (none, bool) { return 0, a>>(n&last)&1 == 1 }),
		"s_wqm_": testsResult(unary(func(a T) (d T) {
			for quad := T(0xf); quad != 0; quad <<= 4 {
				d |= choose(a&quad != 0, quad, 0)
			}
			return d
		})),
		"s_quadmask_": testsResult(unary(func(a T) (d T) {
			for i := range widthOf[T]() {
				d |= a >> i & 1 << (i / 4)
			}
			return d
		})),
	} {
		ops[name+suffix] = op
	}
}

func addScalarLogic[T uint32 | uint64](ops map[string]ScalarOp, suffix string) {
	for name, f := range map[string]func(a, b T) T{
		"s_and":   func(a, b T) T { return a & b },
		"s_or":    func(a, b T) T { return a | b },
		"s_xor":   func(a, b T) T { return a ^ b },
		"s_nand":  func(a, b T) T { return ^(a & b) },
		"s_nor":   func(a, b T) T { return ^(a | b) },
		"s_xnor":  func(a, b T) T { return ^(a ^ b) },
		"s_andn1": func(a, b T) T { return b &^ a },
		"s_andn2": func(a, b T) T { return a &^ b },
		"s_orn1":  func(a, b T) T { return ^a | b },
		"s_orn2":  func(a, b T) T { return a | ^b },
	} {
		ops[name+"_"+suffix] = testsResult(f)
	}
}

func scalarExtract[T uint32 | int32 | uint64 | int64](a T, control uint32) T {
	return extractBits(a, control&(widthOf[T]()-1), field(control, 16, 7))
}
