package isa

import (
	"errors"

	"github.com/gohal/gohal/internal/sim/access"
)

// recorder collects accesses, by kind and scope.
type recorder [access.Atomic + 1][access.ScopeSystem + 1]byteSet

var recorders pool[recorder]

// widenWrites raises the scope of all writes so far, because a release has made them visible there.
func (r *recorder) widenWrites(scope access.Scope) {
	for _, kind := range [...]access.Kind{access.Write, access.Atomic} {
		for narrower := range scope {
			r[kind][scope].take(&r[kind][narrower])
		}
	}
}

// take moves all of another recorder's accesses into r.
func (r *recorder) take(other *recorder) {
	for kind := range r {
		for scope := range r[kind] {
			r[kind][scope].take(&other[kind][scope])
		}
	}
}

// drain appends all accesses to the slice, in the order of a footprint, and forgets them.
func (r *recorder) drain(to []access.Access) []access.Access {
	for kind := range r {
		for scope := range r[kind] {
			to = r[kind][scope].drain(to, access.Access{Kind: access.Kind(kind), Scope: access.Scope(scope)})
		}
	}
	return to
}

// observed reports whether accesses must be checked or recorded.
func (k *worker) observed() bool { return k.launch.Check != nil || k.launch.Footprint != nil }

// observeLanes checks and records each lane's access. For speed, lanes with adjacent
// addresses are handled as one range.
func (w *wave) observeLanes(lanes uint64, each access.Access) {
	run, members := each, uint64(0)
	for i := range lanesOf(lanes) {
		each.Addr = w.addresses[i]
		if members != 0 && reaches(run, each.Addr) {
			extend(&run, each)
		} else {
			w.observeRun(run, members, each.Size)
			run, members = each, 0
		}
		members |= 1 << i
	}
	w.observeRun(run, members, each.Size)
}

// observeRun checks and records the range of the lanes in members. If the check
// refuses it, the lanes are checked one by one, to find which is at fault.
func (w *wave) observeRun(run access.Access, members, laneSize uint64) {
	switch {
	case members == 0:
	case w.launch.Check == nil || w.launch.Check(run) == nil:
		w.record(run)
	default:
		for i := range lanesOf(members) {
			run.Addr, run.Size = w.addresses[i], laneSize
			w.observe(i, run)
		}
	}
}

func (w *wave) observe(lane int, a access.Access) {
	if w.launch.Check != nil {
		// A wild address that is not mapped is a page fault, as it is without checks.
		if err := w.launch.Check(a); err != nil && (!errors.Is(err, access.ErrWild) || w.find(a.Addr) != nil) {
			w.fail(lane, &Fault{Kind: FaultCheck, Finding: access.CheckBounds, Access: a, Err: err})
		}
	}
	w.record(a)
}

func (k *worker) record(a access.Access) {
	if k.launch.Footprint != nil {
		k.recordsFor(a.Kind, a.Scope).add(a.Addr, a.Size)
	}
}

// recordsFor returns the set that an instruction's accesses belong in.
func (k *worker) recordsFor(kind access.Kind, scope access.Scope) *byteSet {
	if kind != access.Write {
		scope = max(scope, k.acquired)
	}
	return &k.recorder[kind][scope]
}

// acquire notes a cache invalidation. The workgroup's later reads count as having at least its scope.
func (w *wave) acquire(scope access.Scope) {
	w.fence.Add(1)
	w.acquired = max(w.acquired, scope)
	if w.races != nil && scope >= access.ScopeAgent {
		w.races.Acquire()
	}
}

// release notes a write-back of the caches, which makes earlier writes visible at its scope.
func (w *wave) release(scope access.Scope) {
	w.fence.Add(1)
	if w.launch.Footprint != nil {
		w.recorder.widenWrites(scope)
	}
	if w.races != nil && scope >= access.ScopeAgent {
		w.races.Release()
	}
}
