package kfd

import (
	"fmt"
	"unsafe"
)

// Request is the number of an ioctl, with its direction and the size of its argument.
type Request uint32

const (
	dirWrite  = 1 << 30
	dirRead   = 2 << 30
	dirBoth   = dirRead | dirWrite
	typeKFD   = 'K' << 8
	typeDRM   = 'd' << 8
	sizeShift = 16
	sizeMask  = 1<<14 - 1
)

// The ioctls of /dev/kfd.
const (
	GetVersion          = dirRead | typeKFD | 0x01 | Request(unsafe.Sizeof(GetVersionArgs{}))<<sizeShift
	CreateQueue         = dirBoth | typeKFD | 0x02 | Request(unsafe.Sizeof(CreateQueueArgs{}))<<sizeShift
	DestroyQueue        = dirBoth | typeKFD | 0x03 | Request(unsafe.Sizeof(DestroyQueueArgs{}))<<sizeShift
	SetMemoryPolicy     = dirWrite | typeKFD | 0x04 | Request(unsafe.Sizeof(SetMemoryPolicyArgs{}))<<sizeShift
	GetClockCounters    = dirBoth | typeKFD | 0x05 | Request(unsafe.Sizeof(GetClockCountersArgs{}))<<sizeShift
	UpdateQueue         = dirWrite | typeKFD | 0x07 | Request(unsafe.Sizeof(UpdateQueueArgs{}))<<sizeShift
	CreateEvent         = dirBoth | typeKFD | 0x08 | Request(unsafe.Sizeof(CreateEventArgs{}))<<sizeShift
	DestroyEvent        = dirWrite | typeKFD | 0x09 | Request(unsafe.Sizeof(DestroyEventArgs{}))<<sizeShift
	SetEvent            = dirWrite | typeKFD | 0x0a | Request(unsafe.Sizeof(SetEventArgs{}))<<sizeShift
	ResetEvent          = dirWrite | typeKFD | 0x0b | Request(unsafe.Sizeof(ResetEventArgs{}))<<sizeShift
	WaitEvents          = dirBoth | typeKFD | 0x0c | Request(unsafe.Sizeof(WaitEventsArgs{}))<<sizeShift
	SetScratchBackingVA = dirBoth | typeKFD | 0x11 | Request(unsafe.Sizeof(SetScratchBackingVAArgs{}))<<sizeShift
	GetTileConfig       = dirBoth | typeKFD | 0x12 | Request(unsafe.Sizeof(GetTileConfigArgs{}))<<sizeShift
	SetTrapHandler      = dirWrite | typeKFD | 0x13 | Request(unsafe.Sizeof(SetTrapHandlerArgs{}))<<sizeShift
	GetProcessApertures = dirBoth | typeKFD | 0x14 | Request(unsafe.Sizeof(GetProcessAperturesArgs{}))<<sizeShift
	AcquireVM           = dirWrite | typeKFD | 0x15 | Request(unsafe.Sizeof(AcquireVMArgs{}))<<sizeShift
	AllocMemory         = dirBoth | typeKFD | 0x16 | Request(unsafe.Sizeof(AllocMemoryArgs{}))<<sizeShift
	FreeMemory          = dirWrite | typeKFD | 0x17 | Request(unsafe.Sizeof(FreeMemoryArgs{}))<<sizeShift
	MapMemory           = dirBoth | typeKFD | 0x18 | Request(unsafe.Sizeof(MapMemoryArgs{}))<<sizeShift
	UnmapMemory         = dirBoth | typeKFD | 0x19 | Request(unsafe.Sizeof(UnmapMemoryArgs{}))<<sizeShift
	SetCUMask           = dirWrite | typeKFD | 0x1a | Request(unsafe.Sizeof(SetCUMaskArgs{}))<<sizeShift
	GetDMABufInfo       = dirBoth | typeKFD | 0x1c | Request(unsafe.Sizeof(GetDMABufInfoArgs{}))<<sizeShift
	ImportDMABuf        = dirBoth | typeKFD | 0x1d | Request(unsafe.Sizeof(ImportDMABufArgs{}))<<sizeShift
	AllocQueueGWS       = dirBoth | typeKFD | 0x1e | Request(unsafe.Sizeof(AllocQueueGWSArgs{}))<<sizeShift
	SVM                 = dirBoth | typeKFD | 0x20 | Request(unsafe.Sizeof(SVMArgs{}))<<sizeShift
	SetXNACKMode        = dirBoth | typeKFD | 0x21 | Request(unsafe.Sizeof(SetXNACKModeArgs{}))<<sizeShift
	AvailableMemory     = dirBoth | typeKFD | 0x23 | Request(unsafe.Sizeof(AvailableMemoryArgs{}))<<sizeShift
	ExportDMABuf        = dirBoth | typeKFD | 0x24 | Request(unsafe.Sizeof(ExportDMABufArgs{}))<<sizeShift
	RuntimeEnable       = dirBoth | typeKFD | 0x25 | Request(unsafe.Sizeof(RuntimeEnableArgs{}))<<sizeShift
	DebugTrap           = dirBoth | typeKFD | 0x26 | Request(unsafe.Sizeof(DebugTrapArgs{}))<<sizeShift
)

