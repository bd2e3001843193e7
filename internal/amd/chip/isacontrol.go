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
	// PackedWorkItemID is set if a wave finds all axes of a work-item's id in v0. Otherwise they are in v0, v1 and v2.
	PackedWorkItemID bool
	// ArchitectedSGPRs is set if a wave finds its workgroup's id, and its own index, in trap
	// temporaries. Otherwise the id follows the user SGPRs.
	ArchitectedSGPRs bool
	// FixedNaNModes is set if the MODE register and the descriptor have no IEEE and DX10_CLAMP
	// bits. Signalling NaNs are then always told from quiet ones, and a clamp always turns a NaN into 0.
	FixedNaNModes bool
	// VSkip is set if a bit of the MODE register makes a wave skip its vector instructions.
	VSkip bool
	// WaveIndexInGroupInfo is set if the workgroup-info register holds the wave's index in its workgroup.
	WaveIndexInGroupInfo bool
	// DeallocMessage is set if a wave can free its vector registers early, with s_sendmsg.
	DeallocMessage bool
	// EngineMessage is set if a wave can ask which shader engine it runs on, with s_sendmsg_rtn.
	EngineMessage bool
	// HardwareRegisters holds the registers of s_getreg and s_setreg, by their numbers.
	HardwareRegisters [64]HardwareRegister
	// LDSAllocationUnit is the unit in which one of those gives the size of a workgroup's LDS, in bytes.
	LDSAllocationUnit uint32

	// ArchitectedFlatScratch is set if hardware points FLAT_SCRATCH at a wave's
	// scratch. Otherwise the wave is given an offset, and sets the register itself.
	ArchitectedFlatScratch bool
	// FlatScratchInSGPRs is set if FLAT_SCRATCH is a pair of scalar registers.
	FlatScratchInSGPRs bool
	// ScratchVGPRBit is set if a bit of a scratch instruction says whether it adds a
	// vector register to the address. Otherwise it does so only if it adds no scalar one.
	ScratchVGPRBit bool
}

// HardwareRegister is a register of a wave that s_getreg reads.
type HardwareRegister uint8

// The registers that a compute kernel can use. The others serve the trap handler, the profiler or graphics.
const (
	RegisterMode           HardwareRegister = iota + 1
	RegisterStatus                          // with SCC
	RegisterWaveStatus                      // gfx12's, which leaves SCC to the next
	RegisterPrivateState                    // STATE_PRIV
	RegisterExceptions                      // those that have occurred: TRAPSTS, or EXCP_FLAG_USER
	RegisterTrapControl                     // those that trap, where MODE does not say so
	RegisterSchedulingMode                  // which dependencies hardware checks for itself
	RegisterWaveID                          // where the wave runs: HW_ID, or HW_ID1
	RegisterQueueID                         // HW_ID2
	RegisterXCCID
	RegisterLDSAllocation
	RegisterCounters    // IB_STS, the memory instructions that are in flight
	RegisterMemoryBases // the apertures of scratch and LDS
	RegisterScratchLow  // FLAT_SCRATCH
	RegisterScratchHigh
	RegisterShortCycles // the low 20 bits of the shader clock
	RegisterCyclesLow
	RegisterCyclesHigh
)

// with returns a changed copy of t.
func (t ControlTraits) with(change func(*ControlTraits)) ControlTraits {
	change(&t)
	return t
}

// Each instruction set is a change to the one before it.
var (
	cdna2Control = ControlTraits{
		SDWA: true, DPPAcrossRows: true, PermuteLanes: 64,
		VGPRGranule: 8, AccVGPRs: true, KernargPreload: true, PackedWorkItemID: true, VSkip: true,
		HardwareRegisters: [64]HardwareRegister{
			1: RegisterMode, 2: RegisterStatus, 3: RegisterExceptions, 4: RegisterWaveID,
			6: RegisterLDSAllocation, 7: RegisterCounters, 15: RegisterMemoryBases,
		},
		LDSAllocationUnit: 256, FlatScratchInSGPRs: true,
	}
	cdna3Control = cdna2Control.with(func(t *ControlTraits) {
		t.ArchitectedFlatScratch, t.ScratchVGPRBit = true, true
		t.HardwareRegisters[20] = RegisterXCCID
	})
	cdna4Control = cdna3Control.with(func(t *ControlTraits) { t.ScaledMFMA = true })

	rdna2Control = ControlTraits{
		SDWA: true, VOP3Literal: true, DPP8: true, PermuteLanes: 32, CmpxWritesOnlyExec: true,
		VGPRGranule: 4, WaveIndexInGroupInfo: true, LDSAllocationUnit: 256,
		HardwareRegisters: [64]HardwareRegister{
			1: RegisterMode, 2: RegisterStatus, 3: RegisterExceptions, 6: RegisterLDSAllocation, 7: RegisterCounters,
			15: RegisterMemoryBases, 20: RegisterScratchLow, 21: RegisterScratchHigh,
			23: RegisterWaveID, 24: RegisterQueueID, 29: RegisterShortCycles,
		},
	}
	rdna3Control = rdna2Control.with(func(t *ControlTraits) {
		t.SDWA, t.True16, t.VOP3DPP = false, true, true
		t.PackedWorkItemID, t.DeallocMessage = true, true
		t.ArchitectedFlatScratch, t.ScratchVGPRBit = true, true
	})
	rdna35Control = rdna3Control
	rdna4Control  = rdna3Control.with(func(t *ControlTraits) {
		t.PermuteLanes, t.LDSAllocationUnit = 64, 512
		t.ArchitectedSGPRs, t.FixedNaNModes, t.EngineMessage = true, true, true
		t.HardwareRegisters = [64]HardwareRegister{
			1: RegisterMode, 2: RegisterWaveStatus, 4: RegisterPrivateState, 6: RegisterLDSAllocation, 7: RegisterCounters,
			18: RegisterExceptions, 19: RegisterTrapControl, 20: RegisterScratchLow, 21: RegisterScratchHigh,
			23: RegisterWaveID, 24: RegisterQueueID, 26: RegisterSchedulingMode, 29: RegisterCyclesLow, 30: RegisterCyclesHigh,
		}
	})
)
