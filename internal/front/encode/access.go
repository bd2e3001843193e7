package encode

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/core"
)

// Mode says how a command uses a span.
type Mode uint8

// The bits of a mode.
const (
	// Write is set unless the span is known to be only read.
	Write Mode = 1 << iota
	// Exact is set if every byte of the span is accessed, as by a transfer. A kernel
	// may access any part of its binding.
	Exact
	// NoAlias forbids overlap with the same command's other accesses, unless neither
	// writes. Copies and restrict parameters have it.
	NoAlias
)

// Access is one command's use of a span.
type Access struct {
	core.Span
	Mode Mode
	// Align is what the span's address must be a multiple of.
	Align uint8
	// Param is the index of the kernel's parameter, for a dispatch's argument.
	Param int32
	// Command is the command's number in its recording.
	Command int32
}

// start returns where the access begins. For fixed memory, space is nil and start
// is an address. Otherwise space is the memory, and start an offset into it.
func (a *Access) start() (space *core.Memory, start uint64) {
	if a.Memory.Placement != core.Fixed {
		return a.Memory, uint64(a.Offset)
	}
	return nil, a.Memory.Base.Address + uint64(a.Offset)
}

func (a *Access) overlaps(b *Access) bool {
	aSpace, aStart := a.start()
	bSpace, bStart := b.start()
	return aSpace == bSpace && a.Length > 0 && b.Length > 0 &&
		aStart < bStart+uint64(b.Length) && bStart < aStart+uint64(a.Length)
}

// checkAlignment checks the address. For a slot or an alloca it checks only the
// offset; the base is checked later.
func (a *Access) checkAlignment() error {
	if _, start := a.start(); a.Align > 1 && start%uint64(a.Align) != 0 {
		return fmt.Errorf("%w: offset %d of %v is not aligned to %d bytes", hal.ErrInvalidArgument, a.Offset, a.Memory, a.Align)
	}
	return nil
}

// checkNoAlias refuses overlap among one command's accesses where it is forbidden.
func (b *Builder) checkNoAlias(accesses []Access) error {
	// Up to this many, comparing every pair is quicker than sorting.
	const few = 16
	var x, y *Access
	if len(accesses) <= few {
		x, y = findAliasByPairs(accesses)
	} else {
		x, y = findOverlap(b.sortedCopy(accesses), Write|NoAlias, mustNotAlias)
	}
	if x == nil {
		return nil
	}
	return fmt.Errorf("%w: the %d bytes at offset %d and the %d at offset %d of %v overlap, "+
		"which a copy or a restrict parameter does not allow", hal.ErrHazard, x.Length, x.Offset, y.Length, y.Offset, x.Memory)
}

func mustNotAlias(a, b *Access) bool { return (a.Mode|b.Mode)&(Write|NoAlias) == Write|NoAlias }

func findAliasByPairs(accesses []Access) (a, b *Access) {
	for i := range accesses {
		for j := i + 1; j < len(accesses); j++ {
			if a, b := &accesses[i], &accesses[j]; mustNotAlias(a, b) && a.overlaps(b) {
				return a, b
			}
		}
	}
	return nil, nil
}

// sortedCopy returns accesses in the order of byStart. The copy lasts until the next call.
func (b *Builder) sortedCopy(accesses []Access) []Access {
	b.sorted = append(b.sorted[:0], accesses...)
	slices.SortFunc(b.sorted, byStart)
	return b.sorted
}

func byStart(a, b Access) int {
	aSpace, aStart := a.start()
	bSpace, bStart := b.start()
	if aSpace != bSpace {
		return cmp.Compare(reflect.ValueOf(aSpace).Pointer(), reflect.ValueOf(bSpace).Pointer())
	}
	return cmp.Compare(aStart, bStart)
}

// checkConcurrent refuses accesses that conflict, among commands with no barrier
// between them. Two kernels never conflict here, since they may use different parts
// of one binding. It reorders accesses.
func checkConcurrent(accesses []Access) error {
	if !slices.ContainsFunc(accesses, func(a Access) bool { return a.Mode&Exact != 0 }) {
		return nil
	}
	slices.SortFunc(accesses, byStart)
	a, b := findOverlap(accesses, Write|Exact, func(a, b *Access) bool {
		return a.Command != b.Command && (a.Mode|b.Mode)&(Write|Exact) == Write|Exact
	})
	if a == nil {
		return nil
	}
	return fmt.Errorf("%w: commands %d and %d both use offset %d of %v, and one may write it; "+
		"put a barrier between them, or pass a read-only or smaller subspan",
		hal.ErrHazard, min(a.Command, b.Command), max(a.Command, b.Command), a.Offset, a.Memory)
}

// findOverlap returns two of the sorted accesses that overlap and conflict, the later
// one first, or else nil. Of their modes, conflict looks only at the given bits.
func findOverlap(sorted []Access, bits Mode, conflict func(a, b *Access) bool) (a, b *Access) {
	// Of the earlier accesses of each mode, only the one that ends last matters.
	var furthest [Write | Exact | NoAlias + 1]*Access
	for i := range sorted {
		a := &sorted[i]
		for _, b := range furthest[:bits+1] {
			if b != nil && conflict(a, b) && a.overlaps(b) {
				return a, b
			}
		}
		if last := &furthest[a.Mode&bits]; *last == nil || a.endsAfter(*last) {
			*last = a
		}
	}
	return nil, nil
}

func (a *Access) endsAfter(b *Access) bool {
	aSpace, aStart := a.start()
	bSpace, bStart := b.start()
	return aSpace != bSpace || aStart+uint64(a.Length) > bStart+uint64(b.Length)
}
