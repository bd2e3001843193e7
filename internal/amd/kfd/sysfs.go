package kfd

// Bits and fields of a node's "capability" property (HSA_CAP_*).
const (
	CapWatchPointsMask    = 0xf << CapWatchPointsShift // the logarithm of their number
	CapWatchPointsShift   = 8
	CapDoorbellTypeMask   = 3 << 12
	CapDoorbellType2      = 2 << 12 // 64-bit doorbells, which take a packet's index
	CapRevisionMask       = 0xf << CapRevisionShift
	CapRevisionShift      = 22
	CapSRAMECC            = 1 << 26
	CapCoherentHostAccess = 1 << 28
	CapDebugFirmware      = 1 << 29 // runtimes try [RuntimeEnable] only with this
)

// Values of a memory bank's "heap_type" property (HSA_MEM_HEAP_TYPE_*).
const (
	HeapSystem      = 0
	HeapVRAMPublic  = 1 // behind a large BAR
	HeapVRAMPrivate = 2
)

// Bits of a cache's "type" property (HSA_CACHE_TYPE_*).
const (
	CacheData        = 1 << 0
	CacheInstruction = 1 << 1
	CacheOfGPU       = 1 << 3
)

// Values of a link's "type" property (HSA_IOLINK_TYPE_*).
const (
	LinkPCIe = 2
	LinkXGMI = 11
)

// Bits of a link's "flags" property (HSA_IOLINK_FLAGS_*).
const (
	LinkEnabled     = 1 << 0
	LinkNoAtomics64 = 1 << 3
	LinkNoPeerDMA   = 1 << 4
)
