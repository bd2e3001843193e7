package isa

import (
	"cmp"
	"slices"

	"github.com/gohal/gohal/internal/sim/access"
)

// recorder collects one worker's accesses.
type recorder struct {
	lists [access.Atomic + 1][access.ScopeSystem + 1]accessList
}

// accessList holds ranges of one kind and scope. It is sorted and merged each time its
// length doubles, so a loop over the same memory does not make it grow without end.
type accessList struct {
	ranges []access.Access
	merged int // the length after the last merge
}

func (r *recorder) add(a access.Access) { r.lists[a.Kind][a.Scope].add(a) }

func (l *accessList) add(a access.Access) {
	const recent, slack = 4, 1024
	for i := len(l.ranges) - 1; i >= max(len(l.ranges)-recent, 0); i-- {
		if reaches(l.ranges[i], a.Addr) {
			extend(&l.ranges[i], a)
			return
		}
	}
	l.ranges = append(l.ranges, a)
	if len(l.ranges) > 2*l.merged+slack {
		l.ranges = coalesce(l.ranges)
		l.merged = len(l.ranges)
	}
}

// reaches reports whether addr lies in a, or right after its end.
func reaches(a access.Access, addr uint64) bool { return addr-a.Addr <= a.Size }

// extend makes a cover b, whose start it reaches.
func extend(a *access.Access, b access.Access) { a.Size = max(a.Size, b.Addr-a.Addr+b.Size) }

// widenWrites raises the scope of all writes so far, because a release has made them visible there.
func (r *recorder) widenWrites(scope access.Scope) {
	for _, kind := range [...]access.Kind{access.Write, access.Atomic} {
		for narrower := range scope {
			list := &r.lists[kind][narrower]
			for _, a := range list.ranges {
				a.Scope = scope
				r.add(a)
			}
			*list = accessList{ranges: list.ranges[:0]}
		}
	}
}

// drain appends all accesses to the slice, and forgets them.
func (r *recorder) drain(to []access.Access) []access.Access {
	for kind := range r.lists {
		for scope, list := range r.lists[kind] {
			to = append(to, list.ranges...)
			r.lists[kind][scope] = accessList{ranges: list.ranges[:0]}
		}
	}
	return to
}

// coalesce sorts and merges accesses in place.
func coalesce(all []access.Access) []access.Access {
	slices.SortFunc(all, func(a, b access.Access) int {
		if a.Kind != b.Kind || a.Scope != b.Scope {
			return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Scope, b.Scope))
		}
		return cmp.Compare(a.Addr, b.Addr)
	})
	kept := all[:0]
	for _, a := range all {
		if n := len(kept) - 1; n >= 0 && kept[n].Kind == a.Kind && kept[n].Scope == a.Scope && reaches(kept[n], a.Addr) {
			extend(&kept[n], a)
		} else {
			kept = append(kept, a)
		}
	}
	return kept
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
		if err := w.launch.Check(a); err != nil {
			w.fail(lane, &Fault{Kind: FaultCheck, Access: a, Err: err})
		}
	}
	w.record(a)
}

func (k *worker) record(a access.Access) {
	if k.launch.Footprint == nil {
		return
	}
	if a.Kind != access.Write {
		a.Scope = max(a.Scope, k.acquired)
	}
	k.recorder.add(a)
}

// acquire notes a cache invalidation. The workgroup's later reads count as having at least its scope.
func (k *worker) acquire(scope access.Scope) {
	k.fence.Add(1)
	k.acquired = max(k.acquired, scope)
}

// release notes a write-back of the caches, which makes earlier writes visible at its scope.
func (k *worker) release(scope access.Scope) {
	k.fence.Add(1)
	if k.launch.Footprint != nil {
		k.recorder.widenWrites(scope)
	}
}
