package race

// visit takes one access through the shadow.
type visit struct {
	*Access
	group *Group
	inLDS bool
	self  event  // with no lanes but their size
	kept  *event // self in full, once the shadow needs it
	race  *Race

	// The page at hand, and its address.
	page     *page
	pageAddr uint64

	// Lanes mostly find the same history, so the last results are kept.
	safe *event // needs no further look
	twin *event // the access as a twin of twin.twin

	handOver
}

// start begins the visit of an access that a segment made at a time.
func (v *visit) start(g *Group, a *Access, s *segment, time uint64) {
	*v = visit{}
	v.Access, v.group = a, g
	self := &v.self
	self.segment, self.time, self.pc, self.kind, self.anyStore, self.lanes.size = s, time, a.PC, a.Kind, a.AnyStore, a.Size
}

// apply checks and records the bytes from addr to end, which lie in one page.
func (v *visit) apply(p *page, addr, end uint64) {
	v.page, v.pageAddr = p, addr&^(pageSize-1)
	from, to := p.cells(addr-v.pageAddr, end-v.pageAddr)
	switch v.self.kind {
	case Load:
		if p.stores != nil || p.updates[0] != nil {
			v.checkStores(from, to)
			v.checkPair(&p.updates, from, to, nil)
		}
		v.remember(&p.loads, from, to)
	case Store:
		v.store(from, to)
	case AtomicLoad:
		v.checkStores(from, to)
		v.acquire(from, to)
		if !v.self.anyStore { // nothing could conflict with it
			v.remember(&p.atomicLoads, from, to)
		}
	case AtomicStore, Update:
		v.checkStores(from, to)
		v.checkPair(&p.loads, from, to, nil)
		v.acquire(from, to)
		v.release(from, to)
		v.remember(&p.updates, from, to)
	}
}

func (v *visit) addr(cell int) uint64 { return v.pageAddr + uint64(cell)<<(pageShift-v.page.split) }

func (v *visit) event() *event {
	if v.kept == nil {
		v.kept = new(v.self)
		v.kept.lanes = packLanes(&v.Lanes)
	}
	return v.kept
}

// missing returns what an earlier access to the same byte lacks, if it is to be ordered before this one.
func (v *visit) missing(e *event) Missing {
	self := &v.self
	if self.followsInGroup(e) || !self.conflicts(e) {
		return nothing
	}
	switch known := self.known.of(e.group); {
	case !known.covers(e):
		return MissingOrder
	case e.group == self.group || self.kind.writes():
		return nothing
	case e.kind == Store && e.time > known.released:
		return MissingRelease
	case self.kind == Load && !v.group.acquired:
		return MissingAcquire
	}
	return nothing
}

// found notes a race with e. The first one counts.
func (v *visit) found(e *event, addr uint64) {
	if v.race == nil {
		v.race = &Race{Addr: addr, InLDS: v.inLDS, Earlier: e.party(addr), Later: v.event().party(addr), Missing: v.missing(e)}
	}
}

// checkStores holds the access to the cells' last stores. Of twins, it is enough to follow one.
func (v *visit) checkStores(from, to int) {
	for i, last := range part(v.page.stores, from, to) {
		if last == nil || last == v.safe {
			continue
		}
		store := last
		for store != nil && v.missing(store) != nothing {
			store = store.twin
		}
		if v.safe = last; store == nil {
			v.found(last, v.addr(from+i))
		}
	}
}

// checkPair holds the access to those in a pair of columns, unless they follow one of twins.
func (v *visit) checkPair(columns *pair, from, to int, twins *event) {
	for _, column := range columns {
		var safe *event
		for i, e := range part(column, from, to) {
			if e != nil && e != safe && v.missing(e) != nothing && !e.followsAny(twins) {
				v.found(e, v.addr(from+i))
			}
			safe = e
		}
	}
}

// store checks and records a plain store, for one run of cells with the same last store at a time.
func (v *visit) store(from, end int) {
	p := v.page
	stores := made(p, &p.stores)
	for to := from; from < end; from = to {
		last := stores[from]
		for to < end && stores[to] == last {
			to++
		}
		next, rival := v.event(), last
		for rival != nil && v.missing(rival) == nothing {
			rival = rival.twin
		}
		if rival != nil && v.Changes(v.addr(from), v.addr(to)) {
			v.found(rival, v.addr(from))
		} else if rival != nil {
			next = v.asTwinOf(last)
		}
		v.checkPair(&p.loads, from, to, next.twin)
		v.checkPair(&p.atomicLoads, from, to, next.twin)
		v.checkPair(&p.updates, from, to, next.twin)
		for i := from; i < to; i++ {
			stores[i] = next
		}
		clear(part(p.updates[0], from, to))
		clear(part(p.updates[1], from, to))
		clear(part(p.released, from, to))
	}
}

func (v *visit) asTwinOf(last *event) *event {
	if last.segment == v.self.segment {
		return last // it says all that this one would
	}
	if v.twin == nil || v.twin.twin != last {
		v.twin = new(*v.event())
		v.twin.twin = last
	}
	return v.twin
}

// remember keeps the access as one of two. It replaces one that it follows. Failing that it prefers two
// workgroups to two waves of one, since no barrier can order a later write after both of those.
func (v *visit) remember(columns *pair, from, to int) {
	firsts, self := made(v.page, &columns[0]), &v.self
	for i := from; i < to; i++ {
		first := firsts[i]
		if first == nil || v.supersedes(first) {
			firsts[i] = v.event()
			continue
		}
		second := &made(v.page, &columns[1])[i]
		if e := *second; e == nil || v.supersedes(e) || e.group == first.group && e.group != self.group {
			*second = v.event()
		}
	}
}

// supersedes reports whether whatever races with e must race with the access too. Without an
// acquire fence that is not so: a later load of this very wave would race with another workgroup's atomic.
func (v *visit) supersedes(e *event) bool {
	return v.self.followsInGroup(e) || v.group.acquired && v.self.follows(e)
}
