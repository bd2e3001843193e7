package pool

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gohal/gohal/hal"
)

// A shared slab is a fraction of what its arena has in use, within bounds. So
// the driver is called a logarithmic number of times, and little lies unused.
const (
	minSlab      = 2 << 20
	maxSlab      = 1 << 30
	slabFraction = 48
	// A request has outgrown a slab if it is larger by less than this fraction.
	stepFraction = 64
)

// slabSize returns the size of a new slab for a block of size bytes.
func (a *arena[T]) slabSize(size int64, outgrown bool) int64 {
	target := min(max(a.used/slabFraction, minSlab), maxSlab)
	if size <= maxSmall {
		return target - target%minSlab
	}
	if protected := a.free.find(size); protected != nil {
		// A tensor that grows at every step would need a new slab each time. Give it
		// one large enough for its freed blocks to merge into the next size.
		if outgrown {
			target = max(target, protected.slab.size/2)
		}
		target = min(target, a.headroom())
	}
	// Many tensors have the same size, so make the slab a multiple of it.
	return max(size, target-target%size)
}

// growAndAllocate serves a request for which home had no room.
//
// It first gives back the idle slabs that are too small for the request. Slabs are
// only ever traded for a larger one, so a repeating workload still settles.
func (p *Pool[T]) growAndAllocate(home *arena[T], size int64, owner *T) (*Block[T], error) {
	p.mu.Lock()
	idle := p.removeIdle(home, size-1)
	outgrown := slices.ContainsFunc(idle, func(s *slab[T]) bool { return s.size > size-size/stepFraction })
	slabSize := home.slabSize(size, outgrown)
	p.mu.Unlock()
	if err := giveBack(idle); err != nil {
		return nil, err
	}

	b, err := p.allocateInNewSlab(home, slabSize, size, owner)
	if !errors.Is(err, hal.ErrOutOfMemory) {
		return b, err
	}
	if err := p.Trim(); err != nil {
		return nil, err
	}
	b, err = p.allocateInNewSlab(home, size, size, owner)
	if !errors.Is(err, hal.ErrOutOfMemory) {
		return b, err
	}

	// Room may have appeared meanwhile, and now any slab will do.
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, a := range []*arena[T]{&p.small, &p.large} {
		if b := a.takeAny(size, owner); b != nil {
			return b, nil
		}
	}
	return nil, err
}

func (p *Pool[T]) allocateInNewSlab(a *arena[T], slabSize, size int64, owner *T) (*Block[T], error) {
	buffer, err := p.grow(slabSize)
	if err != nil {
		return nil, err
	}
	s := newSlab(a, buffer, slabSize)

	p.mu.Lock()
	if !p.slabs.Insert(s.address, s.size, s) {
		p.mu.Unlock()
		err := fmt.Errorf("%w: the driver's %d new bytes at %#x overlap memory that is in use", hal.ErrState, s.size, s.address)
		return nil, errors.Join(err, buffer.Close())
	}
	defer p.mu.Unlock()
	a.add(s)
	p.peakReserved = max(p.peakReserved, p.small.reserved+p.large.reserved)
	return a.use(a.carve(s.first, size), owner), nil
}

// removeIdle is the arena's, for slabs that the caller gives back. mu is held.
func (p *Pool[T]) removeIdle(a *arena[T], largest int64) []*slab[T] {
	idle := a.removeIdle(largest)
	for _, s := range idle {
		p.slabs.Delete(s.address)
	}
	return idle
}

func giveBack[T any](idle []*slab[T]) error {
	var errs []error
	for _, s := range idle {
		if err := s.buffer.Close(); err != nil {
			errs = append(errs, fmt.Errorf("give back %d bytes of idle memory: %w", s.size, err))
		}
	}
	return errors.Join(errs...)
}
