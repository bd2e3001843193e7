package isa

import (
	"math"

	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/race"
)

// watchingChecks are those that follow every access to memory.
const watchingChecks = access.CheckRace | access.CheckUninitialized

func (w *wave) watched() bool { return w.launch.Checks.Has(watchingChecks) }

// watch is the access that the checks are looking at.
type watch struct {
	race.Access
	transfer *transfer
	wave     *wave
	inLDS    bool
	offsets  [maxLanes]uint32 // for an access that has none in the wave's state
	meant    [maxLanes]uint8  // a bit for each byte that a widened atomic stands for
	scalar   transfer         // a scalar load, cut to the part that is in range
}

// located returns the access of a transfer whose offsets an op has located.
func (w *wave) located(t *transfer, base uint64) access.Lanes {
	return access.Lanes{Base: base, Size: uint32(t.size), Active: w.exec(), Offsets: &w.Offsets, Lowest: w.Lowest, Highest: w.Highest}
}

// addressed returns the access of the first of some lanes, and of the others whose address has the same upper half.
func (w *wave) addressed(t *transfer, lanes uint64) access.Lanes {
	base := w.addresses[firstOf(lanes)] &^ math.MaxUint32
	l := access.Lanes{Base: base, Size: uint32(t.size), Offsets: &w.watch.offsets, Lowest: math.MaxUint32}
	t.noteMeant(w, lanes)
	for i := range lanesOf(lanes) {
		if offset := uint32(w.addresses[i]); w.addresses[i]-uint64(offset) == base {
			l.Active, l.Offsets[i] = l.Active|1<<i, offset
			l.Lowest, l.Highest = min(l.Lowest, offset), max(l.Highest, offset)
		}
	}
	return l
}

// watchLDS checks an access that lies within LDS, before it is made.
func (w *wave) watchLDS(t *transfer, l access.Lanes) {
	if w.races != nil {
		w.reportRace(w.races.LDS(w.describe(t, l, true)))
	}
	if w.launch.Checks.Has(access.CheckUninitialized) {
		w.followLDS(t, &l)
	}
}

// watchGlobal checks an access to global memory, which perform makes.
func (w *wave) watchGlobal(t *transfer, l access.Lanes, perform func()) {
	if w.races != nil && t.role.kind != race.Load {
		w.detector.Lock()
		defer w.detector.Unlock()
	}
	if t.kind != access.Write {
		perform() // first, since a fault says more than a finding
	}
	if w.races != nil {
		w.reportRace(w.races.Global(w.describe(t, l, false)))
	}
	if w.launch.Checks.Has(access.CheckUninitialized) {
		w.followGlobal(t, &l)
	}
	if t.kind == access.Write {
		perform()
	}
}

// watchScalars checks a scalar load that has read size bytes.
func (w *wave) watchScalars(t transfer, addr, size uint64) {
	lane := w.firstLane()
	w.watch.offsets[lane], w.watch.scalar = 0, t
	w.watch.scalar.size = size
	w.watchGlobal(&w.watch.scalar, access.Lanes{Base: addr, Size: uint32(size), Active: 1 << lane, Offsets: &w.watch.offsets}, func() {})
}

// watchMapped is [transfer.mapped] under the checks. They do not follow a swizzled buffer, which only graphics uses.
func (t *transfer) watchMapped(w *wave, lanes, stride uint64) {
	if !w.watched() || stride != packedDwords && t.size > 4 {
		t.mapped(w, lanes, stride)
		return
	}
	for lanes != 0 {
		l := w.addressed(t, lanes)
		w.watchGlobal(t, l, func() { t.mapped(w, l.Active, stride) })
		lanes &^= l.Active
	}
}
