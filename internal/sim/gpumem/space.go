package gpumem

import (
	"fmt"
	"slices"
	"sort"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/gohal/gohal/internal/sim/access"
)

// Caching is how a GPU caches a mapping.
type Caching uint8

// The kinds of caching.
const (
	CoarseGrained Caching = iota
	FineGrained
	Uncached
)

// Mapping is an entry of a page table.
type Mapping struct {
	Addr, Size uint64
	Memory     *Memory
	Offset     uint64 // of Addr in Memory
	Perm       access.Perm
	Caching    Caching
	Local      bool // the memory is this GPU's own, and not across the bus

	// Queues counts the queues that are built on the mapping. It cannot be removed before they are.
	Queues atomic.Int32
}

// End returns the first address past the mapping.
func (m *Mapping) End() uint64 { return m.Addr + m.Size }

// Host returns where the mapping's first byte is in this process.
func (m *Mapping) Host() uint64 { return m.Memory.host + m.Offset }

// Bytes returns the size bytes at addr, which the mapping must contain, as they are.
func (m *Mapping) Bytes(addr, size uint64) []byte {
	return m.Memory.Bytes(addr-m.Addr+m.Offset, size)
}

// Touch is like Bytes, for a caller that will read or write them.
func (m *Mapping) Touch(addr, size uint64) []byte {
	for at := addr; at < addr+size; {
		w := m.window(at)
		at = w.Addr + uint64(len(w.Data))
	}
	return m.Bytes(addr, size)
}

func (m *Mapping) window(addr uint64) access.Window {
	start, end := m.Memory.touch(addr - m.Addr + m.Offset)
	start, end = max(start, m.Offset), min(end, m.Offset+m.Size)
	return access.Window{
		Addr: m.Addr + start - m.Offset, Data: m.Memory.Bytes(start, end-start), Perm: m.Perm,
		FineGrained: m.Caching != CoarseGrained, Remote: !m.Local,
	}
}

// PageFault is an access that the page table does not allow.
type PageFault struct {
	Addr    uint64
	Lacking access.Perm // 0 if nothing is mapped there
}

func (f *PageFault) Error() string {
	problem := "is not mapped on this GPU"
	switch {
	case f.Lacking&access.PermExecute != 0:
		problem = "is not executable"
	case f.Lacking&access.PermWrite != 0:
		problem = "is not writable"
	case f.Lacking != 0:
		problem = "is not readable"
	}
	return fmt.Sprintf("address %#x %s", f.Addr, problem)
}

// Space is the page table of one GPU. The zero value is empty. It is safe for concurrent use.
type Space struct {
	mu       sync.RWMutex
	mappings []*Mapping // sorted
	views    []*View    // those that are open
}

// search returns the index of the first mapping that ends above addr. It needs mu.
func (s *Space) search(addr uint64) int {
	return sort.Search(len(s.mappings), func(i int) bool { return s.mappings[i].End() > addr })
}

// find needs mu.
func (s *Space) find(addr uint64) *Mapping {
	if i := s.search(addr); i < len(s.mappings) && s.mappings[i].Addr <= addr {
		return s.mappings[i]
	}
	return nil
}

// Find returns the mapping that contains addr, or nil. Nothing keeps it mapped.
func (s *Space) Find(addr uint64) *Mapping {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.find(addr)
}

// Overlapping returns the mappings that contain any of the size bytes at addr, in order.
func (s *Space) Overlapping(addr, size uint64) []*Mapping {
	s.mu.RLock()
	defer s.mu.RUnlock()
	rest := s.mappings[s.search(addr):]
	return slices.Clone(rest[:sort.Search(len(rest), func(i int) bool { return rest[i].Addr >= addr+size })])
}

// Len returns the number of mappings.
func (s *Space) Len() int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return len(s.mappings)
}

// Map adds a mapping that overlaps no other.
func (s *Space) Map(m *Mapping) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := s.search(m.Addr)
	if i < len(s.mappings) && s.mappings[i].Addr < m.End() {
		return fmt.Errorf("%w: [%#x, %#x) overlaps the mapping at %#x", syscall.EINVAL, m.Addr, m.End(), s.mappings[i].Addr)
	}
	s.mappings = slices.Insert(s.mappings, i, m)
	return nil
}

// Unmap removes a mapping of this space. Each open view that has used it gets a page fault, and
// Unmap returns when they have closed: after that, nothing touches the memory through this space.
func (s *Space) Unmap(m *Mapping) {
	var waits []func()
	s.mu.Lock()
	i := s.search(m.Addr)
	s.mappings = slices.Delete(s.mappings, i, i+1)
	for _, v := range s.views {
		if wait := v.revoke(m); wait != nil {
			waits = append(waits, wait)
		}
	}
	s.mu.Unlock()
	for _, wait := range waits {
		wait()
	}
}

// Use calls f, which must be brief, with the size bytes at addr. They must lie in one mapping.
// The error is a [*PageFault].
func (s *Space) Use(addr, size uint64, need access.Perm, f func([]byte)) error {
	return s.UseMapping(addr, size, need, func(_ *Mapping, b []byte) { f(b) })
}

// UseMapping is like [Space.Use], and also gives f the mapping.
func (s *Space) UseMapping(addr, size uint64, need access.Perm, f func(*Mapping, []byte)) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	m := s.find(addr)
	switch {
	case m == nil:
		return &PageFault{Addr: addr}
	case size > m.End()-addr:
		return &PageFault{Addr: m.End()}
	case need&^m.Perm != 0:
		return &PageFault{Addr: addr, Lacking: need &^ m.Perm}
	}
	f(m, m.Touch(addr, size))
	return nil
}
