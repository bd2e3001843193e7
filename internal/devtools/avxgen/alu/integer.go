package main

import "github.com/mmcloughlin/avo/operand"

// count is the part of a source that a 32-bit shift uses.
func count(n vector) vector { return and(n, all(31)) }

func bitwise() {
	define("v_mov_b32", of1(func(a vector) vector { return a }))
	define("v_not_b32", of1(func(a vector) vector { return xor(a, all(ones)) }))
	define("v_and_b32", of2(func(a, b vector) vector { return and(a, b) }))
	define("v_or_b32", of2(func(a, b vector) vector { return or(a, b) }))
	define("v_xor_b32", of2(func(a, b vector) vector { return xor(a, b) }))
	define("v_or3_b32", of3(func(a, b, c vector) vector { return or(or(a, b), c) }))
	define("v_xor3_b32", of3(func(a, b, c vector) vector { return xor(xor(a, b), c) }))
	define("v_and_or_b32", of3(func(a, b, c vector) vector { return or(and(a, b), c) }))
	define("v_bfi_b32", of3(func(mask, a, b vector) vector { return or(and(a, mask), without(b, mask)) }))
	define("v_lshlrev_b32", of2(func(n, a vector) vector { return left(a, count(n)) }))
	define("v_lshrrev_b32", of2(func(n, a vector) vector { return right(a, count(n)) }))
	define("v_ashrrev_i32", of2(func(n, a vector) vector { return apply(ctx.VPSRAVD, a, count(n)) }))
	define("v_lshl_or_b32", of3(func(a, n, c vector) vector { return or(left(a, count(n)), c) }))
	define("v_bfe_u32", of3(func(a, offset, width vector) vector {
		return without(right(a, count(offset)), left(load(all(ones)), count(width)))
	}))
	define("v_bfe_i32", of3(func(a, offset, width vector) vector {
		unused := sub(load(all(32)), count(width))
		return apply(ctx.VPSRAVD, left(apply(ctx.VPSRAVD, a, count(offset)), unused), unused)
	}))
	define("v_perm_b32", of3(selectBytes))
	define("v_alignbit_b32", of3(func(high, low, n vector) vector {
		n = count(n)
		return or(right(low, n), left(high, sub(load(all(32)), n)))
	}))
	define("v_cndmask_b32", operation{sources: []int{1, 1}, words: 1, readsMask: true, compute: func(l *lanes) {
		l.dst = []vector{choose(l.mask, l.src[1][0], l.src[0][0])}
	}})
}

// selectBytes picks each byte from the eight of high and low, from the signs of their four halves, or from 0 and 255.
func selectBytes(high, low, selectors vector) vector {
	const everyByte = 0x01010101
	lanes := [8]uint32{0, 4 * everyByte, 8 * everyByte, 12 * everyByte, 0, 4 * everyByte, 8 * everyByte, 12 * everyByte}
	selectors = apply(ctx.VPMINUB, selectors, all(13*everyByte))
	places := or(and(selectors, all(3*everyByte)), data(lanes))
	pick := func(from vector) vector { return apply(ctx.VPSHUFB, from, places) }
	signs := func(a vector) vector { // in the two low bytes
		a = apply(ctx.VPSRAW, a, operand.U8(15))
		return and(rightBy(a, 8), all(0xffff))
	}
	byBit := func(bit uint8, set, unset vector) vector {
		return apply(ctx.VPBLENDVB, unset, set, leftBy(selectors, 7-bit))
	}
	fixed, ofSigns := pick(load(all(0xff00))), pick(or(signs(low), leftBy(signs(high), 16)))
	return byBit(3, byBit(2, fixed, ofSigns), byBit(2, pick(high), pick(low)))
}

