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
	pages  []*bitPage
	index  map[uint64]*bitPage
	recent [1 << recentBits]*bitPage // a cache of index
	ranges []access.Access           // what no longer has pages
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

var bitPages pool[bitPage]

// slot returns a page's place in the cache. The hash spreads the rows of a matrix, which lie a power of two apart.
func (s *byteSet) slot(number uint64) **bitPage {
	const goldenRatio = 0x9e3779b97f4a7c15
	return &s.recent[number*goldenRatio>>(64-recentBits)]
}

// add adds size bytes from addr on.
func (s *byteSet) add(addr, size uint64) {
	for size > 0 {
		number := addr / bitPageBytes
		p := *s.slot(number)
		if p == nil || p.number != number {
			p = s.page(number)
		}
		n := min(size, 64-addr%64)
		p.words[addr%bitPageBytes/64] |= math.MaxUint64 >> ((64 - n) & 63) << (addr % 64)
		addr, size = addr+n, size-n
	}
}

// page returns the page with a number, which it makes if need be.
func (s *byteSet) page(number uint64) *bitPage {
	p := s.index[number]
	if p == nil {
		if len(s.pages) == maxBitPages {
			s.ranges = s.drain(nil, access.Access{})
		}
		if s.index == nil {
			s.index = map[uint64]*bitPage{}
		}
		p = bitPages.Get()
		*p = bitPage{number: number}
		s.pages, s.index[number] = append(s.pages, p), p
	}
	*s.slot(number) = p
	return p
}

func (s *byteSet) isEmpty() bool { return len(s.pages) == 0 && len(s.ranges) == 0 }

// take moves all of another set into s.
func (s *byteSet) take(other *byteSet) {
	if other.isEmpty() {
		return
	}
	s.ranges = append(s.ranges, other.ranges...)
	for _, from := range other.pages {
		to := s.page(from.number)
		for i := range to.words {
			to.words[i] |= from.words[i]
		}
	}
	other.reset()
}

func (s *byteSet) reset() {
	for _, p := range s.pages {
		*s.slot(p.number) = nil
		delete(s.index, p.number)
		bitPages.Put(p)
	}
	clear(s.pages)
	s.pages, s.ranges = s.pages[:0], nil
}

// drain appends the set's ranges in order, each with the kind and scope of like, and empties the set.
func (s *byteSet) drain(to []access.Access, like access.Access) []access.Access {
	if s.isEmpty() {
		return to
	}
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
	for _, p := range s.pages {
		for i, word := range &p.words {
			for low, end := range runsOf(word) {
				addr := p.number*bitPageBytes + uint64(64*i+low)
				for ; len(ranges) > 0 && ranges[0].Addr < addr; ranges = ranges[1:] {
					emit(ranges[0].Addr, ranges[0].Size)
				}
				emit(addr, uint64(end-low))
			}
		}
	}
	for _, r := range ranges {
		emit(r.Addr, r.Size)
	}
	s.reset()
	return to
}

// reaches reports whether addr lies in a, or right after its end.
func reaches(a access.Access, addr uint64) bool { return addr-a.Addr <= a.Size }

// extend makes a cover b, whose start it reaches.
func extend(a *access.Access, b access.Access) { a.Size = max(a.Size, b.Addr-a.Addr+b.Size) }
