package isa

import (
	"slices"
	"sync"

	"github.com/gohal/gohal/internal/sim/access"
)

// slotTable allocates scratch memory to workgroups. A slot is one wave's share. Dispatches
// that run at once use the same table, since they may share a queue's scratch.
type slotTable struct {
	mu       sync.Mutex
	taken    []access.Access // sorted by address
	released chan struct{}   // closed by the next release, if anybody waits
}

// take reserves size bytes in the queue's scratch. If there is no room, it returns
// a channel that is closed at the next release.
func (t *slotTable) take(s *Scratch, size uint64) (uint64, <-chan struct{}) {
	t.mu.Lock()
	defer t.mu.Unlock()
	addr, i := s.Base, 0
	for ; i < len(t.taken) && t.taken[i].Addr < addr+size; i++ {
		addr = max(addr, t.taken[i].Addr+t.taken[i].Size)
	}
	if addr-s.Base+size <= uint64(s.Waves)*uint64(s.WaveSize) {
		t.taken = slices.Insert(t.taken, i, access.Access{Addr: addr, Size: size})
		return addr, nil
	}
	if t.released == nil {
		t.released = make(chan struct{})
	}
	return 0, t.released
}

func (t *slotTable) release(addr uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.taken = slices.DeleteFunc(t.taken, func(a access.Access) bool { return a.Addr == addr })
	if t.released != nil {
		close(t.released)
		t.released = nil
	}
}
