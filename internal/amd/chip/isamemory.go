package chip

// MemoryTraits say how memory instructions of one name differ in their effects.
type MemoryTraits struct {
	// ScopeBits is set if a memory instruction names its scope, in the bits SC0 and
	// SC1. Otherwise it can only ask to bypass caches.
	ScopeBits bool
	// AtomicAddFlushes is set if a 32-bit float atomic add on global memory flushes subnormals in any mode.
	AtomicAddFlushes bool
}

var (
	cdna2Memory = MemoryTraits{AtomicAddFlushes: true}
	cdna3Memory = MemoryTraits{ScopeBits: true}
	cdna4Memory = MemoryTraits{ScopeBits: true}
	rdna2Memory = MemoryTraits{}
	rdna3Memory = MemoryTraits{}
	rdna4Memory = MemoryTraits{}
)
