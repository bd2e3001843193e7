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

// The next two methods set the watch's lanes.

// watchLocated takes the offsets that an op has located.
func (w *wave) watchLocated(t *transfer, base uint64) {
	l := &w.watch.Lanes
	l.Base, l.Size, l.Active, l.Offsets, l.Lowest, l.Highest = base, uint32(t.size), w.exec(), &w.Offsets, w.Lowest, w.Highest
}

// watchAddresses takes the first of some lanes, and the others whose address has the same upper half. It returns them.
func (w *wave) watchAddresses(t *transfer, lanes uint64) uint64 {
	base := w.addresses[firstOf(lanes)] &^ math.MaxUint32
	l := access.Lanes{Base: base, Size: uint32(t.size), Offsets: &w.watch.offsets, Lowest: math.MaxUint32}
	t.noteMeant(w, lanes)
	for i := range lanesOf(lanes) {
		if offset := uint32(w.addresses[i]); w.addresses[i]-uint64(offset) == base {
			l.Active, l.Offsets[i] = l.Active|1<<i, offset
			l.Lowest, l.Highest = min(l.Lowest, offset), max(l.Highest, offset)
		}
	}
	w.watch.Lanes = l
	return l.Active
}

// checkLDS checks the watched access, which lies within LDS, before it is made.
func (w *wave) checkLDS(t *transfer) {
	if w.races != nil {
		w.reportRace(w.races.LDS(w.describe(t, true)))
	}
	if w.followsTaints() {
		w.followLDS(t, &w.watch.Lanes)
	}
}

// checkGlobal checks the watched access to global memory, which perform makes.
func (w *wave) checkGlobal(t *transfer, perform func()) {
	if w.races != nil && t.role.kind != race.Load {
		w.detector.Lock()
		defer w.detector.Unlock()
	}
	if t.kind != access.Write {
		perform() // first, since a fault says more than a finding
	}
	if w.races != nil {
		w.reportRace(w.races.Global(w.describe(t, false)))
	}
	if w.followsTaints() {
		w.followGlobal(t, &w.watch.Lanes)
	}
	if t.kind == access.Write {
		perform()
	}
}

// checkScalars checks a scalar load that has read size bytes.
func (w *wave) checkScalars(t transfer, addr, size uint64) {
	lane := w.firstLane()
	w.watch.offsets[lane], w.watch.scalar = 0, t
	w.watch.scalar.size = size
	w.watch.Lanes = access.Lanes{Base: addr, Size: uint32(size), Active: 1 << lane, Offsets: &w.watch.offsets}
	w.checkGlobal(&w.watch.scalar, func() {})
}

// checkMapped is [transfer.mapped] under the checks. They do not follow a swizzled buffer, which only graphics uses.
func (t *transfer) checkMapped(w *wave, lanes, stride uint64) {
	if !w.watched() || stride != packedDwords && t.size > 4 {
		t.mapped(w, lanes, stride)
		return
	}
	for lanes != 0 {
		some := w.watchAddresses(t, lanes)
		w.checkGlobal(t, func() { t.mapped(w, some, stride) })
		lanes &^= some
	}
}
