package pool

import (
	"math"
	"math/bits"
)

const (
	// Each doubling of size is divided among 1<<binShift bins.
	binShift = 5
	binCount = 64 << binShift
	// maxProbes bounds the search within a bin.
	maxProbes = 8
)

// bins sorts free blocks by size in constant time, as the TLSF allocator does.
type bins[T any] struct {
	// filled has a bit for each bin with a block, and summary one for each
	// word of filled that is not zero.
	summary uint64
	filled  [binCount / 64]uint64
	heads   [binCount]*Block[T]
}

// binOf reads span as a float whose mantissa has binShift bits.
func binOf(span int64) int {
	exponent := bits.Len64(uint64(span)) - 1 - binShift
	return exponent<<binShift + int(span>>(exponent&63))
}

func (f *bins[T]) add(b *Block[T]) {
	bin := binOf(b.span)
	b.bin, b.prev, b.next = bin, nil, f.heads[bin]
	if b.next != nil {
		b.next.prev = b
	}
	f.heads[bin] = b
	f.filled[bin>>6] |= bit(bin)
	f.summary |= bit(bin >> 6)
}

func (f *bins[T]) remove(b *Block[T]) {
	if b.next != nil {
		b.next.prev = b.prev
	}
	if b.prev != nil {
		b.prev.next = b.next
	} else if f.heads[b.bin] = b.next; b.next == nil {
		word := b.bin >> 6
		if f.filled[word] &^= bit(b.bin); f.filled[word] == 0 {
			f.summary &^= bit(word)
		}
	}
	b.prev, b.next = nil, nil
}

func (f *bins[T]) resize(b *Block[T], span int64) {
	b.span = span
	if binOf(span) != b.bin {
		f.remove(b)
		f.add(b)
	}
}

// find returns a block of little more than span bytes, or nil if there is none
// so large.
func (f *bins[T]) find(span int64) *Block[T] {
	bin := binOf(span)
	looser := f.firstAbove(bin)
	probes := maxProbes
	if looser == nil {
		probes = math.MaxInt // the alternative is a call to the driver
	}
	if b := tightest(f.heads[bin], span, probes); b != nil {
		return b
	}
	return tightest(looser, span, maxProbes)
}

// tightest returns the best fit among the first blocks of a bin. This prefers the rest
// of a partly used slab to an idle slab of the same size, which then stays whole for
// the next block that needs all of it.
func tightest[T any](b *Block[T], span int64, probes int) (best *Block[T]) {
	for ; b != nil && probes > 0; b, probes = b.next, probes-1 {
		if b.span == span {
			return b
		}
		if b.span > span && (best == nil || b.span < best.span) {
			best = b
		}
	}
	return best
}

func (f *bins[T]) firstAbove(bin int) *Block[T] {
	word := bin >> 6
	filled := f.filled[word] & bitsAbove(bin)
	if filled == 0 {
		words := f.summary & bitsAbove(word)
		if words == 0 {
			return nil
		}
		word = bits.TrailingZeros64(words)
		filled = f.filled[word]
	}
	return f.heads[word<<6+bits.TrailingZeros64(filled)]
}

// bit returns the mask of element i in its word of a bitmap.
func bit[I int | int64](i I) uint64 { return 1 << (i & 63) }

// bitsAbove returns the mask of the later elements in the same word.
func bitsAbove[I int | int64](i I) uint64 { return ^uint64(1) << (i & 63) }
