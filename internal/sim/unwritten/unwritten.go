// Package unwritten knows which bytes of memory nobody has written yet, with a bit for each.
package unwritten

import (
	"iter"
	"slices"

	"github.com/gohal/gohal/internal/sim/access"
)

// words yields, for the bits from start to end, the index of each word and its share of them.
func words(start, end uint64) iter.Seq2[uint64, uint64] {
	return func(yield func(index, mask uint64) bool) {
		for start < end {
			count := min(end-start, 64-start%64)
			if !yield(start/64, (1<<count-1)<<(start%64)) {
				return
			}
			start += count
		}
	}
}

// Local is memory that one goroutine uses, such as a workgroup's LDS. Offsets must lie within it.
type Local struct{ written []uint64 }

// Reset makes it size bytes, none of them written.
func (l *Local) Reset(size uint64) {
	count := int((size + 63) / 64)
	l.written = slices.Grow(l.written[:0], count)[:count]
	clear(l.written)
}

// Write marks the bytes from start to end as written.
func (l *Local) Write(start, end uint64) {
	for i, mask := range words(start, end) {
		l.written[i] |= mask
	}
}

// Unwrite takes that back for one byte.
func (l *Local) Unwrite(offset uint64) { l.written[offset/64] &^= 1 << (offset % 64) }

// AnyOf reports whether any of the bytes of an access is unwritten.
func (l *Local) AnyOf(lanes *access.Lanes) bool {
	if !l.Any(lanes.Bounds()) {
		return false
	}
	for start, end := range lanes.Ranges() {
		if l.Any(start, end) {
			return true
		}
	}
	return false
}

// Any reports whether any of the bytes from start to end is unwritten.
func (l *Local) Any(start, end uint64) bool {
	for i, mask := range words(start, end) {
		if mask&^l.written[i] != 0 {
			return true
		}
	}
	return false
}
