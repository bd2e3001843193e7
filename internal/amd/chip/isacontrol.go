package chip

// ControlTraits say how instructions are encoded, and how a wave starts and is steered.
type ControlTraits struct {
	// SDWA is set if an extension word can select bytes and halves of the operands.
	SDWA bool
	// True16 is set if each half of a vector register is a register of its own, so
	// that a short encoding can name the upper half.
	True16 bool
	// VOP3Literal is set if a 64-bit vector encoding may have a literal, and
	// VOP3DPP if it may have a DPP word.
	VOP3Literal, VOP3DPP bool
	// ScaledMFMA is set if a matrix instruction may have two words of scales before it.
	ScaledMFMA bool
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
}

// HardwareRegisters holds numbers for s_getreg. A register that the chip lacks is 0.
type HardwareRegisters struct {
	WaveID       uint32 // where the wave runs: HW_ID, or HW_ID1
	XCCID        uint32
	FlatScratch  uint32 // the low half; the high half is the next register
	ShaderCycles uint32
}

var (
	cdna2Control = ControlTraits{
		SDWA: true, DPPAcrossRows: true, PermuteLanes: 64,
		VGPRGranule: 8, AccVGPRs: true, KernargPreload: true,
		HardwareRegisters:  HardwareRegisters{WaveID: 4},
		FlatScratchInSGPRs: true,
	}
	cdna3Control = ControlTraits{
		SDWA: true, DPPAcrossRows: true, PermuteLanes: 64,
		VGPRGranule: 8, AccVGPRs: true, KernargPreload: true,
		HardwareRegisters:      HardwareRegisters{WaveID: 4, XCCID: 20},
		ArchitectedFlatScratch: true, FlatScratchInSGPRs: true, ScratchVGPRBit: true,
	}
	cdna4Control = ControlTraits{
		SDWA: true, ScaledMFMA: true, DPPAcrossRows: true, PermuteLanes: 64,
		VGPRGranule: 8, AccVGPRs: true, KernargPreload: true,
		HardwareRegisters:      HardwareRegisters{WaveID: 4, XCCID: 20},
		ArchitectedFlatScratch: true, FlatScratchInSGPRs: true, ScratchVGPRBit: true,
	}
	rdna2Control = ControlTraits{
		SDWA: true, VOP3Literal: true, DPP8: true, PermuteLanes: 32, CmpxWritesOnlyExec: true,
		VGPRGranule:       4,
		HardwareRegisters: HardwareRegisters{WaveID: 23, FlatScratch: 20, ShaderCycles: 29},
	}
	rdna3Control = ControlTraits{
		True16: true, VOP3Literal: true, VOP3DPP: true, DPP8: true, PermuteLanes: 32, CmpxWritesOnlyExec: true,
		VGPRGranule: 4, WaveIndexInGroupInfo: true, DeallocMessage: true,
		HardwareRegisters:      HardwareRegisters{WaveID: 23, FlatScratch: 20, ShaderCycles: 29},
		ArchitectedFlatScratch: true, ScratchVGPRBit: true,
	}
	rdna35Control = rdna3Control
	rdna4Control  = rdna3Control
)
