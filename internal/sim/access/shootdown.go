package access

import (
	"sync"
	"sync/atomic"
)

// Shootdown takes windows back from a running dispatch. A kernel that calls the host may have
// it unmap memory that the kernel has used, as its free does. The zero value is ready.
type Shootdown struct {
	allowed atomic.Bool
	// holders is read-locked by each goroutine that may hold a window. waiting counts those who want it.
	holders sync.RWMutex
	waiting atomic.Int32
}

// Allow says whether the dispatch can outlive a mapping that it has used.
func (s *Shootdown) Allow(allowed bool) { s.allowed.Store(allowed) }

// Allowed returns what Allow was last told.
func (s *Shootdown) Allowed() bool { return s.allowed.Load() }

// Enter is called by a goroutine that will hold windows. Until Leave, it often calls Yield.
func (s *Shootdown) Enter() { s.holders.RLock() }

// Leave undoes Enter.
func (s *Shootdown) Leave() { s.holders.RUnlock() }

// Yield lets a Flush through. If it reports true, the caller forgets its windows.
func (s *Shootdown) Yield() bool {
	if s.waiting.Load() == 0 {
		return false
	}
	s.Leave()
	s.Enter()
	return true
}

// Flush returns once no window from before the call can be used.
func (s *Shootdown) Flush() {
	s.waiting.Add(1)
	s.holders.Lock()
	defer s.holders.Unlock()
	s.waiting.Add(-1)
}
