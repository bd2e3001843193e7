package cuda

import "structs"

// This file mirrors cuda.h.

// status is CUresult.
type status uint32

const (
	statusSuccess             status = 0
	statusInvalidValue        status = 1
	statusOutOfMemory         status = 2
	statusStubLibrary         status = 34
	statusDeviceUnavailable   status = 46
	statusNoDevice            status = 100
	statusInvalidImage        status = 200
	statusNoBinary            status = 209
	statusUncorrectableECC    status = 214
	statusInvalidPTX          status = 218
	statusUncorrectableNVLink status = 220
	statusNoCompiler          status = 221
	statusPTXVersion          status = 222
	statusContained           status = 226
	statusInvalidSource       status = 300
	statusNotFound            status = 500
	statusNotReady            status = 600
	statusIllegalAddress      status = 700
	statusOutOfResources      status = 701
	statusLaunchTimeout       status = 702
	statusContextDestroyed    status = 709
	statusAssert              status = 710
	statusAlreadyRegistered   status = 712
	statusStackError          status = 714
	statusIllegalInstruction  status = 715
	statusMisalignedAddress   status = 716
	statusAddressSpace        status = 717
	statusInvalidPC           status = 718
	statusLaunchFailed        status = 719
	statusTensorMemoryLeak    status = 721
	statusNotPermitted        status = 800
	statusNotSupported        status = 801
	statusDriverMismatch      status = 803
	statusMPSTerminated       status = 810
	statusExternalDevice      status = 911
)

// Attributes of a GPU. Those for the y and z axes follow that for x.
const (
	gpuGroupItems   = 1
	gpuGroupSizeX   = 2
	gpuGroupsX      = 5
	gpuWarpSize     = 10
	gpuProcessors   = 16
	gpuIntegrated   = 18
	gpuMajor        = 75
	gpuMinor        = 76
	gpuSharedBytes  = 97
	gpuCooperative  = 95
	gpuPinsHost     = 99
	gpuStreamWrites = 122

	gpuClock         = 13 // in kHz
	gpuMemoryClock   = 36 // in kHz
	gpuMemoryBus     = 37
	gpuL2Bytes       = 38
	gpuUnitItems     = 39
	gpuUnitRegisters = 82
	gpuUnitGroups    = 106
	gpuHostNUMANode  = 134
)

// Attributes of a kernel.
const (
	kernelGroupItems         = 0
	kernelSharedBytes        = 1
	kernelPrivateBytes       = 3
	kernelRegisters          = 4
	kernelDynamicSharedBytes = 8
)

// Attributes of a pointer, and values of pointerMemoryType and pointerAccess.
const (
	pointerMemoryType   = 2
	pointerOnDevice     = 3
	pointerOnHost       = 4
	pointerOrdinal      = 9
	pointerRangeStart   = 11
	pointerRangeSize    = 12
	pointerAccess       = 16
	pointerMappingSize  = 18
	pointerMappingStart = 19

	memoryTypeHost = 1
	accessNone     = 0
)

// Flags and options.
const (
	hostPortable      = 1
	hostMapped        = 2
	hostIOMemory      = 4
	captureRelaxed    = 2
	streamNonBlocking = 1
	eventBlocking     = 1
	eventUntimed      = 2
	jitErrorLog       = 5
	jitErrorLogBytes  = 6
	extraEnd          = 0
	extraBlock        = 1
	extraBlockBytes   = 2
	launchCooperative = 2
)

// Values for virtual memory management.
const (
	allocationPinned = 1
	locationDevice   = 1
	locationHostNUMA = 3
	accessReadWrite  = 3
	granularityLeast = 0
)

// location is a GPU or a NUMA node of the host.
type location struct {
	_    structs.HostLayout
	Type uint32
	ID   int32
}

// allocationProperties says what pages to create.
type allocationProperties struct {
	_        structs.HostLayout
	Type     uint32
	_        uint32
	Location location
	_        [2]uint64
}

// accessDescriptor lets a location use a mapping.
type accessDescriptor struct {
	_        structs.HostLayout
	Location location
	Flags    uint32
}

// kernelNode is one launch, in the form that a graph takes.
type kernelNode struct {
	_            structs.HostLayout
	Function     uintptr
	Groups, Size [3]uint32
	SharedBytes  uint32
	Params       uintptr
	Extra        uintptr
	_            [2]uintptr
}
