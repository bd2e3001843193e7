package isa

import (
	"cmp"
	"math"
	"slices"

	"github.com/gohal/gohal/internal/sim/access"
)

// byteSet is a set of addresses. It has a bit for each byte of the pages that it touches,
// so an access costs the same wherever it lies, and nothing is sorted but those pages.
type byteSet struct {
	pages   []*bitPage
	index   map[uint64]*bitPage
	recent  [1 << recentBits]pageSlot // a cache of index
	stripes stripeCache
	ranges  []access.Access // what no longer has pages
}

const (
	bitPageBytes = 4096
	recentBits   = 10
	// maxBitPages bounds a set's memory to 9 MB. Past it, the pages are turned into ranges.
	maxBitPages = 1 << 14
)

type bitPage struct {
	number uint64 // its address, in pages
	words  [bitPageBytes / 64]uint64
}

// set sets the bits of a range that lies within one word.
func (p *bitPage) set(addr, size uint64) {
	p.words[addr%bitPageBytes/64] |= math.MaxUint64 >> (-size % 64) << (addr % 64)
}

// runs yields the address and size of each run of set bits, in order. Runs may touch.
func (p *bitPage) runs(yield func(addr, size uint64) bool) {
	start, full := p.number*bitPageBytes, 0
	for full < len(p.words) && p.words[full] == math.MaxUint64 { // usually all are
		full++
	}
	if full > 0 && !yield(start, 64*uint64(full)) {
		return
	}
	for i := full; i < len(p.words); i++ {
		for low, end := range runsOf(p.words[i]) {
			if !yield(start+uint64(64*i+low), uint64(end-low)) {
				return
			}
		}
	}
}

// pageSlot repeats a page's number, so that a look-up does not have to touch the page.
type pageSlot struct {
	number uint64
	page   *bitPage
}

var bitPages pool[bitPage]

// spread hashes x to a number of so many bits. It parts the rows of a matrix, which often lie a power of two apart.
func spread(x uint64, bits uint) uint64 {
	const goldenRatio = 0x9e3779b97f4a7c15
	return x * goldenRatio >> (64 - bits)
}

func (s *byteSet) slot(number uint64) *pageSlot { return &s.recent[spread(number, recentBits)] }

// word returns the bits of the 64 aligned bytes around addr.
func (s *byteSet) word(addr uint64) *uint64 {
	return &s.page(addr / bitPageBytes).words[addr%bitPageBytes/64]
}

// add adds size bytes from addr on.
func (s *byteSet) add(addr, size uint64) {
	for size > 0 {
		p, inPage := s.page(addr/bitPageBytes), min(size, bitPageBytes-addr%bitPageBytes)
		for size -= inPage; inPage > 0; {
			n := min(inPage, 64-addr%64)
			p.set(addr, n)
			addr, inPage = addr+n, inPage-n
		}
	}
}

// page returns the page with a number, which it makes if need be.
func (s *byteSet) page(number uint64) *bitPage {
	slot := s.slot(number)
	if slot.number == number && slot.page != nil {
		return slot.page
	}
	p := s.index[number]
	if p == nil {
		p = bitPages.Get()
		*p = bitPage{number: number}
		s.insert(p)
	}
	*slot = pageSlot{number, p}
	return p
}

func (s *byteSet) insert(p *bitPage) {
	if len(s.pages) == maxBitPages {
		s.ranges = s.drainPages(nil, access.Access{})
	}
	if s.index == nil {
		s.index = map[uint64]*bitPage{}
	}
	s.pages, s.index[p.number] = append(s.pages, p), p
}

func (s *byteSet) isEmpty() bool {
	return len(s.pages) == 0 && len(s.ranges) == 0 && len(s.stripes.used) == 0
}

// take moves all of another set into s.
func (s *byteSet) take(other *byteSet) {
	if other.isEmpty() {
		return
	}
	other.flushStripes()
	s.ranges = append(s.ranges, other.ranges...)
	for _, from := range other.forget() {
		to := s.index[from.number]
		if to == nil {
			s.insert(from)
			continue
		}
		for i := range to.words {
			to.words[i] |= from.words[i]
		}
		bitPages.Put(from)
	}
}

// forget empties the set. It returns the pages, in a slice that lasts until the set grows again.
func (s *byteSet) forget() []*bitPage {
	const small = 64 // a larger map would be slow to clear for each small dispatch that follows
	pages := s.pages
	for _, p := range pages {
		*s.slot(p.number) = pageSlot{}
	}
	if len(pages) > small {
		s.index = nil
	}
	clear(s.index)
	s.pages, s.ranges = pages[:0], nil
	return pages
}

// drain appends the set's ranges in order, each with the kind and scope of like, and empties the set.
func (s *byteSet) drain(to []access.Access, like access.Access) []access.Access {
	if s.isEmpty() {
		return to
	}
	s.flushStripes()
	return s.drainPages(to, like)
}

// drainPages is drain for all but the stripes.
func (s *byteSet) drainPages(to []access.Access, like access.Access) []access.Access {
	first := len(to)
	emit := func(addr, size uint64) {
		like.Addr, like.Size = addr, size
		if last := len(to) - 1; last >= first && reaches(to[last], addr) {
			extend(&to[last], like)
		} else {
			to = append(to, like)
		}
	}
	slices.SortFunc(s.pages, func(a, b *bitPage) int { return cmp.Compare(a.number, b.number) })
	slices.SortFunc(s.ranges, func(a, b access.Access) int { return cmp.Compare(a.Addr, b.Addr) })
	ranges := s.ranges
	for _, p := range s.forget() {
		for addr, size := range p.runs {
			for ; len(ranges) > 0 && ranges[0].Addr < addr; ranges = ranges[1:] {
				emit(ranges[0].Addr, ranges[0].Size)
			}
			emit(addr, size)
		}
		bitPages.Put(p)
	}
	for _, r := range ranges {
		emit(r.Addr, r.Size)
	}
	return to
}

// reaches reports whether addr lies in a, or right after its end.
func reaches(a access.Access, addr uint64) bool { return addr-a.Addr <= a.Size }

// extend makes a cover b, whose start it reaches.
func extend(a *access.Access, b access.Access) { a.Size = max(a.Size, b.Addr-a.Addr+b.Size) }
