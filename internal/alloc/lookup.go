package alloc

import (
	"fmt"
	"math"
	"slices"

	"github.com/gohal/gohal/internal/core"
)

// pin is a claimed range of host memory. It keeps its own start, because the
// driver's buffer may be closing. The memory is nil while it is being pinned.
type pin struct {
	memory *core.Memory
	start  uint64
}

// index makes m findable, unless other memory is indexed at its addresses.
func (a *Allocator) index(m *core.Memory) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.byAddress.Insert(m.Base.Address, m.Base.Length, m)
}

func (a *Allocator) unindex(m *core.Memory) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if found, _ := a.byAddress.Find(m.Base.Address); found == m {
		a.byAddress.Delete(m.Base.Address)
	}
}

// Find returns the live memory that holds a device address, or the host address
// of pinned memory, with the offset into it. The memory is nil if there is none.
func (a *Allocator) Find(address uint64) (*core.Memory, int64) {
	for i := range a.heaps {
		// A block's rounding belongs to no buffer.
		if m := a.heaps[i].pool.Find(address); m != nil && address-m.Base.Address < uint64(m.Base.Length) {
			return m, int64(address - m.Base.Address)
		}
	}
	a.mu.RLock()
	defer a.mu.RUnlock()
	if m, ok := a.byAddress.Find(address); ok {
		return m, int64(address - m.Base.Address)
	}
	if p, ok := a.byHostMemory.Find(address); ok && p.memory != nil {
		return p.memory, int64(address - p.start)
	}
	return nil, 0
}

// Nearest says where an address lies in relation to the nearest buffer.
func (a *Allocator) Nearest(address uint64) string {
	a.mu.RLock()
	candidates := slices.Collect(a.byAddress.Neighbours(address))
	a.mu.RUnlock()
	for i := range a.heaps {
		candidates = slices.AppendSeq(candidates, a.heaps[i].pool.Neighbours(address))
	}
	description, least := "", uint64(math.MaxUint64)
	for _, m := range candidates {
		start := m.Base.Address
		end := start + uint64(m.Base.Length)
		distance, place := uint64(0), fmt.Sprintf("offset %d of", address-start)
		if address < start {
			distance, place = start-address, fmt.Sprintf("%d bytes before", start-address)
		} else if address >= end {
			distance, place = address-end+1, fmt.Sprintf("%d bytes past the end of", address-end)
		}
		if distance < least && m.Lifetime() != core.Internal {
			description, least = fmt.Sprintf("%s %v at %#x", place, m, start), distance
		}
	}
	return description
}
