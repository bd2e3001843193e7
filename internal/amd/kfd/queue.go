package kfd

import "structs"

// QueueType is the engine and packet format of a queue (KFD_IOC_QUEUE_TYPE_*).
type QueueType uint32

// The types of queue.
const (
	QueueCompute      QueueType = 0 // PM4
	QueueSDMA         QueueType = 1
	QueueComputeAQL   QueueType = 2
	QueueSDMAXGMI     QueueType = 3
	QueueSDMAByEngine QueueType = 4
)

// Limits of a queue.
const (
	MaxQueuePercentage = 100
	MaxQueuePriority   = 15
	MinRingSize        = 1024
)

// DoorbellPageSize is the size of a process's doorbells on one GPU, from gfx9 on.
const DoorbellPageSize = 8192

// SaveAreaHeader starts a compute queue's save area (kfd_context_save_area_header).
type SaveAreaHeader struct {
	_                  structs.HostLayout
	ControlStackOffset uint32
	ControlStackSize   uint32
	WaveStateOffset    uint32
	WaveStateSize      uint32
	DebugOffset        uint32
	DebugSize          uint32
	ErrorPayload       uint64 // address of a word that takes the [Exception.Mask] of a queue error
	ErrorEventID       uint32 // the event that is then set
	_                  uint32
}

// Exception is the cause of a queue error (EC_QUEUE_*).
type Exception uint32

// The exceptions of a wave, and then those of a packet.
const (
	ExceptionWaveAbort              Exception = 1
	ExceptionWaveTrap               Exception = 2
	ExceptionWaveMathError          Exception = 3
	ExceptionWaveIllegalInstruction Exception = 4
	ExceptionWaveMemoryViolation    Exception = 5
	ExceptionWaveApertureViolation  Exception = 6

	ExceptionPacketDimensions        Exception = 16
	ExceptionPacketGroupSegment      Exception = 17
	ExceptionPacketCode              Exception = 18
	ExceptionPacketUnsupported       Exception = 20
	ExceptionPacketWorkgroupSize     Exception = 21
	ExceptionPacketRegisters         Exception = 22
	ExceptionPacketVendorUnsupported Exception = 23
)

// Mask returns the bit that stands for e (KFD_EC_MASK).
func (e Exception) Mask() uint64 { return 1 << (e - 1) }

// CreateQueueArgs makes a queue on a ring that the caller has mapped.
type CreateQueueArgs struct {
	_                structs.HostLayout
	RingBase         uint64
	WritePointer     uint64
	ReadPointer      uint64
	DoorbellOffset   uint64 // out: an mmap offset of /dev/kfd, plus the place within [DoorbellPageSize]
	RingSize         uint32 // in bytes
	GPUID            uint32
	Type             QueueType
	Percentage       uint32
	Priority         uint32
	QueueID          uint32 // out
	EOPBuffer        uint64
	EOPBufferSize    uint64
	SaveArea         uint64
	SaveAreaSize     uint32
	ControlStackSize uint32
	SDMAEngineID     uint32
	_                uint32
}

// Request returns [CreateQueue].
func (*CreateQueueArgs) Request() Request { return CreateQueue }

// DestroyQueueArgs ends a queue and whatever runs on it.
type DestroyQueueArgs struct {
	_       structs.HostLayout
	QueueID uint32
	_       uint32
}

// Request returns [DestroyQueue].
func (*DestroyQueueArgs) Request() Request { return DestroyQueue }

// UpdateQueueArgs changes a queue's priority. A percentage of 0 suspends the queue.
type UpdateQueueArgs struct {
	_          structs.HostLayout
	RingBase   uint64
	QueueID    uint32
	RingSize   uint32
	Percentage uint32
	Priority   uint32
}

// Request returns [UpdateQueue].
func (*UpdateQueueArgs) Request() Request { return UpdateQueue }

// AllocQueueGWSArgs gives a queue the global wave sync unit, or with a Count of 0 takes it back.
// The GPU runs one such queue at a time, of all processes.
type AllocQueueGWSArgs struct {
	_       structs.HostLayout
	QueueID uint32
	Count   uint32
	First   uint32 // out
	_       uint32
}

// Request returns [AllocQueueGWS].
func (*AllocQueueGWSArgs) Request() Request { return AllocQueueGWS }

// SetCUMaskArgs confines a queue to some compute units.
type SetCUMaskArgs struct {
	_       structs.HostLayout
	QueueID uint32
	Bits    uint32 // a multiple of 32
	Mask    uint64 // address of Bits/32 uint32
}

// Request returns [SetCUMask].
func (*SetCUMaskArgs) Request() Request { return SetCUMask }
