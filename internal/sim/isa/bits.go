package isa

import (
	"iter"
	"math/bits"
)

func choose[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

// A mask has one bit for each lane.

// firstOf returns the lowest lane in a mask, or 0 if it is empty.
func firstOf(lanes uint64) int { return bits.TrailingZeros64(lanes) & (maxLanes - 1) }

// lanesOf yields the lanes that are set in mask.
func lanesOf(mask uint64) iter.Seq[int] {
	return func(yield func(int) bool) {
		for ; mask != 0; mask &= mask - 1 {
			if !yield(firstOf(mask)) {
				return
			}
		}
	}
}

// runsOf yields the first lane of each unbroken run in mask, and the lane after its last.
func runsOf(mask uint64) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for mask != 0 {
			carried := mask + mask&-mask // clears the lowest run, and sets the bit after it
			if !yield(firstOf(mask), bits.TrailingZeros64(carried)) {
				return
			}
			mask &= carried
		}
	}
}

// lowLanes returns a mask of the lowest n bits.
func lowLanes(n int) uint64 { return 1<<uint(n) - 1 }

func has(mask uint64, bit int) bool { return mask>>(bit&63)&1 != 0 }

func bit(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}

// field returns width bits of x, from bit low up.
func field(x uint32, low, width uint) uint32 { return x >> low & (1<<width - 1) }

func signExtend(x uint32, width uint) int32 { return int32(x<<(32-width)) >> (32 - width) }
