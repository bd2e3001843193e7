package pool

// A loop that makes a huge temporary, such as attention scores, needs its slab
// again in every round. One long-lived block in there would force a second slab
// of that size. So for a while, far smaller blocks go elsewhere.
const (
	// reserveFor counts allocations, from the last block of over half the slab.
	reserveFor = 32
	// A slab is kept from blocks, and in place of slabs, of this fraction of it.
	reserveFraction = 8
	// The guess may be wrong, so it may cost only this fraction of the peak in use.
	headroomFraction = 7
)

// noteUse starts or extends the keeping of a new block's slab.
func (a *arena[T]) noteUse(b *Block[T]) {
	a.allocations++
	a.peakUsed = max(a.peakUsed, a.used)
	if b.size > b.slab.size/2 {
		b.slab.reservedUntil = a.allocations + reserveFor
	}
}

func (a *arena[T]) turnsAway(s *slab[T], size int64) bool {
	return a.allocations <= s.reservedUntil && max(size, minSlab) <= s.size/reserveFraction
}

// headroom returns how much the arena may grow although a kept slab has room.
func (a *arena[T]) headroom() int64 { return a.peakUsed + a.peakUsed/headroomFraction - a.reserved }

// fit returns the free block to cut size bytes from, or nil if a new slab is better.
func (a *arena[T]) fit(size int64) *Block[T] {
	best := a.free.find(size)
	if best == nil || !a.turnsAway(best.slab, size) {
		return best
	}
	other := a.findUnreserved(size, maxProbes)
	if other == nil && a.headroom() < max(size, minSlab) {
		return best
	}
	return other
}

func (a *arena[T]) findUnreserved(size int64, probes int) *Block[T] {
	free := a.free.find(size)
	if free == nil || probes == 0 || !a.turnsAway(free.slab, size) {
		return free
	}
	a.free.remove(free)
	defer a.free.add(free)
	return a.findUnreserved(size, probes-1)
}
