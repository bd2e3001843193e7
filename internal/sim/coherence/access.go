package coherence

import "github.com/gohal/gohal/internal/sim/hostos"

// Footprint is the memory that a packet used. The model reorders its slices but does not keep them.
type Footprint struct {
	Reads, Writes []Span // ordinary accesses
	Atomics       []Span
	// WritesThrough are stores that the kernel makes visible by itself. Its loads of that kind are
	// its own affair, and are not listed.
	WritesThrough []Span
}

// Reset empties f and keeps its capacity.
func (f *Footprint) Reset() {
	*f = Footprint{f.Reads[:0], f.Writes[:0], f.Atomics[:0], f.WritesThrough[:0]}
}

// usage is a normalized footprint.
type usage struct{ reads, writes, atomics, through spans }

// NoteHostWrites finds what the host has changed out of sight of a kernel that has just been
// launched. Fences and flushes that come later are no help to it.
//
// It is not for a DMA engine, which caches nothing, and which a runtime has flush before it copies.
func (q *Queue) NoteHostWrites(p *Packet) {
	q.model.mu.Lock()
	defer q.model.mu.Unlock()
	q.model.writeBack(q.cache)
	if hostos.Guard(func() { p.stale = q.cache.changed() }) != nil {
		// The process may unmap what it has lent, so long as no kernel uses it again.
		q.cache.samples = q.cache.samples[:0]
	}
	p.unflushed = q.model.unflushed()
}

// Begin is called just before a packet touches memory. [Queue.End] or [Queue.Abort] must follow.
func (q *Queue) Begin() {
	q.model.mu.Lock()
	defer q.model.mu.Unlock()
	q.model.writeBack(q.cache)
	q.cache.running++
}

// Abort ends a packet that failed, of which nothing is known.
func (q *Queue) Abort() {
	q.model.mu.Lock()
	defer q.model.mu.Unlock()
	q.cache.running--
	q.cache.invalidate()
	q.model.watched = nil
}

// End judges and records what a packet did. The error is a [*Report].
func (q *Queue) End(p *Packet, kernel string, f *Footprint) error {
	if report := q.end(p, kernel, f); report != nil && !q.model.Silent {
		return report
	}
	return nil
}

func (q *Queue) end(p *Packet, kernel string, f *Footprint) *Report {
	u := usage{normalize(f.Reads), normalize(f.Writes), normalize(f.Atomics), normalize(f.WritesThrough)}
	updates := normalize(append(u.atomics[:len(u.atomics):len(u.atomics)], u.through...))

	m := q.model
	m.mu.Lock()
	defer m.mu.Unlock()
	q.cache.running--
	for _, written := range []spans{u.writes, updates} {
		q.cache.written(written)
		m.arrived(written)
	}
	if s, found := u.reads.firstIn(p.stale); found {
		return &Report{Problem: HostWrite, Addr: s.Addr, Size: uint64(len(s.Data)), Scope: System}
	}
	for _, other := range m.queues {
		for _, r := range other.records {
			if report := q.judge(p, &u, other, r); report != nil {
				report.Other = r.origin
				return report
			}
		}
	}
	// This comes last, as another GPU's unfinished write looks like the host's.
	if s, found := u.reads.firstIn(p.unflushed); found && s.BehindBAR != 0 {
		return &Report{Problem: Unflushed, Addr: s.Addr, Size: uint64(len(s.Data))}
	}
	m.watchStarts(u.reads)
	m.watchStarts(u.writes)
	if !m.Lenient {
		q.cache.sample(u.reads)
		q.cache.sample(u.writes)
	}
	r := &record{origin: Origin{q.id, p.index, kernel}, writes: u.writes.kept(), updates: updates.kept()}
	if m.Conflicts {
		r.reads = u.reads.kept()
	}
	q.remember(r)
	return nil
}

// judge compares a packet of q with an earlier one, r of other.
func (q *Queue) judge(p *Packet, u *usage, other *Queue, r *record) *Report {
	if !r.signalled.before(p.launched) && (other != q || r.origin.Index >= p.barrier) {
		return q.model.conflict(u, r)
	}
	scope := Agent
	if other.cache != q.cache {
		scope = System
	}
	// Memory that bypasses the shared cache needs only the agent's fences, whoever uses it.
	for s := Agent; s <= scope; s++ {
		if report := q.model.staleness(p, u, r, s); report != nil {
			report.Scope = scope
			return report
		}
	}
	if !r.released[scope].before(p.acquired[scope]) {
		// Whoever reads these bytes next depends on the new write alone.
		r.writes, r.updates = r.writes.without(u.writes), r.updates.without(u.writes)
	}
	return nil
}

// staleness looks for a read of what r wrote that lacks a fence of the given scope.
func (m *Model) staleness(p *Packet, u *usage, r *record, scope Scope) *Report {
	released, cachedOnly := r.released[scope], scope == System
	if released.before(p.acquired[scope]) {
		return nil
	}
	problem := NoAcquire
	if !released.before(p.launched) {
		problem = NoRelease
		if s, found := u.atomics.overlap(r.writes, cachedOnly); found {
			return newReport(problem, s, false, true)
		}
	} else if m.Lenient && scope == System {
		return nil
	}
	for _, written := range []spans{r.writes, r.updates} {
		if s, found := u.reads.overlap(written, cachedOnly); found {
			return newReport(problem, s, false, true)
		}
	}
	return nil
}

// conflict looks for a clash with r, which nothing orders. A read of what r wrote is always stale;
// the other clashes only make the outcome depend on the order.
func (m *Model) conflict(u *usage, r *record) *Report {
	if m.Lenient {
		// Kernels that update one word atomically may keep order by it, as those that share HIP's heap do.
		if _, met := u.atomics.overlap(r.updates, false); met {
			return nil
		}
	}
	clashes := []struct {
		mine, theirs      spans
		wrote, otherWrote bool
	}{
		{u.reads, r.writes, false, true},
		{u.reads, r.updates, false, true},
		{u.atomics, r.writes, false, true},

		{u.writes, r.writes, true, true},
		{u.writes, r.updates, true, true},
		{u.through, r.writes, true, true},
		{u.writes, r.reads, true, false},
		{u.atomics, r.reads, true, false},
		{u.through, r.reads, true, false},
	}
	for _, c := range clashes {
		if c.wrote && !m.Conflicts {
			break
		}
		if s, found := c.mine.overlap(c.theirs, false); found {
			return newReport(Unordered, s, c.wrote, c.otherWrote)
		}
	}
	return nil
}

func newReport(problem Problem, s Span, wrote, otherWrote bool) *Report {
	return &Report{Problem: problem, Addr: s.Addr, Size: uint64(len(s.Data)), Wrote: wrote, OtherWrote: otherWrote}
}
