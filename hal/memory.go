package hal

import (
	"context"
	"fmt"
)

// MemoryType says where memory lies and who can reach it.
type MemoryType uint8

// The memory types.
const (
	// DeviceLocal is a GPU's own memory: the fastest for kernels. The host
	// cannot map it.
	DeviceLocal MemoryType = iota
	// HostPinned is host memory that every GPU can access. The host can map it.
	HostPinned
	// HostVisible is a GPU's memory that the host can map. It needs
	// [CapHostVisible], and is slower for kernels than DeviceLocal.
	HostVisible
)

// String returns the type's name.
func (t MemoryType) String() string {
	switch t {
	case DeviceLocal:
		return "device-local"
	case HostPinned:
		return "host-pinned"
	case HostVisible:
		return "host-visible"
	}
	return fmt.Sprintf("MemoryType(%d)", uint8(t))
}

// MemoryFlags adjusts an allocation or an import.
type MemoryFlags uint32

// The memory flags.
const (
	// Shareable gives device-local memory an allocation of its own, so that
	// it can be exported to another process without exposing anything else.
	Shareable MemoryFlags = 1 << iota
	// Uncached keeps memory out of the GPUs' caches, so that running kernels see each
	// other's writes to it. It needs [CapUncached] for host memory, and
	// [CapUncachedDevice] for device-local memory.
	Uncached
	// IOMemory says that imported host memory is another device's registers
	// or memory. It needs [CapUncached].
	IOMemory
)

// Alignment is the least alignment of every [Buffer] that Allocate returns.
const Alignment = 256

// Allocation is a request for memory.
type Allocation struct {
	// Size is at least 1.
	Size  int64
	Type  MemoryType
	Flags MemoryFlags
	// GPU owns device memory. For host memory it is a hint of locality.
	GPU int
}

// Buffer is a range of memory that a driver allocated or imported.
type Buffer interface {
	// Address returns the address at which kernels find the first byte.
	Address() uint64
	// Size returns the length in bytes.
	Size() int64
	// Bytes returns the host's view, or nil if the host has none. Host writes
	// are seen by every later submission, and a submission's writes are seen
	// here once its signal has been reached.
	Bytes() []byte
	// Close releases the memory. No work is using it.
	Close() error
}

// Imported is a buffer that came from elsewhere, with what the driver found out.
type Imported struct {
	Buffer Buffer
	Type   MemoryType
	GPU    int
}

// HostImporter is a [Device] with [CapPinHost].
type HostImporter interface {
	// PinHost makes host accessible to every GPU until the buffer is closed.
	// It is not empty and overlaps no other pinned range.
	PinHost(host []byte, flags MemoryFlags) (Buffer, error)
}

// PointerImporter is a [Device] with [CapAdoptPointer].
type PointerImporter interface {
	// AdoptPointer wraps memory that other code in this process allocated,
	// without owning it. An unknown address matches [ErrNotFound], and a size
	// past the allocation's end [ErrOutOfRange].
	AdoptPointer(address uint64, size int64) (Imported, error)
}

// DMABufSharer is a [Device] with [CapDMABuf].
type DMABufSharer interface {
	// ExportDMABuf returns a new descriptor, and the place in it of b, which
	// was allocated [Shareable].
	ExportDMABuf(b Buffer) (fd int, offset int64, err error)
	// ImportDMABuf maps a whole dma-buf. The descriptor stays the caller's.
	ImportDMABuf(fd int) (Imported, error)
}

// IPCSharer is a [Device] with [CapIPC].
type IPCSharer interface {
	// ExportIPC returns a token by which other processes can open b, which
	// was allocated [Shareable], until b is closed.
	ExportIPC(b Buffer) ([]byte, error)
	// ImportIPC opens the whole buffer behind a token. The token comes from
	// outside, so it may be anything.
	ImportIPC(token []byte) (Imported, error)
}

// Access is what kernels may do with mapped virtual memory.
type Access uint8

// The kinds of access.
const (
	// ReadWrite allows all accesses.
	ReadWrite Access = iota
	// ReadOnly makes a write fault.
	ReadOnly
	// NoAccess makes every access fault, but keeps the contents.
	NoAccess
)

// Reserver is a [Device] with [CapVirtualMemory].
type Reserver interface {
	// PageSize returns the least size of a page, a power of two.
	PageSize() int64
	// Reserve sets aside size bytes of addresses, a multiple of PageSize, for
	// one GPU's memory.
	Reserve(gpu int, size int64) (Reservation, error)
}

// Reservation is a range of addresses that is backed page by page. Calls do
// not overlap. Protect and Unmap get exactly a range that Map got, and all is
// unmapped before Close.
type Reservation interface {
	Buffer
	// Map backs a range with new device memory that allows [ReadWrite].
	Map(offset, size int64) error
	// Protect changes what kernels may do with a range.
	Protect(offset, size int64, access Access) error
	// Unmap frees a range's memory.
	Unmap(offset, size int64) error
}

// PageSharer is a [Reservation] of a device with [CapSharedPages].
type PageSharer interface {
	// Share is Map with the memory that source has at sourceOffset, which is exactly a
	// range that Map or Share got. Source is for the same GPU, may be this reservation,
	// and gets no other call meanwhile. The memory is freed by its last Unmap.
	Share(offset int64, source Reservation, sourceOffset, size int64) error
}

// Reclaimer is a [Device] that allocates memory where no call could return
// [ErrOutOfMemory], such as scratch for a kernel that is about to start. After a call
// that does return it, the front empties its caches and calls again.
type Reclaimer interface {
	// SetReclaim is called once, before any work. The function gives the front's cached
	// memory back, by closing buffers. Any goroutine may call it, but not from within
	// Allocate or a buffer's Close.
	SetReclaim(reclaim func())
}

// DMACopier is a [Device] with [CapDMA].
type DMACopier interface {
	// CopyDMA copies between host memory and a GPU's, outside any queue. It
	// returns when the copy has ended. The front cancels ctx only to close
	// the device or after a fault. With [CapOrderedDMA], it returns [ErrQueueFull]
	// if the engine is waiting for a queue's work, and the front uses a queue instead.
	CopyDMA(ctx context.Context, gpu int, target, source Range) error
}
