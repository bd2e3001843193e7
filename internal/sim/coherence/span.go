package coherence

import (
	"cmp"
	"slices"
	"sort"

	"github.com/gohal/gohal/internal/sim/hostos"
)

// Span is a range of memory that a packet used. Spans are compared by where their bytes are in the
// host, so that two GPU addresses of the same memory meet.
type Span struct {
	Addr uint64 // the GPU address
	Data []byte
	// Exposed says that the GPU may cache memory that the host can reach too.
	Exposed bool
	// Bypass says that the memory is never held in the GPU's shared cache.
	Bypass bool
	// BehindBAR is the ID of the GPU whose VRAM this is, if the host writes it across the bus, or else 0.
	BehindBAR uint32
}

func (s Span) start() uint64 { return hostos.Address(s.Data) }
func (s Span) end() uint64   { return s.start() + uint64(len(s.Data)) }

// clip returns the part of s between two host addresses inside it.
func (s Span) clip(start, end uint64) Span {
	s.Addr, s.Data = s.Addr+start-s.start(), s.Data[start-s.start():end-s.start()]
	return s
}

// head returns at most the first n bytes of s.
func (s Span) head(n int) Span {
	s.Data = s.Data[:min(n, len(s.Data))]
	return s
}

// spans are sorted and do not overlap.
type spans []Span

// normalize sorts list in place and cuts away overlaps.
func normalize(list []Span) spans {
	slices.SortFunc(list, func(a, b Span) int { return cmp.Compare(a.start(), b.start()) })
	out, covered := list[:0], uint64(0)
	for _, s := range list {
		if s.end() > covered {
			out = append(out, s.clip(max(s.start(), covered), s.end()))
			covered = s.end()
		}
	}
	return out
}

// search returns the index of the first span that ends after a host address.
func (l spans) search(addr uint64) int {
	return sort.Search(len(l), func(i int) bool { return l[i].end() > addr })
}

// overlap returns the first part of l that other covers too. If cachedOnly, it skips spans that
// bypass the cache.
func (l spans) overlap(other spans, cachedOnly bool) (Span, bool) {
	for _, o := range other {
		for _, s := range l[l.search(o.start()):] {
			if s.start() >= o.end() {
				break
			}
			if !cachedOnly || !s.Bypass {
				return s.clip(max(s.start(), o.start()), min(s.end(), o.end())), true
			}
		}
	}
	return Span{}, false
}

// without returns the parts of l that other does not cover.
func (l spans) without(other spans) spans {
	if _, found := other.overlap(l, false); !found {
		return l
	}
	var out spans
	for _, s := range l {
		at := s.start()
		for _, o := range other[other.search(at):] {
			if o.start() >= s.end() {
				break
			}
			if o.start() > at {
				out = append(out, s.clip(at, o.start()))
			}
			at = o.end()
		}
		if at < s.end() {
			out = append(out, s.clip(at, s.end()))
		}
	}
	return out
}

// outside returns the parts of l that are not between two host addresses.
func (l spans) outside(start, end uint64) spans {
	var inside spans
	for _, s := range l[l.search(start):] {
		if s.start() >= end {
			break
		}
		inside = append(inside, s.clip(max(s.start(), start), min(s.end(), end)))
	}
	return l.without(inside)
}

// kept returns a copy of l that is short enough to remember.
func (l spans) kept() spans { return slices.Clone(l[:min(len(l), maxSpans)]) }
