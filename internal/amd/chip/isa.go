package chip

// ISA holds the differences between instruction sets that their opcode tables do not show.
type ISA struct {
	// Opcodes names the opcode table, which chips with the same instructions share.
	Opcodes string

	// SDWA is set if an extension word can select bytes and halves of the operands.
	SDWA bool
	// True16 is set if each half of a vector register is a register of its own: a
	// short encoding can name the upper half, and a 16-bit result keeps the other.
	True16 bool
	// VOP3Literal is set if a 64-bit vector encoding may have a literal, and
	// VOP3DPP if it may have a DPP word.
	VOP3Literal, VOP3DPP bool
	// DPP8 is set if DPP can permute groups of eight lanes freely, and can read inactive lanes.
	DPP8 bool
	// DPPAcrossRows is set if DPP can shift the whole wave, and broadcast from row
	// to row. The other chips have row_xmask instead.
	DPPAcrossRows bool
	// PermuteLanes is the size of the groups of lanes within which ds_permute and ds_bpermute move data.
	PermuteLanes int
	// CmpxWritesOnlyExec is set if v_cmpx has no other destination than EXEC.
	CmpxWritesOnlyExec bool

	// VGPRGranule is the unit in which a kernel descriptor counts vector registers,
	// for a wave of 64 lanes. It is twice as large for a wave of 32.
	VGPRGranule int
	// AccVGPRs is set if a kernel descriptor splits those into ordinary and accumulation registers.
	AccVGPRs bool
	// KernargPreload is set if the firmware can load a kernel's first arguments into scalar registers.
	KernargPreload bool
	// WaveIndexInGroupInfo is set if the workgroup-info register holds the wave's index in its workgroup.
	WaveIndexInGroupInfo bool
	// DeallocMessage is set if a wave can free its vector registers early, with s_sendmsg.
	DeallocMessage bool
	// HardwareRegisters numbers the registers of s_getreg that differ between chips.
	HardwareRegisters HardwareRegisters

	// ArchitectedFlatScratch is set if hardware points FLAT_SCRATCH at a wave's
	// scratch. Otherwise the wave is given an offset, and sets the register itself.
	ArchitectedFlatScratch bool
	// FlatScratchInSGPRs is set if FLAT_SCRATCH is a pair of scalar registers.
	FlatScratchInSGPRs bool
	// ScratchVGPRBit is set if a bit of a scratch instruction says whether it adds a
	// vector register to the address. Otherwise it does so only if it adds no scalar one.
	ScratchVGPRBit bool
	// ScopeBits is set if a memory instruction names its scope, in the bits SC0 and
	// SC1. Otherwise it can only ask to bypass caches.
	ScopeBits bool

	// FP8 is the family of the 8-bit floating-point formats.
	FP8 FP8Family
	// AtomicAddFlushes is set if a 32-bit float atomic add on global memory flushes subnormals in any mode.
	AtomicAddFlushes bool
	// MFMAFlushesHalves is set if a matrix instruction reads 16-bit subnormals as zero.
	MFMAFlushesHalves bool
	// MFMANegatesDoubles is set if the BLGP field of a 64-bit matrix instruction negates its operands.
	MFMANegatesDoubles bool
}

// HardwareRegisters holds numbers for s_getreg. A register that the chip lacks is 0.
type HardwareRegisters struct {
	WaveID       uint32 // where the wave runs: HW_ID, or HW_ID1
	XCCID        uint32
	FlatScratch  uint32 // the low half; the high half is the next register
	ShaderCycles uint32
}

// FP8Family says what the bits of an instruction's fp8 and bf8 operands mean. The
// instructions have the same names in every family.
type FP8Family uint8

// The families.
const (
	NoFP8 FP8Family = iota
	FNUZ            // E4M3FNUZ and E5M2FNUZ, which have no infinity and no negative zero
)

var cdna2 = ISA{
	Opcodes: "gfx90a",
	SDWA:    true, DPPAcrossRows: true, PermuteLanes: 64,
	VGPRGranule: 8, AccVGPRs: true, KernargPreload: true,
	HardwareRegisters:  HardwareRegisters{WaveID: 4},
	FlatScratchInSGPRs: true,
	AtomicAddFlushes:   true, MFMAFlushesHalves: true,
}

var cdna3 = ISA{
	Opcodes: "gfx942",
	SDWA:    true, DPPAcrossRows: true, PermuteLanes: 64,
	VGPRGranule: 8, AccVGPRs: true, KernargPreload: true,
	HardwareRegisters:      HardwareRegisters{WaveID: 4, XCCID: 20},
	ArchitectedFlatScratch: true, FlatScratchInSGPRs: true, ScratchVGPRBit: true, ScopeBits: true,
	FP8: FNUZ, MFMANegatesDoubles: true,
}

var rdna3 = ISA{
	Opcodes: "gfx1100",
	True16:  true, VOP3Literal: true, VOP3DPP: true, DPP8: true, PermuteLanes: 32, CmpxWritesOnlyExec: true,
	VGPRGranule: 4, WaveIndexInGroupInfo: true, DeallocMessage: true,
	HardwareRegisters:      HardwareRegisters{WaveID: 23, FlatScratch: 20, ShaderCycles: 29},
	ArchitectedFlatScratch: true, ScratchVGPRBit: true,
}
