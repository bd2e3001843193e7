package alloc

import (
	"fmt"
	"math"
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/addrmap"
	"github.com/gohal/gohal/internal/base/raw"
	"github.com/gohal/gohal/internal/front/core"
)

// index makes m, which no pool holds, findable.
func (a *Allocator) index(m *core.Memory) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, start := range starts(m) {
		a.byAddress.Insert(start, m.Base.Length, m)
	}
}

func (a *Allocator) unindex(m *core.Memory) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, start := range starts(m) {
		a.byAddress.Delete(start, m)
	}
}

// starts returns m's address on the device and, if it is pinned, on the host.
func starts(m *core.Memory) []uint64 {
	if m.Type == hal.HostPinned {
		return []uint64{m.Base.Address, raw.Address(m.Whole.Bytes())}
	}
	return []uint64{m.Base.Address}
}

// Lookup returns the application's open memory that holds a device address, or
// the host address of pinned memory, with the offset into it. The memory is nil
// if there is none.
func (a *Allocator) Lookup(address uint64) (*core.Memory, int64) {
	return a.find(address, func(m *core.Memory, _ int64) bool { return !m.Closed() && m.Lifetime() != core.Internal })
}

// find is Lookup for any live memory that suits accepts. It prefers an allocation to
// an import of a part of it.
func (a *Allocator) find(address uint64, suits func(m *core.Memory, offset int64) bool) (*core.Memory, int64) {
	for i := range a.heaps {
		if m := a.heaps[i].pool.Find(address); m != nil {
			// A block is rounded up, and the bytes past its buffer's end belong to nobody.
			if offset := int64(address - m.Base.Address); offset < m.Base.Length && suits(m, offset) {
				return m, offset
			}
		}
	}
	a.mu.RLock()
	defer a.mu.RUnlock()
	for m, offset := range a.byAddress.Holding(address) {
		if suits(m, offset) {
			return m, offset
		}
	}
	return nil, 0
}

// Nearest says where an address lies in relation to the nearest buffer. It is empty if all are far off.
func (a *Allocator) Nearest(address uint64) string {
	a.mu.RLock()
	candidates := slices.Collect(a.byAddress.Neighbours(address))
	for m := range a.byAddress.Holding(address) {
		candidates = append(candidates, m)
	}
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
		if distance < least && addrmap.IsNear(distance, end-start) && m.Lifetime() != core.Internal {
			description, least = fmt.Sprintf("%s %v at %#x", place, m, start), distance
		}
	}
	return description
}
