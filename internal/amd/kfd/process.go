package kfd

import "structs"

// RuntimeEnableMode is the bit of [RuntimeEnableArgs].Mode that enables.
const RuntimeEnableMode = 1

// Apertures are a process's address ranges on one GPU. Limits are inclusive.
type Apertures struct {
	_            structs.HostLayout
	LDSBase      uint64
	LDSLimit     uint64
	ScratchBase  uint64
	ScratchLimit uint64
	GPUVMBase    uint64
	GPUVMLimit   uint64
	GPUID        uint32
	_            uint32
}

// GetVersionArgs asks for the version of the interface.
type GetVersionArgs struct {
	_     structs.HostLayout
	Major uint32
	Minor uint32
}

// Request returns [GetVersion].
func (*GetVersionArgs) Request() Request { return GetVersion }

// GetClockCountersArgs samples a GPU's clock beside the system's.
type GetClockCountersArgs struct {
	_               structs.HostLayout
	GPUCounter      uint64
	CPUCounter      uint64
	SystemCounter   uint64
	SystemFrequency uint64
	GPUID           uint32
	_               uint32
}

// Request returns [GetClockCounters].
func (*GetClockCountersArgs) Request() Request { return GetClockCounters }

// SetScratchBackingVAArgs sets the base of a GPU's scratch memory.
type SetScratchBackingVAArgs struct {
	_       structs.HostLayout
	Address uint64 // in units of 64 KiB
	GPUID   uint32
	_       uint32
}

// Request returns [SetScratchBackingVA].
func (*SetScratchBackingVAArgs) Request() Request { return SetScratchBackingVA }

// GetTileConfigArgs asks how a GPU tiles images.
type GetTileConfigArgs struct {
	_                   structs.HostLayout
	TileConfigs         uint64
	MacroTileConfigs    uint64
	NumTileConfigs      uint32
	NumMacroTileConfigs uint32
	GPUID               uint32
	AddressConfig       uint32
	NumBanks            uint32
	NumRanks            uint32
}

// Request returns [GetTileConfig].
func (*GetTileConfigArgs) Request() Request { return GetTileConfig }

// SetTrapHandlerArgs installs the code that a trapping wave enters.
type SetTrapHandlerArgs struct {
	_      structs.HostLayout
	Code   uint64
	Memory uint64
	GPUID  uint32
	_      uint32
}

// Request returns [SetTrapHandler].
func (*SetTrapHandlerArgs) Request() Request { return SetTrapHandler }

// GetProcessAperturesArgs lists the address ranges of each GPU. A Count of 0 asks for their number.
type GetProcessAperturesArgs struct {
	_         structs.HostLayout
	Apertures uint64 // address of Count [Apertures]
	Count     uint32
	_         uint32
}

// Request returns [GetProcessApertures].
func (*GetProcessAperturesArgs) Request() Request { return GetProcessApertures }

// AcquireVMArgs takes a render node's address space for compute. It precedes any allocation.
type AcquireVMArgs struct {
	_        structs.HostLayout
	RenderFD uint32
	GPUID    uint32
}

// Request returns [AcquireVM].
func (*AcquireVMArgs) Request() Request { return AcquireVM }

// SetXNACKModeArgs turns the retry of page faults on or off. A negative value only asks.
type SetXNACKModeArgs struct {
	_       structs.HostLayout
	Enabled int32
}

// Request returns [SetXNACKMode].
func (*SetXNACKModeArgs) Request() Request { return SetXNACKMode }

// RuntimeEnableArgs tells the kernel that a runtime takes queue errors through [SaveAreaHeader].
type RuntimeEnableArgs struct {
	_            structs.HostLayout
	Debug        uint64
	Mode         uint32
	Capabilities uint32
}

// Request returns [RuntimeEnable].
func (*RuntimeEnableArgs) Request() Request { return RuntimeEnable }
