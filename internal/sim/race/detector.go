package race

import (
	"slices"
	"sync"
)

// Detector checks one dispatch. Its groups may run on different goroutines.
type Detector struct {
	// Mutex must be held across each access to global memory but a [Load], and the call that checks it.
	// That keeps the shadow in step with the values.
	sync.Mutex

	fencesVisible bool
	global        globalShadow
	commons       commons // guarded by Mutex
	// gridMet has what the waves knew at the last two rounds of the grid's barrier, by parity. Mutex guards it.
	gridMet [2]*clock
}

// New returns a detector. fencesVisible says whether [Wave.Release] is called for each release
// fence. If not, every atomic is taken to follow one.
func New(fencesVisible bool) *Detector {
	return &Detector{fencesVisible: fencesVisible, global: globalShadow{regions: map[uint64]*region{}}}
}

// Group is a workgroup. It can be started again for another one, of any dispatch.
type Group struct {
	detector *Detector
	index    uint64
	waves    []Wave
	lds      ldsShadow
	regions  regionCache
	visit    visit

	time     uint64 // counts its accesses
	released uint64 // the time of its last release fence
	acquired bool   // it has had an acquire fence
	// met has what the waves knew at the last two barriers, by the parity of their number.
	met [2]*clock
}

// Start begins the workgroup with an index, a number of waves and bytes of LDS.
func (g *Group) Start(d *Detector, index uint64, waves int, ldsSize uint32) {
	if g.detector != d {
		g.regions = regionCache{}
	}
	*g = Group{detector: d, index: index, waves: slices.Grow(g.waves[:0], waves)[:waves], lds: g.lds, regions: g.regions}
	for i := range g.waves {
		g.waves[i] = Wave{group: g, index: i}
	}
	g.lds.reset(ldsSize)
}

// Wave returns one of the workgroup's waves.
func (g *Group) Wave(index int) *Wave { return &g.waves[index] }

// Wave is one wave's part in the detector.
type Wave struct {
	group           *Group
	index           int
	arrived, passed uint64
	ended           bool
	known           *clock
	segment         *segment // or nil, after a change to the above
}

// current returns the wave's segment. The wave is running, so it has passed the barrier that it last waited for.
func (w *Wave) current() *segment {
	if w.segment == nil {
		w.known = w.known.join(w.group.met[w.passed%2])
		w.segment = &segment{w.group.index, w.index, w.arrived, w.passed, w.known}
	}
	return w.segment
}

// Arrive notes that the wave signals the workgroup's barrier.
func (w *Wave) Arrive() {
	met := &w.group.met
	w.known = w.known.join(met[w.passed%2])
	w.arrived, w.segment = w.arrived+1, nil
	met[w.arrived%2] = w.known.join(met[w.arrived%2])
}

// Wait notes that the wave does nothing more until that barrier is complete.
func (w *Wave) Wait() {
	w.passed, w.segment = w.arrived, nil
	if !slices.ContainsFunc(w.group.waves, func(other Wave) bool { return !other.ended && other.passed < w.passed }) {
		w.group.lds.settle(w.passed)
	}
}

// End notes that the wave has ended.
func (w *Wave) End() { w.ended = true }

// Release notes a fence that makes the workgroup's stores visible to others.
func (w *Wave) Release() { w.group.released = w.group.time }

// Acquire notes a fence that makes the stores of others visible to the workgroup. Like hardware in practice, it
// serves all later loads, and not only those of what was released before it. Much code counts on that.
func (w *Wave) Acquire() { w.group.acquired = true }

// ArriveAtGrid notes that the wave signals a round of the hardware's barrier across workgroups.
func (w *Wave) ArriveAtGrid(round uint64) {
	d := w.group.detector
	d.Lock()
	defer d.Unlock()
	d.gridMet[round%2] = w.clock().join(d.gridMet[round%2])
}

// PassGrid notes that the wave leaves that round.
func (w *Wave) PassGrid(round uint64) {
	d := w.group.detector
	d.Lock()
	defer d.Unlock()
	w.known, w.segment = w.known.join(d.gridMet[round%2]), nil
}

// clock returns what the wave can pass on now.
func (w *Wave) clock() *clock {
	g := w.group
	if !g.detector.fencesVisible {
		w.Release()
	}
	return w.current().clockAt(g.time, g.released)
}

// begin prepares the visit of an access that the wave makes now.
func (w *Wave) begin(a *Access, inLDS bool) *visit {
	g, v := w.group, &w.group.visit
	g.time++
	v.start(g, a, w.current(), g.time)
	v.inLDS = inLDS
	switch {
	case !a.Kind.atomic():
	case inLDS:
		w.beginAtomic(v, &g.lds.commons)
	default:
		w.beginAtomic(v, &g.detector.commons)
	}
	return v
}

func (w *Wave) finish(v *visit) *Race {
	if v.acquired != nil && v.acquired != w.known {
		w.known, w.segment = v.acquired, nil
	}
	return v.race
}
