package pool

import (
	"math/bits"
	"slices"
	"sync/atomic"
)

// maxFreeRecords bounds the records that an arena keeps for reuse.
const maxFreeRecords = 1024

// arena is a set of slabs that are cut at multiples of one granule. No two free
// blocks are adjacent. The pool's lock guards it.
type arena[T any] struct {
	granuleShift   uint8
	used, reserved int64
	// peakUsed is the most that used has been.
	peakUsed, allocations int64
	slabs                 []*slab[T]
	freeRecords           []*Block[T]
	// lastFreed is not yet merged with its free neighbours, because the next request
	// is often for the same size.
	lastFreed *Block[T]
	free      bins[T]
}

func newArena[T any](granule uint) arena[T] {
	return arena[T]{granuleShift: uint8(bits.TrailingZeros(granule))}
}

func (a *arena[T]) round(size int64) int64 {
	mask := int64(1)<<a.granuleShift - 1
	return (size + mask) &^ mask
}

func (a *arena[T]) add(s *slab[T]) {
	a.slabs = append(a.slabs, s)
	a.reserved += s.size
	a.free.add(s.first)
}

// removeIdle takes out and returns the slabs that hold no live block, and have
// at most largest bytes.
func (a *arena[T]) removeIdle(largest int64) (idle []*slab[T]) {
	a.mergeLastFreed()
	a.slabs = slices.DeleteFunc(a.slabs, func(s *slab[T]) bool {
		if !s.first.isFree() || s.first.above != nil || s.size > largest {
			return false
		}
		a.free.remove(s.first)
		a.reserved -= s.size
		idle = append(idle, s)
		return true
	})
	return idle
}

// take returns a live block, or nil if the arena should grow.
func (a *arena[T]) take(size int64, owner *T) *Block[T] {
	if b := a.lastFreed; b != nil && b.size == size {
		a.lastFreed = nil
		return a.use(b, owner)
	}
	a.mergeLastFreed()
	return a.takeFrom(a.fit(size), size, owner)
}

// takeAny is take without protection of slabs, for when the arena cannot grow.
func (a *arena[T]) takeAny(size int64, owner *T) *Block[T] {
	a.mergeLastFreed()
	return a.takeFrom(a.free.find(a.round(size)), size, owner)
}

func (a *arena[T]) takeFrom(free *Block[T], size int64, owner *T) *Block[T] {
	if free == nil {
		return nil
	}
	return a.use(a.carve(free, size), owner)
}

func (a *arena[T]) use(b *Block[T], owner *T) *Block[T] {
	a.used += b.size
	a.noteUse(b)
	b.owner.Store(owner)
	return b
}

// carve makes a block out of all or part of a free one.
func (a *arena[T]) carve(free *Block[T], size int64) *Block[T] {
	b := free
	if span := a.round(size); span < free.span {
		b = a.split(free, span)
	} else {
		a.free.remove(free)
	}
	b.size = size
	b.slab.live.add(b.offset>>a.granuleShift, b)
	return b
}

// split cuts a block from the top of a free one. The free one then keeps its record,
// and usually stays in its bin.
func (a *arena[T]) split(free *Block[T], span int64) *Block[T] {
	a.free.resize(free, free.span-span)
	b := a.newRecord()
	b.slab, b.offset, b.span = free.slab, free.offset+free.span, span
	b.below, b.above = free, free.above
	if b.above != nil {
		b.above.below = b
	}
	free.above = b
	return b
}

func (a *arena[T]) release(b *Block[T]) {
	a.used -= b.size
	b.owner = atomic.Pointer[T]{} // nobody else has the block, and a plain write is cheaper
	a.mergeLastFreed()
	a.lastFreed = b
}

func (a *arena[T]) mergeLastFreed() {
	if a.lastFreed != nil {
		a.merge(a.lastFreed)
		a.lastFreed = nil
	}
}

// merge turns a block into free space, joined with any on either side.
func (a *arena[T]) merge(b *Block[T]) {
	b.slab.live.remove(b.offset >> a.granuleShift)
	b.size = 0
	if above := b.above; above.isFree() {
		a.free.remove(above)
		b.span += above.span
		a.dropRecord(above)
	}
	if below := b.below; below.isFree() {
		a.free.resize(below, below.span+b.span)
		a.dropRecord(b)
	} else {
		a.free.add(b)
	}
}

func (a *arena[T]) newRecord() *Block[T] {
	last := len(a.freeRecords) - 1
	if last < 0 {
		return new(Block[T])
	}
	b := a.freeRecords[last]
	a.freeRecords[last] = nil
	a.freeRecords = a.freeRecords[:last]
	return b
}

// dropRecord unlinks a block that was merged into the one below.
func (a *arena[T]) dropRecord(b *Block[T]) {
	b.below.above = b.above
	if b.above != nil {
		b.above.below = b.below
	}
	if len(a.freeRecords) < maxFreeRecords {
		*b = Block[T]{}
		a.freeRecords = append(a.freeRecords, b)
	}
}