func integers() {
	unsigned24 := func(a, b vector) vector { return mul(and(a, all(1<<24-1)), and(b, all(1<<24-1))) }
	signed24 := func(a, b vector) vector { return mul(signedRightBy(leftBy(a, 8), 8), signedRightBy(leftBy(b, 8), 8)) }
	define("v_add_u32", single(ctx.VPADDD))
	define("v_sub_u32", single(ctx.VPSUBD))
	define("v_subrev_u32", single(ctx.VPSUBD).reversed())
	define("v_min_u32", single(ctx.VPMINUD))
	define("v_max_u32", single(ctx.VPMAXUD))
	define("v_min_i32", single(ctx.VPMINSD))
	define("v_max_i32", single(ctx.VPMAXSD))
	define("v_mul_lo_u32", single(ctx.VPMULLD))
	define("v_mul_hi_u32", of2(func(a, b vector) vector { return product(ctx.VPMULUDQ, a, b)[1] }))
	define("v_mul_hi_i32", of2(func(a, b vector) vector { return product(ctx.VPMULDQ, a, b)[1] }))
	define("v_mul_u32_u24", of2(unsigned24))
	define("v_mul_i32_i24", of2(signed24))
	define("v_mad_u32_u24", of3(func(a, b, c vector) vector { return add(unsigned24(a, b), c) }))
	define("v_mad_i32_i24", of3(func(a, b, c vector) vector { return add(signed24(a, b), c) }))
	define("v_add3_u32", of3(func(a, b, c vector) vector { return add(add(a, b), c) }))
	define("v_lshl_add_u32", of3(func(a, n, c vector) vector { return add(left(a, count(n)), c) }))
	define("v_add_lshl_u32", of3(func(a, b, n vector) vector { return left(add(a, b), count(n)) }))

	carrying := func(readsMask bool, f func(a, b, carry vector) (vector, vector)) operation {
		return operation{sources: []int{1, 1}, words: 1, readsMask: readsMask, writesMask: true, compute: func(l *lanes) {
			l.dst = make([]vector, 1)
			l.dst[0], l.mask = f(l.src[0][0], l.src[1][0], l.mask)
		}}
	}
	define("v_add_co_u32", carrying(false, addWithCarry))
	define("v_addc_co_u32", carrying(true, addWithCarry))
	define("v_sub_co_u32", carrying(false, subtractWithBorrow))
	define("v_subb_co_u32", carrying(true, subtractWithBorrow))
}

// addWithCarry takes and returns a carry in each lane's sign. The one that it takes may be nil.
func addWithCarry(a, b, in vector) (sum, out vector) {
	sum = add(a, b)
	if in != nil {
		sum = add(sum, rightBy(in, 31))
	}
	return sum, or(and(a, b), without(or(a, b), sum))
}

func subtractWithBorrow(a, b, in vector) (difference, out vector) {
	difference = sub(a, b)
	if in != nil {
		difference = sub(difference, rightBy(in, 31))
	}
	return difference, or(without(b, a), without(difference, xor(a, b)))
}

// product returns the low and the high words of a×b. The host multiplies only every other lane.
func product(multiply func(...operand.Op), a, b vector) []vector {
	const oddLanes = operand.U8(0xaa)
	down := func(x vector) vector { return apply(ctx.VPSRLQ, x, operand.U8(32)) }
	even, odd := apply(multiply, a, b), apply(multiply, down(a), down(b))
	return []vector{
		apply(ctx.VPBLENDD, even, apply(ctx.VPSLLQ, odd, operand.U8(32)), oddLanes),
		apply(ctx.VPBLENDD, down(even), odd, oddLanes),
	}
}

// A 64-bit value is a list of its low and its high word.

func add64(a, b []vector) (sum []vector, carry vector) {
	low, carry := addWithCarry(a[0], b[0], nil)
	high, carry := addWithCarry(a[1], b[1], carry)
	return []vector{low, high}, carry
}

// funnel shifts by n, which is below 64. Its bits move out of the word from, and into the word to.
func funnel(shift, back func(vector, operand.Op) vector, from, to, n vector) (newFrom, newTo vector) {
	crossed := or(back(from, sub(load(all(32)), n)), shift(from, sub(n, all(32))))
	return shift(from, n), or(shift(to, n), crossed)
}

func wideIntegers() {
	shiftLeft := func(a []vector, n vector) []vector {
		low, high := funnel(left, right, a[0], a[1], n)
		return []vector{low, high}
	}
	define("v_mov_b64", operation{sources: []int{2}, words: 2, compute: func(l *lanes) { l.dst = l.src[0] }})
	define("v_lshlrev_b64", operation{sources: []int{1, 2}, words: 2, compute: func(l *lanes) {
		l.dst = shiftLeft(l.src[1], and(l.src[0][0], all(63)))
	}})
	define("v_lshrrev_b64", operation{sources: []int{1, 2}, words: 2, compute: func(l *lanes) {
		high, low := funnel(right, left, l.src[1][1], l.src[1][0], and(l.src[0][0], all(63)))
		l.dst = []vector{low, high}
	}})
	define("v_lshl_add_u64", operation{sources: []int{2, 1, 2}, words: 2, compute: func(l *lanes) {
		l.dst, _ = add64(shiftLeft(l.src[0], and(l.src[1][0], all(7))), l.src[2])
	}})
	define("v_mad_u64_u32", operation{sources: []int{1, 1, 2}, words: 2, writesMask: true, compute: func(l *lanes) {
		l.dst, l.mask = add64(product(ctx.VPMULUDQ, l.src[0][0], l.src[1][0]), l.src[2])
	}})
	define("v_mad_i64_i32", operation{sources: []int{1, 1, 2}, words: 2, writesMask: true, compute: func(l *lanes) {
		p := product(ctx.VPMULDQ, l.src[0][0], l.src[1][0])
		sum, carry := add64(p, l.src[2])
		l.dst, l.mask = sum, xor(xor(p[1], l.src[2][1]), carry) // bit 64 of the signed sum
	}})
}
