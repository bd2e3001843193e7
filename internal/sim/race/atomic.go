package race

// An atomic that writes leaves its wave's clock in the word, and one that reads takes that in. Scattered atomics, as of
// a histogram or a sort, would give each word a large clock of its own. They share one instead, which may hide a race.

// commons is that clock, for LDS or for global memory.
type commons struct {
	released *clock
	// debt is the nodes that joins have visited beyond their allowance. Past maxDebt, all atomics count as scattered.
	debt int
}

const (
	joinAllowance = 64
	maxDebt       = 1 << 22
)

// handOver is the part of a visit that moves clocks.
type handOver struct {
	commons *commons
	// releases goes into the cells, and acquired is what the wave will know.
	releases, acquired *clock
	acquiredStore      *event // the last plain one that was taken in
}

// beginAtomic takes in the commons' clock, and works out the one that the access releases.
func (w *Wave) beginAtomic(v *visit, c *commons) {
	v.commons, c.debt = c, max(c.debt-joinAllowance, 0)
	if v.Acquires {
		v.acquired = w.known.join(c.released)
	}
	switch {
	case !v.self.kind.writes():
	case v.Lowest == v.Highest && c.debt < maxDebt:
		v.releases = w.clock()
	default:
		c.released = w.clock().join(c.released)
	}
}

// acquire takes in what the writers of the cells have released.
func (v *visit) acquire(from, to int) {
	if !v.Acquires {
		return
	}
	for _, released := range part(v.page.released, from, to) {
		v.acquired = v.acquired.joinCounting(released, &v.commons.debt)
	}
	if !v.self.anyStore {
		return
	}
	for _, e := range part(v.page.stores, from, to) {
		if e != nil && e != v.acquiredStore && !v.self.follows(e) {
			v.acquired, v.acquiredStore = e.clockAt(e.time, e.time).joinCounting(v.acquired, &v.commons.debt), e
		}
	}
}

// release leaves the wave's clock in the cells. An update adds to what is there, and a store replaces it.
func (v *visit) release(from, to int) {
	if v.releases == nil {
		return
	}
	cells := made(v.page, &v.page.released)[from:to]
	for i, before := range cells {
		if cells[i] = v.releases; v.self.kind != AtomicStore {
			cells[i] = v.releases.joinCounting(before, &v.commons.debt)
		}
	}
}
