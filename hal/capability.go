package hal

import (
	"fmt"
	"strings"
)

// Capability is a set of optional abilities of a device.
type Capability uint64

// The capabilities. Where one names an interface, a device that claims the
// capability implements it.
const (
	// CapHostVisible is memory of type [HostVisible].
	CapHostVisible Capability = 1 << iota
	// CapUncached is the flag [Uncached] on host memory.
	CapUncached
	// CapPinHost is the import of host memory: [HostImporter].
	CapPinHost
	// CapAdoptPointer is the import of device pointers: [PointerImporter].
	CapAdoptPointer
	// CapDMABuf is export and import of Linux dma-bufs: [DMABufSharer].
	CapDMABuf
	// CapIPC is sharing memory with other processes: [IPCSharer].
	CapIPC
	// CapVirtualMemory is reserving addresses and backing them later: [Reserver].
	CapVirtualMemory
	// CapDMA is copying with dedicated engines: [DMACopier].
	CapDMA
	// CapDeviceWaits is one queue waiting for another without the host: [Submission.Waits].
	CapDeviceWaits
	// CapIndirectDispatch is reading workgroup counts from a buffer: [Launch.Indirect].
	CapIndirectDispatch
	// CapGridOffset is a global offset for work-item ids: [Launch.Offset].
	CapGridOffset
	// CapSharedParams is pointer parameters into workgroup-shared memory: [ParamShared].
	CapSharedParams
	// CapGlobals is finding an executable's variables: [Executable.Global].
	CapGlobals
	// CapPriority is [QueueConfig.Priority].
	CapPriority
	// CapComputeUnitMask is [QueueConfig.ComputeUnits].
	CapComputeUnitMask
	// CapTimestamps is timing commands on the device: [TimedQueue].
	CapTimestamps
	// CapReadOnlyPages is [Reservation.Protect] with [ReadOnly].
	CapReadOnlyPages
	// CapOccupancy is telling how much of a launch runs at once: [OccupancyCalculator].
	CapOccupancy
	// CapConcurrentQueues is each queue making progress whatever the others run, even
	// a kernel that waits for a write to pinned memory: [QueueConfig.Dedicated].
	CapConcurrentQueues
	// CapConfinedFaults is a trap failing only the [QueueConfig.Dedicated] queue that ran it.
	CapConfinedFaults
	// CapStamps is reading the device's clock between submissions: [StampingQueue].
	CapStamps
	// CapScalarSlots is kernel arguments that each submission of a command buffer sets: [Command.Scalars].
	CapScalarSlots
	// CapSharedPages is one page at several addresses: [PageSharer].
	CapSharedPages
	// CapUncachedDevice is the flag [Uncached] on [DeviceLocal] memory.
	CapUncachedDevice
	// CapOrderedDMA is a DMA engine copying in a queue's order, without the host: [Submission.DMA].
	// It comes with [CapDMA].
	CapOrderedDMA
	// CapLedger is counting what work costs the GPU: [LedgerKeeper].
	CapLedger
	// CapPrintf is kernels printing to a writer of the application's: [Printer].
	CapPrintf
	// CapCooperative is a launch whose workgroups all run at once: [Launch.Cooperative] and [CooperativeFunction].
	CapCooperative
)

var capabilityNames = [...]string{
	"host-visible", "uncached", "pin-host", "adopt-pointer", "dma-buf", "ipc", "virtual-memory", "dma",
	"device-waits", "indirect-dispatch", "grid-offset", "shared-params", "globals", "priority",
	"compute-unit-mask", "timestamps", "read-only-pages", "occupancy",
	"concurrent-queues", "confined-faults", "stamps", "scalar-slots", "shared-pages", "uncached-device",
	"ordered-dma", "ledger", "printf", "cooperative",
}

// Capabilities lists every capability that this version knows, one by one.
func Capabilities() []Capability {
	all := make([]Capability, len(capabilityNames))
	for i := range all {
		all[i] = 1 << i
	}
	return all
}

// Has reports whether c holds all of want.
func (c Capability) Has(want Capability) bool { return c&want == want }

// String returns the names of the capabilities in c, joined by commas.
func (c Capability) String() string {
	var names []string
	for i, name := range capabilityNames {
		if c.Has(1 << i) {
			names = append(names, name)
		}
	}
	if unknown := c >> len(capabilityNames) << len(capabilityNames); unknown != 0 {
		names = append(names, fmt.Sprintf("%#x", uint64(unknown)))
	}
	return strings.Join(names, ",")
}

// Require returns an [UnsupportedError] for the first of want that the device
// lacks, or nil.
func (d *DeviceInfo) Require(want Capability) error {
	if d == nil {
		return fmt.Errorf("%w: the device's description is nil", ErrInvalidArgument)
	}
	missing := want &^ d.Capabilities
	if missing == 0 {
		return nil
	}
	first := missing & -missing
	return &UnsupportedError{Feature: fmt.Sprintf("%v on %s", first, d.ID), Need: d.Needs[first]}
}
