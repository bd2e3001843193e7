package chip

// MemoryTraits say how memory instructions of one name differ in their effects.
type MemoryTraits struct {
	// ScopeBits is set if a memory instruction names its scope in the bits SC0 and SC1, and
	// ScopeField if it has the fields SCOPE and TH. With neither, it can only ask to bypass caches.
	ScopeBits, ScopeField bool
	// WriteThrough is set if no cache holds a store back from the rest of the GPU, and one counter waits for loads
	// and stores alike. A release fence is then a wait like any other.
	WriteThrough bool
	// AtomicAddFlushes is set if a 32-bit float atomic add on global memory flushes subnormals in any mode.
	AtomicAddFlushes bool
	// LoadToLDSBits is how many bits of M0 are the LDS address of a load that goes straight there.
	LoadToLDSBits int
	// StrideScale is set if a buffer descriptor has a field that multiplies its stride.
	StrideScale bool
	// FormattedStoreRepeatsX is set if a formatted store fills the channels that it has
	// no data for with its first component. Otherwise they become zero.
	FormattedStoreRepeatsX bool
}

var (
	cdna2Memory = MemoryTraits{WriteThrough: true, AtomicAddFlushes: true, LoadToLDSBits: 16}
	cdna3Memory = MemoryTraits{ScopeBits: true, LoadToLDSBits: 16}
	cdna4Memory = MemoryTraits{ScopeBits: true, LoadToLDSBits: 18}
	rdna2Memory = MemoryTraits{LoadToLDSBits: 16}
	rdna3Memory = MemoryTraits{}
	rdna4Memory = MemoryTraits{ScopeField: true, StrideScale: true, FormattedStoreRepeatsX: true}
)

// MarksAtomicStores reports whether an atomic store to global memory is encoded unlike a plain one.
func (t *MemoryTraits) MarksAtomicStores() bool { return t.ScopeBits || t.ScopeField }

// D16ClearsOtherHalf reports whether a load into one half of a register clears the other.
// With SRAM ECC on it does, since a register's check bits cover the whole dword. Like LLVM,
// this takes the mode to be on unless it is known to be off.
func (c Chip) D16ClearsOtherHalf() bool { return c.SRAMECC && (c.Board == nil || c.Board.ECCEnabled) }
