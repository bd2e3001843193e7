package race

import (
	"sync"
	"sync/atomic"
)

const (
	// regionPages is how many pages a table has.
	regionPages = 512
	// maxCells bounds the shadow of global memory, at 8 bytes for a cell of a column. Pages beyond it are not checked.
	maxCells = 1 << 27
)

// Global checks an access to global memory. A [Store] must be yet to happen.
func (w *Wave) Global(a *Access) *Race {
	g, v := w.group, w.begin(a, false)
	for addr, end := range a.Ranges() {
		for ; addr < end; addr = endInPage(addr, end) {
			g.detector.global.apply(v, addr, endInPage(addr, end))
		}
	}
	return w.finish(v)
}

// globalShadow holds the pages of global memory. It is safe for concurrent use.
type globalShadow struct {
	mu      sync.Mutex
	regions map[uint64]*region
	cells   atomic.Int64
}

type region struct {
	index uint64
	pages [regionPages]atomic.Pointer[page]
}

// regionCache spares one workgroup the shadow's lock.
type regionCache [32]*region

// apply takes a visit through the bytes from addr to end, which lie in one page.
func (s *globalShadow) apply(v *visit, addr, end uint64) {
	p := s.page(addr/pageSize, &v.group.regions)
	if p == nil {
		return
	}
	p.mu.Lock()
	before := p.size()
	v.apply(p, addr, end)
	if grown := p.size() - before; grown != 0 {
		s.cells.Add(int64(grown))
	}
	p.mu.Unlock()
}

// page returns the shadow of the page with a number, or nil if there is no room for it.
func (s *globalShadow) page(number uint64, cache *regionCache) *page {
	index := number / regionPages
	cached := &cache[index%uint64(len(cache))]
	if *cached == nil || (*cached).index != index {
		*cached = s.region(index)
	}
	entry := &(*cached).pages[number%regionPages]
	if entry.Load() == nil && s.cells.Load() < maxCells {
		entry.CompareAndSwap(nil, new(page))
	}
	return entry.Load()
}

func (s *globalShadow) region(index uint64) *region {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.regions[index] == nil {
		s.regions[index] = &region{index: index}
	}
	return s.regions[index]
}
