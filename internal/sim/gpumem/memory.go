// Package gpumem is the memory of the virtual GPU: the bytes behind a buffer, and a page table.
package gpumem

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/sim/hostos"
)

const (
	// chunkSize is how much garbage the first touch of fresh memory writes.
	chunkSize = 64 << 10
	// eagerChunks is how many chunks get garbage before the CPU, whose touches go unseen, is let in.
	eagerChunks = 4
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

	// Until it is shared, each chunk is filled with garbage when first touched.
	touchMu sync.Mutex
	touched []atomic.Uint64 // a bit for each chunk
	seed    uint64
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
	data, err := hostos.Map(fd, size)
	if err != nil {
		hostos.Close(fd)
		return nil, err
	}
	m := &Memory{host: hostos.Address(data), size: size, fd: fd}
	m.shared.Store(true)
	// Only Export needs the descriptor, so most of them are left to the program.
	if keptFiles.Add(1) > hostos.DescriptorLimit()/4 {
		m.closeFile()
	}
	return m, nil
}

// Borrow returns memory that the process has mapped itself.
func Borrow(addr, size uint64) (*Memory, error) {
	if !hostos.Usable(addr, size) {
		return nil, fmt.Errorf("%w: the %d bytes at %#x are not all writable memory", syscall.EFAULT, size, addr)
	}
	m := &Memory{host: addr, size: size, borrowed: true, fd: -1}
	m.shared.Store(true)
	return m, nil
}

// Soil makes new memory private to the GPUs, and gives it seeded garbage in place of zeros.
func (m *Memory) Soil(seed uint64) {
	m.seed = seed
	m.touched = make([]atomic.Uint64, (m.chunks()+63)/64)
	m.shared.Store(false)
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

// Export returns a new descriptor that keeps the memory alive.
func (m *Memory) Export() (int, error) {
	if m.fd < 0 {
		return -1, fmt.Errorf("%w: the buffer was made while buffers held a quarter of all descriptors; raise ulimit -n",
			syscall.EMFILE)
	}
	m.share()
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
	m.closeFile()
}

func (m *Memory) closeFile() {
	if m.fd >= 0 {
		hostos.Close(m.fd)
		keptFiles.Add(^uint64(0))
		m.fd = -1
	}
}

func (m *Memory) chunks() uint64 { return (m.Size() + chunkSize - 1) / chunkSize }

func (m *Memory) share() {
	m.touchMu.Lock()
	defer m.touchMu.Unlock()
	for chunk := range min(eagerChunks, m.chunks()) {
		m.soilChunk(chunk)
	}
	m.shared.Store(true)
}

// touch makes the byte at offset ready for use, and returns a ready range around it.
func (m *Memory) touch(offset uint64) (start, end uint64) {
	if m.borrowed {
		// What was pinned starts somewhere in the first page, so only offset is known to be in it.
		return min(offset, kfd.PageSize), m.Size()
	}
	if m.Shared() {
		return 0, m.Size()
	}
	chunk := offset / chunkSize
	word, bit := &m.touched[chunk/64], chunk%64
	if word.Load()>>bit&1 == 0 {
		m.touchMu.Lock()
		m.soilChunk(chunk)
		m.touchMu.Unlock()
	}
	fresh := ^(word.Load() | 1<<bit)
	below := min(uint64(bits.LeadingZeros64(fresh<<(63-bit)))-1, bit)
	above := min(uint64(bits.TrailingZeros64(fresh>>bit)), 64-bit)
	return (chunk - below) * chunkSize, min((chunk+above)*chunkSize, m.Size())
}

// soilChunk needs touchMu.
func (m *Memory) soilChunk(chunk uint64) {
	if m.Shared() || m.touched[chunk/64].Load()>>(chunk%64)&1 != 0 {
		return
	}
	const period = 512
	data := m.Bytes(chunk*chunkSize, min(chunkSize, m.Size()-chunk*chunkSize))
	random := rand.NewPCG(m.seed, chunk)
	for i := 0; i < period; i += 8 {
		// No byte is zero, so that no value of any width passes for a cleared one.
		binary.LittleEndian.PutUint64(data[i:], random.Uint64()|0x4040404040404040)
	}
	for n := period; n < len(data); n *= 2 {
		copy(data[n:], data[:n])
	}
	m.touched[chunk/64].Or(1 << (chunk % 64))
}
