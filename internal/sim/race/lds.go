package race

import (
	"math/bits"
	"slices"

	"github.com/gohal/gohal/internal/sim/access"
)

// ldsShadow is the shadow of a workgroup's LDS.
//
// Most loads there come between two barriers with no store near them. Those are only put off, and
// the next barrier drops them. A store first brings those near it into the shadow.
type ldsShadow struct {
	pages   []page
	commons commons
	// bandShift divides LDS into 64 bands, so that a word can say roughly where an access lies.
	bandShift uint

	written     uint64 // the bands written by accesses that some wave may not follow yet
	lastWritten uint64 // the most barriers that one of those had signalled
	putOff      []putOffLoad
	putOffBands uint64
}

// maxPutOff bounds the loads that are put off, in a workgroup that runs long without a barrier.
const maxPutOff = 4096

type putOffLoad struct {
	segment         *segment
	time, pc, bands uint64
	base, active    uint64
	size            uint32
	offsets         [64]uint32
}

func (s *ldsShadow) reset(size uint32) {
	count := (int(size) + pageSize - 1) / pageSize
	s.pages = slices.Grow(s.pages[:0], count)[:count]
	for i := range s.pages {
		s.pages[i].forget()
	}
	s.bandShift = uint(bits.Len32((max(size, 1) - 1) / 64))
	s.commons, s.written, s.lastWritten, s.putOff, s.putOffBands = commons{}, 0, 0, s.putOff[:0], 0
}

func (s *ldsShadow) bands(a *Access) uint64 {
	addr, end := a.Bounds()
	return 2<<((end-1)>>s.bandShift) - 1<<(addr>>s.bandShift)
}

// LDS checks an access to the workgroup's LDS, which must lie within it. A [Store] must be yet to happen.
func (w *Wave) LDS(a *Access) *Race {
	if len(w.group.waves) == 1 {
		return nil
	}
	s := &w.group.lds
	bands := s.bands(a)
	if a.Kind == Load && bands&s.written == 0 {
		w.putOff(a, bands)
		return nil
	}
	if a.Kind.writes() {
		w.group.catchUp(bands)
		s.written, s.lastWritten = s.written|bands, max(s.lastWritten, w.arrived)
	}
	v := w.begin(a, true)
	s.apply(v)
	return w.finish(v)
}

func (w *Wave) putOff(a *Access, bands uint64) {
	s := &w.group.lds
	if len(s.putOff) == maxPutOff {
		w.group.catchUp(s.putOffBands)
	}
	s.putOff, s.putOffBands = slices.Grow(s.putOff, 1)[:len(s.putOff)+1], s.putOffBands|bands
	w.group.time++
	load := &s.putOff[len(s.putOff)-1]
	load.segment, load.time, load.pc, load.bands = w.current(), w.group.time, a.PC, bands
	load.base, load.size, load.active, load.offsets = a.Base, a.Size, a.Active, *a.Offsets
}

func (s *ldsShadow) apply(v *visit) {
	for addr, end := range v.Ranges() {
		for ; addr < end; addr = endInPage(addr, end) {
			v.apply(&s.pages[addr/pageSize], addr, endInPage(addr, end))
		}
	}
}

// catchUp brings the loads that were put off into the shadow, if they lie in some bands.
func (g *Group) catchUp(bands uint64) {
	s := &g.lds
	if s.putOffBands&bands == 0 {
		return
	}
	a := Access{Kind: Load}
	s.drop(func(load *putOffLoad) bool {
		if load.bands&bands == 0 {
			return false
		}
		a.Lanes, a.PC = access.Lanes{Base: load.base, Size: load.size, Active: load.active, Offsets: &load.offsets}, load.pc
		g.visit.start(g, &a, load.segment, load.time)
		s.apply(&g.visit) // it follows every store there, so it finds no race
		return true
	})
}

// settle forgets what lies before a barrier that every wave has now waited for.
func (s *ldsShadow) settle(passed uint64) {
	if s.lastWritten < passed {
		s.written = 0
	}
	s.drop(func(load *putOffLoad) bool { return load.segment.arrived < passed })
}

func (s *ldsShadow) drop(done func(*putOffLoad) bool) {
	kept := s.putOff[:0]
	s.putOffBands = 0
	for i := range s.putOff {
		if load := &s.putOff[i]; !done(load) {
			kept, s.putOffBands = append(kept, *load), s.putOffBands|load.bands
		}
	}
	s.putOff = kept
}
