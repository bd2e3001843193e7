package rocr

import "structs"

// This file mirrors hsa.h, hsa_ext_amd.h and dlfcn.h.

// The handles, each a struct of one 64-bit word.
type (
	agent  uint64
	pool   uint64
	handle uint64
)

// status is hsa_status_t.
type status uint32

const (
	statusSuccess            status = 0
	statusApertureViolation  status = 41
	statusIllegalInstruction status = 42
	statusMemoryFault        status = 43
	statusMaskReduced        status = 44
	statusInvalidArgument    status = 0x1001
	statusInvalidAllocation  status = 0x1003
	statusOutOfResources     status = 0x1008
	statusNotInitialized     status = 0x100b
	statusIncompatible       status = 0x100d
	statusInvalidISA         status = 0x100f
	statusInvalidCodeObject  status = 0x1010
	statusInvalidSymbolName  status = 0x1013
	statusVariableUndefined  status = 0x1015
	statusException          status = 0x1016
	statusInvalidISAName     status = 0x1017
)

// attribute names what one of the get_info functions is to return.
type attribute uint32

const (
	systemTimestamp     attribute = 2
	systemFrequency     attribute = 3
	systemSVM           attribute = 0x201
	systemSVMByDefault  attribute = 0x202
	systemDMABuf        attribute = 0x204
	systemVirtualMemory attribute = 0x205
	systemXNACK         attribute = 0x206
	systemMinorVersion  attribute = 0x208

	agentWavefrontSize attribute = 6
	agentDevice        attribute = 17
	agentComputeUnits  attribute = 0xa002
	agentNode          attribute = 0xa004
	agentPCILocation   attribute = 0xa006
	agentProductName   attribute = 0xa009
	agentHDPFlush      attribute = 0xa00e
	agentPCIDomain     attribute = 0xa00f
	agentUUID          attribute = 0xa011
	agentAvailable     attribute = 0xa015
	agentCounterHz     attribute = 0xa016
	agentDriverID      attribute = 0xa112

	// These only describe an agent.
	agentVendor             attribute = 1
	agentFeature            attribute = 2
	agentMachineModel       attribute = 3
	agentProfile            attribute = 4
	agentRounding           attribute = 5
	agentGridDimensions     attribute = 9
	agentGridSize           attribute = 10
	agentFBarriers          attribute = 11
	agentQueues             attribute = 12
	agentQueueLeast         attribute = 13
	agentQueueMost          attribute = 14
	agentQueueType          attribute = 15
	agentCacheSizes         attribute = 18
	agentFastF16            attribute = 24
	agentChipID             attribute = 0xa000
	agentCacheLine          attribute = 0xa001
	agentClock              attribute = 0xa003
	agentWatchPoints        attribute = 0xa005
	agentMemoryWidth        attribute = 0xa007
	agentMemoryClock        attribute = 0xa008
	agentWavesPerCU         attribute = 0xa00a
	agentSIMDsPerCU         attribute = 0xa00b
	agentShaderEngines      attribute = 0xa00c
	agentArraysPerEngine    attribute = 0xa00d
	agentCooperativeQueues  attribute = 0xa010
	agentRevision           attribute = 0xa012
	agentCoherentHostAccess attribute = 0xa013
	agentFirmware           attribute = 0xa108
	agentDMAFirmware        attribute = 0xa109
	agentIOMMU              attribute = 0xa110
	agentXCCs               attribute = 0xa111

	isaNameLength attribute = 0
	isaName       attribute = 1

	poolSegment            attribute = 0
	poolFlags              attribute = 1
	poolSize               attribute = 2
	poolAllocatable        attribute = 5
	poolGranule            attribute = 6
	poolAlignment          attribute = 7
	poolRecommendedGranule attribute = 18

	linkAccess attribute = 0
	linkHops   attribute = 1
	linkInfo   attribute = 2

	symbolKind            attribute = 0
	symbolVariableSize    attribute = 9
	symbolVariableAddress attribute = 21
	symbolKernelObject    attribute = 22
)

// The values of attributes.
const (
	deviceCPU = 0
	deviceGPU = 1

	segmentGlobal = 0
	segmentGroup  = 3

	poolKernarg      = 1
	poolFine         = 2
	poolCoarse       = 4
	poolExtendedFine = 8

	accessNever = 0

	linkPCIe = 2
	linkXGMI = 4

	kindVariable = 0
	kindKernel   = 1

	pointerUnknown   = 0
	pointerAllocated = 1
	pointerReserved  = 5
	pointerMapped    = 6
)

// The values of arguments.
const (
	allocateFine       = 1
	allocateExecutable = 4
	allocateUncached   = 8

	memoryPinned    = 1
	permitReadWrite = 3

	signalGPUOnly = 1
	waitBlocked   = 0

	queueMultiProducer = 0
	queueCooperative   = 2
	priorityLow        = 0
	priorityHigh       = 2

	profileFull     = 1
	roundingDefault = 0

	bindLazily   = 1
	onlyIfLoaded = 4
)

// The types of a [systemEvent], and the bits of its reason.
const (
	eventMemoryFault = 0
	eventReset       = 1

	faultNotPresent = 1 << 0
	faultReadOnly   = 1 << 1
	faultNoExecute  = 1 << 2
	faultHostOnly   = 1 << 3
	faultDRAMECC    = 1 << 4
	faultImprecise  = 1 << 5
	faultSRAMECC    = 1 << 6
	faultHang       = 1 << 31

	resetECC = 1 << 1
)

// systemEvent is hsa_amd_event_t with a memory fault in its union.
type systemEvent struct {
	_       structs.HostLayout
	Type    uint32
	_       uint32
	Agent   agent
	Address uint64
	Reason  uint32
	_       uint32
}

// resetEvent is hsa_amd_event_t with a hardware exception in its union.
type resetEvent struct {
	_     structs.HostLayout
	_     [5]uint32
	Cause uint32
	_     uint64
}

// pointerInfo is hsa_amd_pointer_info_t.
type pointerInfo struct {
	_         structs.HostLayout
	Size      uint32
	Type      uint32
	AgentBase uint64
	HostBase  uint64
	Bytes     uint64
	_         uint64
	Owner     agent
	_         uint64
}

// link is hsa_amd_memory_pool_link_info_t.
type link struct {
	_         structs.HostLayout
	_         [3]uint32
	Bandwidth uint32 // in MB/s
	_         uint32
	Type      uint32
	Distance  uint32
}

// hdpFlush is hsa_amd_hdp_flush_t.
type hdpFlush struct {
	_                structs.HostLayout
	Memory, Register uint64
}

// accessRule is hsa_amd_memory_access_desc_t.
type accessRule struct {
	_          structs.HostLayout
	Permission uint32
	_          uint32
	Agent      agent
}
