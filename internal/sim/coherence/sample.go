package coherence

import (
	"slices"

	"github.com/gohal/gohal/internal/sim/hostos"
)

// lineSize is the unit in which a GPU's shared cache, L2, holds memory.
const lineSize = 128

// extent is the host addresses from start up to end.
type extent struct{ start, end uint64 }

func (s Span) extent() extent { return extent{s.start(), s.end()} }

// widened returns the aligned units of a size that hold e.
func (e extent) widened(size uint64) extent {
	return extent{e.start &^ (size - 1), (e.end + size - 1) &^ (size - 1)}
}

// within returns the part of e that lies in other. It may be empty.
func (e extent) within(other extent) extent {
	return extent{max(e.start, other.start), min(e.end, other.end)}
}

func (e extent) empty() bool { return e.start >= e.end }

// sample is whole lines of memory, and what they held when it was taken. It has addresses and no
// slice, since a line may reach into Go objects that are none of the GPU's business.
type sample struct {
	extent
	held []byte
}

// take makes s a sample of e, and reuses its buffer.
func (s *sample) take(e extent) {
	size := int(e.end - e.start)
	s.extent, s.held = e, slices.Grow(s.held[:0], size)[:size]
	hostos.Peek(s.held, e.start)
}

// appendChanges appends the runs of bytes that now differ from the sample.
func (s *sample) appendChanges(changes []extent) []extent {
	var now [lineSize]byte
	for line := s.start; line < s.end; line += lineSize {
		held := (*[lineSize]byte)(s.held[line-s.start:])
		if hostos.Peek(now[:], line); now == *held {
			continue
		}
		for i := range now {
			switch at, last := line+uint64(i), len(changes)-1; {
			case now[i] == held[i]:
			case last >= 0 && changes[last].end == at:
				changes[last].end++
			default:
				changes = append(changes, extent{at, at + 1})
			}
		}
	}
	return changes
}

// firstChange returns the first run of s's bytes that differ from held, which are those from the
// host address start on.
func (s Span) firstChange(start uint64, held []byte) (Span, bool) {
	common := s.extent().within(extent{start, start + uint64(len(held))})
	if common.empty() {
		return Span{}, false
	}
	s, held = s.clip(common.start, common.end), held[common.start-start:common.end-start]
	if string(s.Data) == string(held) {
		return Span{}, false
	}
	first := 0
	for s.Data[first] == held[first] {
		first++
	}
	end := first
	for end < len(held) && s.Data[end] != held[end] {
		end++
	}
	return s.clip(s.start()+uint64(first), s.start()+uint64(end)), true
}

// touching returns the spans of l that hold any of e.
func (l spans) touching(e extent) spans {
	first := l.search(e.start)
	end := first
	for end < len(l) && l[end].start() < e.end {
		end++
	}
	return l[first:end]
}

// firstIn returns the first part of l that lies in any of the extents.
func (l spans) firstIn(extents []extent) (Span, bool) {
	for _, e := range extents {
		if hit := l.touching(e); len(hit) > 0 {
			common := hit[0].extent().within(e)
			return hit[0].clip(common.start, common.end), true
		}
	}
	return Span{}, false
}
