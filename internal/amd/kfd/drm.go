package kfd

import "structs"

// VAOperation is what a [GEMVAArgs] does (AMDGPU_VA_OP_*).
type VAOperation uint32

// The operations on an address range.
const (
	VAMap   VAOperation = 1
	VAUnmap VAOperation = 2
)

// VAFlags are a GPU's permissions on a range (AMDGPU_VM_PAGE_*).
type VAFlags uint32

// The bits of [VAFlags].
const (
	VAReadable   VAFlags = 1 << 1
	VAWritable   VAFlags = 1 << 2
	VAExecutable VAFlags = 1 << 3
)

// DRMVersionArgs asks a render node for the version of its interface, which is not that of /dev/kfd.
type DRMVersionArgs struct {
	_     structs.HostLayout
	Major int32
	Minor int32
	_     int32
	_     [6]uintptr // room for the driver's names
}

// Request returns [DRMVersion].
func (*DRMVersionArgs) Request() Request { return DRMVersion }

// GEMCloseArgs drops a GEM handle, and with it its mappings.
type GEMCloseArgs struct {
	_      structs.HostLayout
	Handle uint32
	_      uint32
}

// Request returns [GEMClose].
func (*GEMCloseArgs) Request() Request { return GEMClose }

// PrimeFDToHandleArgs imports a dma-buf into a render node. One buffer always gets the same handle, which is not counted.
type PrimeFDToHandleArgs struct {
	_      structs.HostLayout
	Handle uint32 // out
	Flags  uint32
	FD     int32
}

// Request returns [PrimeFDToHandle].
func (*PrimeFDToHandleArgs) Request() Request { return PrimeFDToHandle }

// GEMMmapArgs asks for a buffer's mmap offset in the render node.
type GEMMmapArgs struct {
	_              structs.HostLayout
	HandleOrOffset uint64 // in: the GEM handle. Out: the offset
}

// Request returns [GEMMmap].
func (*GEMMmapArgs) Request() Request { return GEMMmap }

// MaxMetadataSize is the most bytes of metadata that a buffer can have.
const MaxMetadataSize = 256

// The operations of [GEMMetadataArgs].
const (
	MetadataSet = 1
	MetadataGet = 2
)

// GEMMetadataArgs sets or gets the bytes by which a graphics driver describes a buffer to importers.
type GEMMetadataArgs struct {
	_         structs.HostLayout
	Handle    uint32
	Operation uint32
	_         [2]uint64
	Size      uint32
	Data      [MaxMetadataSize]byte
}

// Request returns [GEMMetadata].
func (*GEMMetadataArgs) Request() Request { return GEMMetadata }

// GEMVAArgs maps or unmaps part of a buffer in the render node's GPU. The ioctl neither waits for
// the page tables nor flushes the TLB. A later [MapMemoryArgs] that maps anything on that GPU does both.
type GEMVAArgs struct {
	_         structs.HostLayout
	Handle    uint32
	_         uint32
	Operation VAOperation
	Flags     VAFlags
	Address   uint64
	Offset    uint64
	Size      uint64
}

// Request returns [GEMVA].
func (*GEMVAArgs) Request() Request { return GEMVA }
