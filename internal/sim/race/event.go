package race

import (
	"math/bits"

	"github.com/gohal/gohal/internal/sim/access"
)

// segment is a wave between two synchronisations. It is immutable.
type segment struct {
	group uint64
	wave  int
	// The barriers that the wave has signalled, and that it has waited for. Only gfx12 can do other work in between.
	arrived, passed uint64
	known           *clock
}

// followsInGroup reports whether program order or a barrier puts e before the segment's next access.
func (s *segment) followsInGroup(e *event) bool {
	return e.group == s.group && (e.wave == s.wave || e.arrived < s.passed)
}

// follows reports whether e happens before the segment's next access.
func (s *segment) follows(e *event) bool {
	return s.followsInGroup(e) || s.known != nil && s.known.of(e.group).covers(e)
}

// clockAt returns what the wave can pass on at a time: all that it knows, and its own accesses.
func (s *segment) clockAt(time, released uint64) *clock {
	own := &progress{passed: s.passed, times: make([]uint64, s.wave+1), released: released}
	own.times[s.wave] = time
	return clockOf(s.group, own).join(s.known)
}

// event is an access as the shadow remembers it. It is immutable.
type event struct {
	*segment
	time     uint64 // on its workgroup's count
	pc       uint64
	kind     Kind
	anyStore bool
	lanes    packedLanes
	// twin is an unordered store of the same value, if this is a store.
	twin *event
}

// followsAny reports whether e happens after a store or one of its twins.
func (e *event) followsAny(store *event) bool {
	for ; store != nil; store = store.twin {
		if e.follows(store) && (store.group != e.group || store.time < e.time) {
			return true
		}
	}
	return false
}

// conflicts reports whether two accesses to one byte need an order.
func (e *event) conflicts(other *event) bool {
	plain, atomic := e, other
	if plain.kind.atomic() {
		plain, atomic = other, e
	}
	switch {
	case plain.kind.atomic(), !plain.kind.writes() && !atomic.kind.writes():
		return false
	case !atomic.kind.atomic():
		return true
	}
	widened := plain.lanes.size < 4 && atomic.lanes.size == 4
	return !widened && (!atomic.anyStore || plain.kind != Store)
}

func (e *event) party(addr uint64) Party {
	return Party{Kind: e.kind, PC: e.pc, Group: e.group, Wave: e.wave, Lane: e.lanes.at(addr)}
}

// packedLanes is just enough to find the lane of an address. It has the low words of the addresses.
type packedLanes struct {
	active       uint64
	size         uint32
	base, stride uint32
	offsets      *[64]uint32 // nil if the lanes lie a stride apart
}

func packLanes(l *access.Lanes) packedLanes {
	first := bits.TrailingZeros64(l.Active)
	stride := l.Offsets[(first+1)&63] - l.Offsets[first]
	start := l.Offsets[first] - uint32(first)*stride
	for rest := l.Active; rest != 0; rest &= rest - 1 {
		if lane := bits.TrailingZeros64(rest) & 63; l.Offsets[lane] != start+uint32(lane)*stride {
			return packedLanes{active: l.Active, size: l.Size, base: uint32(l.Base), offsets: new(*l.Offsets)}
		}
	}
	return packedLanes{active: l.Active, size: l.Size, base: uint32(l.Base) + start, stride: stride}
}

// at returns the first lane that uses the byte at addr.
func (l *packedLanes) at(addr uint64) int {
	for rest := l.active; rest != 0; rest &= rest - 1 {
		lane := bits.TrailingZeros64(rest)
		offset := uint32(lane) * l.stride
		if l.offsets != nil {
			offset = l.offsets[lane]
		}
		if uint32(addr)-l.base-offset < l.size {
			return lane
		}
	}
	return bits.TrailingZeros64(l.active)
}
