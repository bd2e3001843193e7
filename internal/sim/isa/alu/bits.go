package alu

import "math/bits"

type word interface {
	uint32 | int32 | uint64 | int64
}

func widthOf[T word]() uint32 {
	if one := T(1) << 16; one<<16 == 0 {
		return 32
	}
	return 64
}

func choose[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

func bit(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}

// field returns width bits of x, from bit low up.
func field(x uint32, low, width uint) uint32 { return x >> low & (1<<width - 1) }

func signExtend(x uint32, width uint) int32 { return int32(x<<(32-width)) >> (32 - width) }

func mulHigh[T uint32 | int32](a, b T) T { return T(int64(a) * int64(b) >> 32) }

// extractBits returns a bit field, sign-extended if T is signed.
func extractBits[T word](a T, offset, width uint32) T {
	if width == 0 {
		return 0
	}
	unused := widthOf[T]() - min(width, widthOf[T]())
	return a >> offset << unused >> unused
}

func bitMask[T uint32 | uint64](width, offset uint32) T {
	last := widthOf[T]() - 1
	return (T(1)<<(width&last) - 1) << (offset & last)
}

// These counts are -1 if all the bits are of the kind that is counted.

func trailingZeros[T word](a T) int32 {
	return choose(a == 0, -1, int32(bits.TrailingZeros64(uint64(a))))
}

func leadingZeros[T word](a T) int32 {
	return choose(a == 0, -1, int32(widthOf[T]())-int32(bits.Len64(uint64(a))))
}

func leadingSigns[T int32 | int64](a T) int32 { return leadingZeros(max(a, ^a)) }

func clampTo[T uint16 | int16 | uint32 | int32](x, low, high int64) T {
	return T(min(max(x, low), high))
}
