// Package gpumem is the memory of the virtual GPU: the bytes behind a buffer, and a page table.
package gpumem

import (
	"fmt"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/gohal/gohal/internal/base/hostmem"
	"github.com/gohal/gohal/internal/sim/hostos"
)

// keptFiles counts the descriptors that all the memory of this process holds.
var keptFiles atomic.Uint64

// Memory is the bytes of one buffer.
type Memory struct {
	// host is an address and no pointer. Borrowed pages may be in Go's heap, and start at a freed
	// neighbour of what was pinned. The collector ends the process if it finds a pointer to that.
	host, size uint64
	borrowed   bool // if not, the memory is a mapping of ours
	fd         int  // of the file behind it, or -1

	// shared is set once the CPU or another process can reach the memory.
	shared atomic.Bool
	// bar is what [Memory.BehindBAR] returns.
	bar atomic.Uint32

	touchMu sync.Mutex // for changes to the rest
	touched chunkSet   // by a GPU
	// Until VRAM is shared, a chunk that has not been cleared is filled with garbage when first touched.
	garbage *Garbage
	seed    uint64
	cleared chunkSet
	eager   int64 // the bytes that count against garbage
}

// Allocate returns zeroed memory in a file of its own, with the given name.
func Allocate(name string, size uint64) (*Memory, error) {
	fd, err := hostos.MemoryFile(name, size)
	if err != nil {
		return nil, err
	}
	return adopt(fd, size)
}

// Import returns the memory behind a descriptor from [Memory.Export], of any process.
func Import(fd int, size uint64) (*Memory, error) {
	dup, err := hostos.Dup(fd)
	if err != nil {
		return nil, err
	}
	return adopt(dup, size)
}

func adopt(fd int, size uint64) (*Memory, error) {
	data, err := mapFile(fd, size)
	if err != nil {
		hostos.Close(fd)
		return nil, err
	}
	m := &Memory{host: hostos.Address(data), size: size, fd: fd, touched: newChunkSet(size)}
	m.shared.Store(true)
	// Only Export needs the descriptor, so most of them are left to the program.
	if keptFiles.Add(1) > hostos.DescriptorLimit()/4 {
		m.closeFile()
	}
	return m, nil
}

func mapFile(fd int, size uint64) ([]byte, error) {
	if err := hostmem.CheckRuntimeMapping(size); err != nil {
		return nil, fmt.Errorf("%w (%w)", err, syscall.ENOMEM)
	}
	return hostos.Map(fd, size)
}

// Borrow returns memory that the process has mapped itself.
func Borrow(addr, size uint64) (*Memory, error) {
	hostos.AvoidHugePages(addr, size)
	if !hostos.Usable(addr, size) {
		return nil, fmt.Errorf("%w: the %d bytes at %#x are not all writable memory", syscall.EFAULT, size, addr)
	}
	m := &Memory{host: addr, size: size, borrowed: true, fd: -1, touched: newChunkSet(size)}
	m.shared.Store(true)
	return m, nil
}

// Borrows reports whether the memory is the process's own, and holds any of the size bytes at addr.
func (m *Memory) Borrows(addr, size uint64) bool {
	return m.borrowed && m.host < addr+size && addr < m.host+m.size
}

// Size returns the number of bytes.
func (m *Memory) Size() uint64 { return m.size }

// Bytes returns part of the memory as it is. Fresh parts may not have their garbage yet.
func (m *Memory) Bytes(offset, size uint64) []byte {
	return hostos.Slice[byte](m.host+offset, int(m.size-offset))[:size:size]
}

// Shared reports whether anything but this machine's GPUs can reach the memory.
func (m *Memory) Shared() bool { return m.shared.Load() }

// PutBehindBAR says that new memory is VRAM that the CPU can reach, of the GPU with the given ID.
func (m *Memory) PutBehindBAR(gpuID uint32) { m.bar.Store(gpuID) }

// BehindBAR returns that ID, or 0. It is also 0 once the memory has been exported, since another
// machine's GPU may then write it, which looks the same as the CPU.
func (m *Memory) BehindBAR() uint32 { return m.bar.Load() }

// Export returns a new descriptor that keeps the memory alive.
func (m *Memory) Export() (int, error) {
	if m.fd < 0 {
		return -1, fmt.Errorf("%w: the buffer was made while buffers held a quarter of all descriptors; raise ulimit -n",
			syscall.EMFILE)
	}
	m.share()
	m.bar.Store(0)
	return hostos.Dup(m.fd)
}

// MapCPU maps the first size bytes for the CPU, at addr unless that is 0. The mapping is the
// caller's, and keeps the pages alive.
func (m *Memory) MapCPU(addr uintptr, size uint64, prot int) (uintptr, error) {
	if prot != 0 {
		m.share()
	}
	return hostos.Alias(m.Bytes(0, size), addr, prot)
}

// Release gives up the memory. No page table may hold it.
func (m *Memory) Release() {
	if !m.borrowed {
		hostos.Unmap(m.Bytes(0, m.size))
	}
	if m.eager != 0 {
		m.garbage.eager.Add(-m.eager)
	}
	m.closeFile()
}

func (m *Memory) closeFile() {
	if m.fd >= 0 {
		hostos.Close(m.fd)
		keptFiles.Add(^uint64(0))
		m.fd = -1
	}
}
