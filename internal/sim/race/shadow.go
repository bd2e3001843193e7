package race

import (
	"math/bits"
	"sync"
)

const (
	pageShift = 12
	pageSize  = 1 << pageShift
)

// page is the shadow of pageSize bytes. All bytes of a cell have one history. Cells start as large
// as the page, and are split only as far as accesses need, so a wave of adjacent lanes takes one.
type page struct {
	mu          sync.Mutex // unused in LDS
	split       uint       // there are 1<<split cells
	columnCount int        // of those that are made

	// Each column has an entry for each cell, or is nil until one is set.
	stores      []*event
	loads       pair
	atomicLoads pair
	updates     pair     // atomics that write
	released    []*clock // by those atomics
}

// pair is two columns of accesses that do not conflict with each other.
type pair [2][]*event

// cells returns those of the bytes from offset to end, which it first makes into whole cells.
func (p *page) cells(offset, end uint64) (from, to int) {
	if (offset|end)<<p.split%pageSize != 0 {
		p.refine(pageShift - uint(bits.TrailingZeros64(offset|end)))
	}
	return int(offset << p.split / pageSize), int(end << p.split / pageSize)
}

func (p *page) refine(split uint) {
	for _, column := range p.columns() {
		*column = repeatEach(*column, split-p.split)
	}
	p.released, p.split = repeatEach(p.released, split-p.split), split
}

// size returns the number of cells in all columns.
func (p *page) size() int { return p.columnCount << p.split }

func (p *page) columns() [7]*[]*event {
	return [...]*[]*event{&p.stores, &p.loads[0], &p.loads[1], &p.atomicLoads[0], &p.atomicLoads[1], &p.updates[0], &p.updates[1]}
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
		*column, p.columnCount = make([]T, 1<<p.split), p.columnCount+1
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

// endInPage returns where the bytes from addr to end leave addr's page. It holds for the last page of all, too.
func endInPage(addr, end uint64) uint64 { return addr + min(end-addr, pageSize-addr%pageSize) }
