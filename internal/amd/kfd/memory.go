package kfd

import "structs"

// MemFlags are the kind and attributes of a buffer (KFD_IOC_ALLOC_MEM_FLAGS_*).
type MemFlags uint32

// The kinds of buffer, of which one is chosen, and then its attributes.
const (
	MemVRAM      MemFlags = 1 << 0
	MemGTT       MemFlags = 1 << 1
	MemUserPtr   MemFlags = 1 << 2
	MemDoorbell  MemFlags = 1 << 3
	MemMMIORemap MemFlags = 1 << 4

	MemExtCoherent  MemFlags = 1 << 24
	MemUncached     MemFlags = 1 << 25
	MemCoherent     MemFlags = 1 << 26 // fine-grained
	MemAQLQueue     MemFlags = 1 << 27 // mapped twice in a row, for GPUs before gfx9
	MemNoSubstitute MemFlags = 1 << 28
	MemPublic       MemFlags = 1 << 29 // VRAM that the CPU can reach, which needs a large BAR
	MemExecutable   MemFlags = 1 << 30
	MemWritable     MemFlags = 1 << 31
)

// The policies of [SetMemoryPolicyArgs].
const (
	CachePolicyCoherent    = 0
	CachePolicyNoncoherent = 1
)

// SetMemoryPolicyArgs sets the default cache policy of a GPU.
type SetMemoryPolicyArgs struct {
	_               structs.HostLayout
	AlternateBase   uint64
	AlternateSize   uint64
	GPUID           uint32
	DefaultPolicy   uint32
	AlternatePolicy uint32
	ProcessFlags    uint32
}

// Request returns [SetMemoryPolicy].
func (*SetMemoryPolicyArgs) Request() Request { return SetMemoryPolicy }

// AllocMemoryArgs makes a buffer at an address that the caller picks.
type AllocMemoryArgs struct {
	_          structs.HostLayout
	Address    uint64
	Size       uint64
	Handle     uint64 // out
	MmapOffset uint64 // out. With [MemUserPtr], in: the CPU address
	GPUID      uint32
	Flags      MemFlags
}

// Request returns [AllocMemory].
func (*AllocMemoryArgs) Request() Request { return AllocMemory }

// FreeMemoryArgs frees a buffer that no GPU has mapped.
type FreeMemoryArgs struct {
	_      structs.HostLayout
	Handle uint64
}

// Request returns [FreeMemory].
func (*FreeMemoryArgs) Request() Request { return FreeMemory }

// MapMemoryArgs enters a buffer in some GPUs' page tables.
type MapMemoryArgs struct {
	_      structs.HostLayout
	Handle uint64
	GPUIDs uint64 // address of Count uint32
	Count  uint32
	Done   uint32 // in and out: how many GPUs are dealt with
}

// Request returns [MapMemory].
func (*MapMemoryArgs) Request() Request { return MapMemory }

// UnmapMemoryArgs undoes [MapMemoryArgs].
type UnmapMemoryArgs MapMemoryArgs

// Request returns [UnmapMemory].
func (*UnmapMemoryArgs) Request() Request { return UnmapMemory }

// GetDMABufInfoArgs describes a dma-buf.
type GetDMABufInfoArgs struct {
	_            structs.HostLayout
	Size         uint64
	Metadata     uint64 // address, or 0
	MetadataSize uint32 // in: the room, which must suffice even with no address. Out: the size
	GPUID        uint32
	Flags        MemFlags
	FD           uint32
}

// Request returns [GetDMABufInfo].
func (*GetDMABufInfoArgs) Request() Request { return GetDMABufInfo }

// ImportDMABufArgs makes a buffer of a dma-buf.
type ImportDMABufArgs struct {
	_       structs.HostLayout
	Address uint64
	Handle  uint64 // out
	GPUID   uint32
	FD      uint32
}

// Request returns [ImportDMABuf].
func (*ImportDMABufArgs) Request() Request { return ImportDMABuf }

// AvailableMemoryArgs asks how much VRAM can still be allocated.
type AvailableMemoryArgs struct {
	_         structs.HostLayout
	Available uint64
	GPUID     uint32
	_         uint32
}

// Request returns [AvailableMemory].
func (*AvailableMemoryArgs) Request() Request { return AvailableMemory }

// ExportDMABufArgs makes a dma-buf of a buffer.
type ExportDMABufArgs struct {
	_      structs.HostLayout
	Handle uint64
	Flags  uint32 // those of open
	FD     uint32 // out
}

// Request returns [ExportDMABuf].
func (*ExportDMABufArgs) Request() Request { return ExportDMABuf }
