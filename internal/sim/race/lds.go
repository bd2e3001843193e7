package race

import "slices"

// ldsShadow is the shadow of a workgroup's LDS.
//
// Most loads there come between two barriers with no store near them. Those are only put off, and
// the next barrier drops them. A store first brings those near it into the shadow.
type ldsShadow struct {
	pages []page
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
	Access
	segment *segment
	time    uint64
	bands   uint64
	offsets [64]uint32
}

func (s *ldsShadow) reset(size uint32) {
	count := (int(size) + pageSize - 1) / pageSize
	s.pages = slices.Grow(s.pages[:0], count)[:count]
	for i := range s.pages {
		s.pages[i].forget()
	}
	for s.bandShift = 0; size > 64<<s.bandShift; s.bandShift++ {
	}
	s.written, s.lastWritten, s.putOff, s.putOffBands = 0, 0, s.putOff[:0], 0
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
	s, v := &w.group.lds, w.begin(a, true)
	bands := s.bands(a)
	if v.self.kind == Load && bands&s.written == 0 {
		if len(s.putOff) == maxPutOff {
			w.group.catchUp(s.putOffBands)
		}
		s.putOff = slices.Grow(s.putOff, 1)[:len(s.putOff)+1]
		load := &s.putOff[len(s.putOff)-1]
		load.Access, load.segment, load.time, load.bands, load.offsets = *a, v.self.segment, v.self.time, bands, *a.Offsets
		s.putOffBands |= bands
		return nil
	}
	if a.Kind.writes() {
		w.group.catchUp(bands)
		s.written, s.lastWritten = s.written|bands, max(s.lastWritten, w.arrived)
	}
	s.apply(v)
	return w.finish(v)
}

func (s *ldsShadow) apply(v *visit) {
	for addr, end := range v.Ranges() {
		for ; addr < end; addr = nextPage(addr) {
			start := addr &^ (pageSize - 1)
			v.apply(&s.pages[addr>>pageShift], start, addr-start, min(end-start, pageSize))
		}
	}
}

// catchUp brings the loads that were put off into the shadow, if they lie in some bands.
func (g *Group) catchUp(bands uint64) {
	if s := &g.lds; s.putOffBands&bands != 0 {
		s.drop(func(load *putOffLoad) bool {
			if load.bands&bands == 0 {
				return false
			}
			load.Offsets = &load.offsets
			s.apply(&visit{Access: &load.Access, group: g, inLDS: true, self: newEvent(&load.Access, load.segment, load.time)})
			return true
		})
	}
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
