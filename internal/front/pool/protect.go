package pool

// A loop that makes a huge temporary, such as attention scores, needs its slab
// again in every round. One long-lived block in there would force a second slab
// of that size. So for a while the slab is protected: far smaller blocks go elsewhere.
const (
	// A slab is protected for this many allocations after a block took over half of it.
	protectFor = 32
	// A protected slab turns away requests of at most 1/8 of its size.
	protectFraction = 8
	// The loop may have ended, so protection may add at most 1/7 to the peak in use.
	headroomFraction = 7
)

// noteUse protects the slab of a new block that takes over half of it.
func (a *arena[T]) noteUse(b *Block[T]) {
	a.allocations++
	a.peakUsed = max(a.peakUsed, a.used)
	if b.size > b.slab.size/2 {
		b.slab.protectedUntil = a.allocations + protectFor
	}
}

func (a *arena[T]) turnsAway(s *slab[T], size int64) bool {
	return a.allocations <= s.protectedUntil && max(size, minSlab) <= s.size/protectFraction
}

// headroom returns how much the arena may grow while a protected slab has room.
func (a *arena[T]) headroom() int64 { return a.peakUsed + a.peakUsed/headroomFraction - a.reserved }

// fit returns the free block to cut size bytes from, or nil if a new slab is better.
func (a *arena[T]) fit(size int64) *Block[T] {
	best := a.free.find(size)
	if best == nil || !a.turnsAway(best.slab, size) {
		return best
	}
	other := a.findUnprotected(size, maxProbes)
	if other == nil && a.headroom() < max(size, minSlab) {
		return best
	}
	return other
}

func (a *arena[T]) findUnprotected(size int64, probes int) *Block[T] {
	free := a.free.find(size)
	if free == nil || probes == 0 || !a.turnsAway(free.slab, size) {
		return free
	}
	a.free.remove(free)
	defer a.free.add(free)
	return a.findUnprotected(size, probes-1)
}
