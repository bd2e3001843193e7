package cp

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gohal/gohal/internal/sim/access"
)

// ServiceRange is memory that a driver lends to every kernel, for printf, assert and malloc.
type ServiceRange struct {
	Addr, Size uint64
	// Shared is set if dispatches use it at once, by a protocol of their own. Neither conflicts nor races are then reported.
	Shared bool
}

// ServiceMemory holds such ranges. The zero value has none. It is safe for concurrent use.
type ServiceMemory struct {
	mu     sync.Mutex // for writers of ranges
	ranges atomic.Pointer[[]ServiceRange]
}

// Add adds a range until remove is called, once.
func (s *ServiceMemory) Add(r ServiceRange) (remove func()) {
	s.change(func(all []ServiceRange) []ServiceRange { return append(all, r) })
	return func() {
		s.change(func(all []ServiceRange) []ServiceRange {
			i := slices.Index(all, r)
			return slices.Delete(all, i, i+1)
		})
	}
}

func (s *ServiceMemory) change(edit func([]ServiceRange) []ServiceRange) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ranges.Store(new(edit(slices.Clone(s.all()))))
}

func (s *ServiceMemory) all() []ServiceRange {
	if all := s.ranges.Load(); all != nil {
		return *all
	}
	return nil
}

// find returns the range that holds all of an access, or nil.
func (s *ServiceMemory) find(a access.Access) *ServiceRange {
	all := s.all()
	for i := range all {
		if r := &all[i]; a.Size <= r.Size && a.Addr-r.Addr <= r.Size-a.Size {
			return r
		}
	}
	return nil
}

// IsShared reports whether an access lies in a Shared range.
func (s *ServiceMemory) IsShared(a access.Access) bool {
	r := s.find(a)
	return r != nil && r.Shared
}

// allow returns a check that also passes this memory, even what is added while the kernel runs.
func (s *ServiceMemory) allow(check func(access.Access) error) func(access.Access) error {
	return func(a access.Access) error {
		if s.find(a) != nil {
			return nil
		}
		return check(a)
	}
}
