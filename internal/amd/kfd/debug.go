package kfd

import "structs"

// The operations of [DebugTrapArgs] by which ROCr dumps a GPU core (KFD_IOC_DBG_TRAP_*).
const (
	DebugEnable         = 0  // fills Count bytes with a [RuntimeInfo]
	DebugDisable        = 1  // resumes the queues
	DebugSuspendQueues  = 6  // takes the ids of Count queues
	DebugQueueSnapshot  = 13 // lists [QueueSnapshot]
	DebugDeviceSnapshot = 14 // lists [DeviceSnapshot]
)

// DebugTrapArgs is a call of the debugger's interface, with the fields that those operations share.
type DebugTrapArgs struct {
	_         structs.HostLayout
	PID       uint32
	Operation uint32
	_         uint64
	Buffer    uint64
	Count     uint32 // of a list, in: the room. Out: how many entries there are
	EntrySize uint32
}

// Request returns [DebugTrap].
func (*DebugTrapArgs) Request() Request { return DebugTrap }

// RuntimeInfo tells a debugger of [RuntimeEnableArgs].
type RuntimeInfo struct {
	_     structs.HostLayout
	_     uint64
	State uint32 // [RuntimeEnabled], or 0
	_     uint32
}

// RuntimeEnabled is the state of a process that has enabled its runtime.
const RuntimeEnabled = 1

// QueueSnapshot describes a queue to a debugger.
type QueueSnapshot struct {
	_        structs.HostLayout
	_        uint64
	RingBase uint64
	_        [3]uint64
	QueueID  uint32
	GPUID    uint32
	RingSize uint32
	_        [3]uint32
}

// DeviceSnapshot describes a GPU to a debugger.
type DeviceSnapshot struct {
	_             structs.HostLayout
	_             [7]uint64
	GPUID         uint32
	_             [7]uint32
	TargetVersion uint32
	_             [7]uint32
}
