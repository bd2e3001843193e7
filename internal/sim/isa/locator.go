package isa

import (
	"slices"

	"github.com/gohal/gohal/internal/sim/race"
)

// Locator finds the instructions of a finished dispatch by the memory that they used. The zero value finds none.
type Locator struct {
	detector *race.Detector
	code     *codeCache
	entry    uint64
	lanes    int
	grid     geometry
}

func (d *dispatch) locator() Locator {
	return Locator{d.detector, d.code, d.program.entry, d.program.lanes, d.geometry()}
}

// IsSmall reports whether l holds so little memory that it is worth keeping.
func (l *Locator) IsSmall() bool { return l.detector == nil || l.detector.Cells() <= 1<<18 }

// Site returns where the dispatch wrote the byte at addr, or else where it read it. It is nil if that is not known.
func (l *Locator) Site(addr uint64, wrote bool) *Site {
	if l.detector == nil {
		return nil
	}
	p, found := l.detector.Latest(addr, wrote)
	if !found {
		return nil
	}
	return l.siteOf(p)
}

// siteOf describes an access of any workgroup, which may have ended.
func (l *Locator) siteOf(p race.Party) *Site {
	site := &Site{PC: p.PC, Offset: int64(p.PC - l.entry)}
	if at := l.code.originAt(p.PC); at != nil {
		site.Mnemonic, site.Encoding = at.name, slices.Clone(at.words)
	}
	var size [3]uint32
	site.Workgroup, size = l.grid.group(p.Group)
	site.WorkItem = workItemIn(size, uint32(p.Wave*l.lanes+p.Lane))
	return site
}

// originAt returns the compiled instruction at pc, or nil.
func (c *codeCache) originAt(pc uint64) *origin {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for _, b := range c.blocks {
		if i := slices.IndexFunc(b.origins, func(at origin) bool { return at.pc == pc }); i >= 0 {
			return &b.origins[i]
		}
	}
	return nil
}
