// Package race finds data races between the waves of one dispatch, in LDS and in global memory.
//
// Two accesses race if they share a byte, one writes, they are not both atomic, and neither happens
// before the other. One happens before another in the same wave, across a workgroup's barrier, or
// when an atomic of the second wave has read what an atomic of the first wrote after it. That follows
// from the code and the values, and not from which wave ran first.
//
// Each byte's shadow remembers its last write, and two unordered accesses of each other kind. A barrier
// is only a count. What waves learn through atomics is in a vector clock.
//
// Machine code says less than its source did. So these are no races:
//   - stores of one value, which compilers let every wave make;
//   - a plain store that may be an atomic one, as [Access.AnyStore] says;
//   - an atomic beside a plain access of one or two bytes, as it may have been widened to its word.
package race

import (
	"fmt"

	"github.com/gohal/gohal/internal/sim/access"
)

// Kind says what an access does.
type Kind uint8

// The kinds of access. All but the first two are atomic.
const (
	Load Kind = iota
	Store
	AtomicLoad
	AtomicStore
	Update // reads, computes and writes
)

func (k Kind) atomic() bool { return k > Store }
func (k Kind) writes() bool { return k != Load && k != AtomicLoad }

// String names the kind as a report does.
func (k Kind) String() string {
	return [...]string{"read", "write", "atomic read", "atomic write", "atomic update"}[k]
}

// Access is one instruction's use of memory.
type Access struct {
	access.Lanes
	PC   uint64
	Kind Kind
	// Acquires is set if an atomic tells the wave the value that it found.
	Acquires bool
	// AnyStore is set if an atomic must take every store for an atomic one, because both are encoded alike.
	AnyStore bool
	// Changes reports whether a [Store] puts another value in any of the bytes from addr to end.
	Changes func(addr, end uint64) bool
}

// Missing is what a race lacks.
type Missing uint8

// What may be missing. With the last two, an atomic orders the accesses but a cache may hide the value.
const (
	nothing Missing = iota
	MissingOrder
	MissingRelease
	MissingAcquire
)

// Party is one of the accesses of a race.
type Party struct {
	Kind       Kind
	PC         uint64
	Group      uint64
	Wave, Lane int
}

// Race is a finding.
type Race struct {
	Addr           uint64 // the first byte that both use
	InLDS          bool
	Earlier, Later Party
	Missing        Missing
}

// Error says what happened, apart from the sites and a global address.
func (r *Race) Error() string {
	place, other, cure := "global memory", "workgroup", "no atomic between them"
	if r.InLDS {
		place = fmt.Sprintf("LDS at offset %d", r.Addr)
	}
	switch {
	case r.Earlier.Group == r.Later.Group:
		other, cure = "wave", "no barrier between them"
	case r.Missing == MissingRelease:
		cure = "an atomic between them but no release fence after the write"
	case r.Missing == MissingAcquire:
		cure = "an atomic between them but no acquire fence before the read"
	}
	return fmt.Sprintf("this %v of %s follows another %s's %v, with %s", r.Later.Kind, place, other, r.Earlier.Kind, cure)
}
