package hsa

import (
	"math/bits"
	"slices"
)

// SpreadMask returns a compute-unit mask that leaves none of a GPU's XCDs without a unit.
//
// Linux deals a mask's bits out to the XCDs in turn, so unit i is on XCD i mod xcds. Every XCD is
// sent its share of each dispatch, and nothing says what one with no unit does then. So such an
// XCD gets its unit from the run of xcds units that holds the mask's first.
func SpreadMask(mask []uint32, xcds int) []uint32 {
	word := slices.IndexFunc(mask, func(w uint32) bool { return w != 0 })
	if word < 0 {
		return mask
	}
	used := make([]bool, xcds)
	for unit := range 32 * len(mask) {
		used[unit%xcds] = used[unit%xcds] || mask[unit/32]>>(unit%32)&1 != 0
	}
	first := 32*word + bits.TrailingZeros32(mask[word])
	run := first - first%xcds
	spread := make([]uint32, max(len(mask), (run+xcds+31)/32))
	copy(spread, mask)
	for xcd, used := range used {
		if unit := run + xcd; !used {
			spread[unit/32] |= 1 << (unit % 32)
		}
	}
	return spread
}
