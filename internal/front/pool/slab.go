package pool

import (
	"math/bits"

	"github.com/gohal/gohal/hal"
)

// slab is one allocation of the driver, wholly covered by a chain of blocks.
type slab[T any] struct {
	arena   *arena[T]
	buffer  hal.Buffer
	address uint64
	size    int64
	first   *Block[T] // never replaced, since a merge keeps the lower record
	live    index[T]
	// protectedUntil is the arena's count of allocations at which protection ends.
	protectedUntil int64
}

func newSlab[T any](a *arena[T], buffer hal.Buffer, size int64) *slab[T] {
	s := &slab[T]{arena: a, buffer: buffer, address: buffer.Address(), size: size, live: newIndex[T](size >> a.granuleShift)}
	s.first = &Block[T]{slab: s, span: size}
	return s
}

// find returns the live block that holds the byte at offset, or nil.
func (s *slab[T]) find(offset int64) *Block[T] {
	if b := s.live.floor(offset >> s.arena.granuleShift); b != nil && offset < b.offset+b.size {
		return b
	}
	return nil
}

// index records the granule at which each live block of a slab starts. Unlike a
// search tree it has a fixed shape, so an update flips a few bits.
type index[T any] struct {
	// levels[0] has a bit for each granule, and each later level one for each
	// word of the level before that is not zero. The last is a single word.
	levels [][]uint64
	// blocks has a page for each word of levels[0], made on first use.
	blocks []*[64]*Block[T]
}

func newIndex[T any](granules int64) index[T] {
	var x index[T]
	for n := granules; n > 1 || x.levels == nil; {
		n = (n + 63) / 64
		x.levels = append(x.levels, make([]uint64, n))
	}
	x.blocks = make([]*[64]*Block[T], len(x.levels[0]))
	return x
}

func (x *index[T]) add(granule int64, b *Block[T]) {
	page := &x.blocks[granule>>6]
	if *page == nil {
		*page = new([64]*Block[T])
	}
	(*page)[granule&63] = b
	for _, level := range x.levels {
		level[granule>>6] |= bit(granule)
		granule >>= 6
	}
}

func (x *index[T]) remove(granule int64) {
	x.blocks[granule>>6][granule&63] = nil
	for _, level := range x.levels {
		word := &level[granule>>6]
		if *word &^= bit(granule); *word != 0 {
			return
		}
		granule >>= 6
	}
}

// floor returns the last block that starts at or before granule, or nil.
func (x *index[T]) floor(granule int64) *Block[T] {
	i := granule
	for height, level := range x.levels {
		if word := level[i>>6] &^ bitsAbove(i); word != 0 {
			i = i&^63 + highestBit(word)
			for ; height > 0; height-- {
				i = i<<6 + highestBit(x.levels[height-1][i])
			}
			return x.blocks[i>>6][i&63]
		}
		if i = i>>6 - 1; i < 0 {
			break
		}
	}
	return nil
}

func highestBit(word uint64) int64 { return int64(bits.Len64(word) - 1) }
