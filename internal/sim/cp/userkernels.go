package cp

import (
	"sync"
	"sync/atomic"
)

// UserKernel describes a kernel of the user's.
type UserKernel struct {
	Name string
	// ArgumentBytes is how much of the argument block is the user's own, and may hold pointers.
	ArgumentBytes uint32
}

// UserKernels holds the kernels that are the user's, by the address of their descriptor. The zero
// value has none. It is safe for concurrent use.
type UserKernels struct {
	mu      sync.Mutex
	known   map[uint64]*UserKernel
	changes atomic.Uint64
}

// Add adds a kernel.
func (k *UserKernels) Add(addr uint64, kernel UserKernel) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.known == nil {
		k.known = map[uint64]*UserKernel{}
	}
	k.known[addr] = &kernel
	k.changes.Add(1)
}

// Remove removes a kernel.
func (k *UserKernels) Remove(addr uint64) {
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.known, addr)
	k.changes.Add(1)
}

// kernelLookup is a queue's last answer, which saves it the lock while it repeats a kernel.
type kernelLookup struct {
	addr, changes uint64
	kernel        *UserKernel
}

// lookup returns nil for a kernel that is not the user's.
func (k *UserKernels) lookup(addr uint64, last *kernelLookup) *UserKernel {
	if last.addr != addr || last.changes != k.changes.Load() {
		k.mu.Lock()
		defer k.mu.Unlock()
		last.addr, last.changes = addr, k.changes.Load()
		last.kernel = k.known[addr]
	}
	return last.kernel
}

func (k *UserKernel) name() string {
	if k == nil {
		return ""
	}
	return k.Name
}