// The ioctls of a render node.
const (
	DRMVersion      = dirBoth | typeDRM | Request(unsafe.Sizeof(DRMVersionArgs{}))<<sizeShift // number 0
	GEMClose        = dirWrite | typeDRM | 0x09 | Request(unsafe.Sizeof(GEMCloseArgs{}))<<sizeShift
	PrimeFDToHandle = dirBoth | typeDRM | 0x2e | Request(unsafe.Sizeof(PrimeFDToHandleArgs{}))<<sizeShift
	GEMMmap         = dirBoth | typeDRM | 0x41 | Request(unsafe.Sizeof(GEMMmapArgs{}))<<sizeShift
	GPUInfo         = dirWrite | typeDRM | 0x45 | Request(unsafe.Sizeof(GPUInfoArgs{}))<<sizeShift
	GEMMetadata     = dirBoth | typeDRM | 0x46 | Request(unsafe.Sizeof(GEMMetadataArgs{}))<<sizeShift
	GEMVA           = dirWrite | typeDRM | 0x48 | Request(unsafe.Sizeof(GEMVAArgs{}))<<sizeShift
)

var requestNames = map[Request]string{
	GetVersion:          "AMDKFD_IOC_GET_VERSION",
	CreateQueue:         "AMDKFD_IOC_CREATE_QUEUE",
	DestroyQueue:        "AMDKFD_IOC_DESTROY_QUEUE",
	SetMemoryPolicy:     "AMDKFD_IOC_SET_MEMORY_POLICY",
	GetClockCounters:    "AMDKFD_IOC_GET_CLOCK_COUNTERS",
	UpdateQueue:         "AMDKFD_IOC_UPDATE_QUEUE",
	CreateEvent:         "AMDKFD_IOC_CREATE_EVENT",
	DestroyEvent:        "AMDKFD_IOC_DESTROY_EVENT",
	SetEvent:            "AMDKFD_IOC_SET_EVENT",
	ResetEvent:          "AMDKFD_IOC_RESET_EVENT",
	WaitEvents:          "AMDKFD_IOC_WAIT_EVENTS",
	SetScratchBackingVA: "AMDKFD_IOC_SET_SCRATCH_BACKING_VA",
	GetTileConfig:       "AMDKFD_IOC_GET_TILE_CONFIG",
	SetTrapHandler:      "AMDKFD_IOC_SET_TRAP_HANDLER",
	GetProcessApertures: "AMDKFD_IOC_GET_PROCESS_APERTURES_NEW",
	AcquireVM:           "AMDKFD_IOC_ACQUIRE_VM",
	AllocMemory:         "AMDKFD_IOC_ALLOC_MEMORY_OF_GPU",
	FreeMemory:          "AMDKFD_IOC_FREE_MEMORY_OF_GPU",
	MapMemory:           "AMDKFD_IOC_MAP_MEMORY_TO_GPU",
	UnmapMemory:         "AMDKFD_IOC_UNMAP_MEMORY_FROM_GPU",
	SetCUMask:           "AMDKFD_IOC_SET_CU_MASK",
	GetDMABufInfo:       "AMDKFD_IOC_GET_DMABUF_INFO",
	ImportDMABuf:        "AMDKFD_IOC_IMPORT_DMABUF",
	AllocQueueGWS:       "AMDKFD_IOC_ALLOC_QUEUE_GWS",
	SVM:                 "AMDKFD_IOC_SVM",
	SetXNACKMode:        "AMDKFD_IOC_SET_XNACK_MODE",
	AvailableMemory:     "AMDKFD_IOC_AVAILABLE_MEMORY",
	ExportDMABuf:        "AMDKFD_IOC_EXPORT_DMABUF",
	RuntimeEnable:       "AMDKFD_IOC_RUNTIME_ENABLE",
	DebugTrap:           "AMDKFD_IOC_DBG_TRAP",
	DRMVersion:          "DRM_IOCTL_VERSION",
	GEMClose:            "DRM_IOCTL_GEM_CLOSE",
	PrimeFDToHandle:     "DRM_IOCTL_PRIME_FD_TO_HANDLE",
	GEMMmap:             "DRM_IOCTL_AMDGPU_GEM_MMAP",
	GPUInfo:             "DRM_IOCTL_AMDGPU_INFO",
	GEMMetadata:         "DRM_IOCTL_AMDGPU_GEM_METADATA",
	GEMVA:               "DRM_IOCTL_AMDGPU_GEM_VA",
}

// Size returns the size of the argument.
func (r Request) Size() int { return int(r >> sizeShift & sizeMask) }

// Canonical returns the constant of this package with r's type and number, or r if there is none.
// The kernel matches by these alone, because arguments have grown between its releases.
func (r Request) Canonical() Request {
	if known, ok := requestsByNumber[uint16(r)]; ok {
		return known
	}
	return r
}

var requestsByNumber = func() map[uint16]Request {
	byNumber := make(map[uint16]Request, len(requestNames))
	for r := range requestNames {
		byNumber[uint16(r)] = r
	}
	return byNumber
}()

// OfRenderNode reports whether r is meant for a render node.
func (r Request) OfRenderNode() bool { return r&0xff00 == typeDRM }

// String returns the name that the kernel's header has for r.
func (r Request) String() string {
	if name, ok := requestNames[r.Canonical()]; ok {
		return name
	}
	return fmt.Sprintf("%#08x", uint32(r))
}
