package cp

import (
	"sync"
	"sync/atomic"
)

// UserKernels names the kernels that are the user's, by the address of their descriptor. The zero
// value has none. It is safe for concurrent use.
type UserKernels struct {
	mu      sync.Mutex
	names   map[uint64]string
	changes atomic.Uint64
}

// Add adds a kernel.
func (k *UserKernels) Add(addr uint64, name string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.names == nil {
		k.names = map[uint64]string{}
	}
	k.names[addr] = name
	k.changes.Add(1)
}

// Remove removes a kernel.
func (k *UserKernels) Remove(addr uint64) {
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.names, addr)
	k.changes.Add(1)
}

// kernelLookup is a queue's last answer, which saves it the lock while it repeats a kernel.
type kernelLookup struct {
	addr, changes uint64
	name          string
	found         bool
}

func (k *UserKernels) lookup(addr uint64, last *kernelLookup) (name string, found bool) {
	if last.addr != addr || last.changes != k.changes.Load() {
		k.mu.Lock()
		defer k.mu.Unlock()
		last.addr, last.changes = addr, k.changes.Load()
		last.name, last.found = k.names[addr]
	}
	return last.name, last.found
}
