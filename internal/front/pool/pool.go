// Package pool carves buffers out of slabs of one kind of memory on one GPU,
// and keeps freed memory for reuse.
//
// Its records live on the Go heap, since the host cannot write to the memory
// itself. Small and large blocks have separate slabs, so that a few long-lived
// bytes do not hold on to a large one.
package pool

import (
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/addrmap"
)

const (
	// Sizes up to maxSmall are rounded to smallGranule, and others to largeGranule.
	maxSmall     = 512 << 10
	smallGranule = hal.Alignment
	largeGranule = 4 << 10
	// maxBlock is beyond any memory, and keeps sums of sizes from overflowing.
	maxBlock = 1 << 56
)

// Stats counts a pool's memory exactly. Sizes are in bytes.
type Stats struct {
	// Reserved is the size of all slabs, and PeakReserved the most it has been.
	Reserved, PeakReserved int64
	// Used is the size of all live blocks.
	Used  int64
	Slabs int
}

// Pool is a caching sub-allocator whose blocks have owners of type T. It is
// safe for concurrent use, and holds no lock while it calls the driver.
type Pool[T any] struct {
	grow func(size int64) (hal.Buffer, error)

	mu           sync.Mutex
	small, large arena[T]
	slabs        addrmap.Map[*slab[T]]
	peakReserved int64
}

// New returns an empty pool that gets its slabs from grow.
func New[T any](grow func(size int64) (hal.Buffer, error)) *Pool[T] {
	return &Pool[T]{grow: grow, small: newArena[T](smallGranule), large: newArena[T](largeGranule)}
}

// Allocate returns a block of at least size bytes, aligned to [hal.Alignment].
// It reports [hal.ErrOutOfMemory] only when no slab has room and, with every
// idle slab given back, the driver refuses the block's own size.
func (p *Pool[T]) Allocate(size int64, owner *T) (*Block[T], error) {
	switch {
	case size < 1:
		return nil, fmt.Errorf("%w: a block of %d bytes", hal.ErrInvalidArgument, size)
	case size > maxBlock:
		return nil, fmt.Errorf("%w: no device has %d bytes", hal.ErrOutOfMemory, size)
	}
	home := &p.small
	if size > maxSmall {
		home = &p.large
	}
	size = home.round(size)

	p.mu.Lock()
	b := home.take(size, owner)
	p.mu.Unlock()
	if b != nil {
		return b, nil
	}
	return p.growAndAllocate(home, size, owner)
}

// Free makes a block's memory available again, without calling the driver. The
// block must not be used afterwards.
func (p *Pool[T]) Free(b *Block[T]) {
	p.mu.Lock()
	b.slab.arena.release(b)
	p.mu.Unlock()
}

// Find returns the owner of the live block that holds addr, or nil.
func (p *Pool[T]) Find(addr uint64) *T {
	p.mu.Lock()
	defer p.mu.Unlock()
	s, ok := p.slabs.Find(addr)
	if !ok {
		return nil
	}
	b := s.find(int64(addr - s.address))
	if b == nil {
		return nil
	}
	return b.owner.Load()
}

// Neighbours yields the owners of the last owned block that starts at or below
// addr and of the first that starts above it. It visits every block, and holds
// no lock while it yields.
func (p *Pool[T]) Neighbours(addr uint64) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		var owners addrmap.Map[*T]
		p.mu.Lock()
		for _, s := range slices.Concat(p.small.slabs, p.large.slabs) {
			for b := s.first; b != nil; b = b.above {
				if owner := b.owner.Load(); owner != nil {
					owners.Insert(b.Address(), b.size, owner)
				}
			}
		}
		p.mu.Unlock()
		owners.Neighbours(addr)(yield)
	}
}

// Trim gives back the slabs that hold no live block.
func (p *Pool[T]) Trim() error {
	p.mu.Lock()
	idle := append(p.removeIdle(&p.small, maxBlock), p.removeIdle(&p.large, maxBlock)...)
	p.mu.Unlock()
	return giveBack(idle)
}

// Stats returns the present counts.
func (p *Pool[T]) Stats() Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	return Stats{
		Reserved:     p.small.reserved + p.large.reserved,
		PeakReserved: p.peakReserved,
		Used:         p.small.used + p.large.used,
		Slabs:        p.slabs.Len(),
	}
}
