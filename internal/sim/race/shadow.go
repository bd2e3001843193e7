package race

import (
	"math/bits"
	"sync"
	"sync/atomic"
)

const (
	pageShift = 12
	pageSize  = 1 << pageShift
	// regionPages is how many pages a table has.
	regionPages = 512
	// maxCells bounds the shadow of global memory, at 8 bytes for a cell of a column. Pages beyond it are not checked.
	maxCells = 1 << 27
)

// page is the shadow of pageSize bytes. All bytes of a cell have one history. Cells start as large
// as the page, and are split only as far as accesses need, so a wave of adjacent lanes takes one.
type page struct {
	mu    sync.Mutex // unused in LDS
	split uint       // there are 1<<split cells

	// Each column has an entry for each cell, or is nil until one is set.
	stores   []*event
	loads    pair
	updates  pair     // atomics that write
	released []*clock // by those atomics
}

// pair is two columns of accesses that do not conflict with each other.
type pair [2][]*event

// cells returns those of the bytes from offset to end, which it first makes into whole cells.
func (p *page) cells(offset, end uint64) (from, to int) {
	if need := pageShift - uint(bits.TrailingZeros64(offset|end|pageSize)); need > p.split {
		by := need - p.split
		for _, column := range p.columns() {
			*column = repeatEach(*column, by)
		}
		p.released, p.split = repeatEach(p.released, by), need
	}
	return int(offset >> (pageShift - p.split)), int(end >> (pageShift - p.split))
}

func (p *page) columns() [5]*[]*event {
	return [...]*[]*event{&p.stores, &p.loads[0], &p.loads[1], &p.updates[0], &p.updates[1]}
}

// size returns the number of cells in all columns.
func (p *page) size() int {
	return len(p.stores) + len(p.loads[0]) + len(p.loads[1]) + len(p.updates[0]) + len(p.updates[1]) + len(p.released)
}

// forget clears the page, and keeps its memory.
func (p *page) forget() {
	for _, column := range p.columns() {
		clear(*column)
	}
	clear(p.released)
}

// repeatEach returns a column with each entry 1<<shift times.
func repeatEach[T any](column []T, shift uint) []T {
	if column == nil {
		return nil
	}
	longer := make([]T, len(column)<<shift)
	for i := range longer {
		longer[i] = column[i>>shift]
	}
	return longer
}

// made returns a column of p, which it makes if need be.
func made[T any](p *page, column *[]T) []T {
	if *column == nil {
		*column = make([]T, 1<<p.split)
	}
	return *column
}

// part returns some cells of a column, or none if it is nil.
func part[T any](column []T, from, to int) []T {
	if column == nil {
		return nil
	}
	return column[from:to]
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

func nextPage(addr uint64) uint64 { return addr&^(pageSize-1) + pageSize }
