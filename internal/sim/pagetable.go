package sim

import (
	"maps"
	"slices"
	"syscall"

	"github.com/gohal/gohal/internal/sim/gpumem"
)

// lateChanges are the changes that a render node has accepted and that its GPU does not see yet.
//
// Linux hands such a change to a DMA engine and returns, without a wait or a flush of the TLB.
// Only a map by /dev/kfd does both on every chip, so here the changes take effect at the next one.
type lateChanges struct {
	added   []*gpumem.Mapping
	removed map[*gpumem.Mapping]*buffer // each holds a reference to its buffer
}

// mapLate adds a mapping to g's page table, as a late change.
func (m *Machine) mapLate(g *gpu, mapping *gpumem.Mapping) error {
	for _, other := range slices.Concat(g.late.added, g.Space.Overlapping(mapping.Addr, mapping.Size)) {
		if g.late.removed[other] == nil && other.Addr < mapping.End() && mapping.Addr < other.End() {
			return refuse(syscall.EINVAL, "[%#x, %#x) overlaps the mapping at %#x", mapping.Addr, mapping.End(), other.Addr)
		}
	}
	g.late.added = append(g.late.added, mapping)
	return m.settleIfLenient(g)
}

// unmapLate removes a mapping of b from g's page table, as a late change.
func (m *Machine) unmapLate(g *gpu, mapping *gpumem.Mapping, b *buffer) error {
	if i := slices.Index(g.late.added, mapping); i >= 0 {
		g.late.added = slices.Delete(g.late.added, i, i+1)
		return nil
	}
	b.refs++
	g.late.removed[mapping] = b
	return m.settleIfLenient(g)
}

// settleIfLenient lets the page table win the race, as on hardware it mostly does.
func (m *Machine) settleIfLenient(g *gpu) error {
	if !m.config.Lenient {
		return nil
	}
	return m.settle(g)
}

// settle makes g see its late changes.
func (m *Machine) settle(g *gpu) error {
	maps.DeleteFunc(g.late.removed, func(mapping *gpumem.Mapping, b *buffer) bool {
		if mapping.Queues.Load() > 0 { // a queue has since been built on it
			return false
		}
		g.Unmap(mapping)
		m.unref(b)
		return true
	})
	for ; len(g.late.added) > 0; g.late.added = g.late.added[1:] {
		if err := g.Space.Map(g.late.added[0]); err != nil {
			return err
		}
	}
	return nil
}
