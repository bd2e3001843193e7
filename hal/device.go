package hal

import "context"

// Device is one or more GPUs with one address space. It is safe for concurrent
// use. A gpu argument is an index into [DeviceInfo.GPUs].
type Device interface {
	// Info describes the device. The result never changes.
	Info() DeviceInfo
	// Accepts reports whether Load takes the named format or target.
	Accepts(format string) bool
	// FreeMemory returns the bytes of a GPU's memory that can still be allocated.
	FreeMemory(gpu int) (int64, error)

	// Allocate returns memory with undefined contents. Host memory is
	// accessible to every GPU, and device memory to its GPU and that GPU's
	// peers. Exhaustion matches [ErrOutOfMemory].
	Allocate(Allocation) (Buffer, error)
	// Load prepares an executable for every GPU. It may go on reading
	// src.Data until the executable is closed.
	Load(ctx context.Context, src Source) (Executable, error)
	// NewQueue creates a queue.
	NewQueue(QueueConfig) (Queue, error)
	// NewCommandBuffer prepares commands for the queues of one GPU. There are
	// at most [MaxCommands] of them, with at most [MaxCommandBytes] of Data
	// together. Nobody changes them afterwards, so the driver may keep them.
	NewCommandBuffer(gpu int, commands []Command) (CommandBuffer, error)

	// Close releases the device. All that it made has been closed before.
	Close() error
}

// Extension finds the optional interface T on v, or on what v wraps. A wrapper
// of one of this package's interfaces has a method Unwrap that returns what it
// wraps. So it need not forward the optional interfaces that it leaves alone,
// and a driver can find its own objects under it.
func Extension[T, V any](v V) (T, bool) {
	for {
		if extension, ok := any(v).(T); ok {
			return extension, true
		}
		outer, ok := any(v).(wrapper[V])
		if !ok {
			var none T
			return none, false
		}
		v = outer.Unwrap()
	}
}

// wrapper is what [Extension] looks through.
type wrapper[V any] interface{ Unwrap() V }

// DeviceInfo describes an open device.
type DeviceInfo struct {
	// ID is a short stable name such as "amdgpu", which the query category
	// hal.device.id matches.
	ID string
	// Runtime names the software under the driver, with its version.
	Runtime string
	// Virtual is set for a simulated device.
	Virtual bool
	// GPUs holds at least one entry, and at most 64. All run the same executables.
	GPUs []GPUInfo
	// Hardware has an entry for each of GPUs, or none if the driver has no more to say.
	Hardware []Hardware
	Limits   Limits
	// Capabilities is what the device can do beyond the required methods.
	Capabilities Capability
	// Needs says what would provide a missing capability, where something would.
	Needs map[Capability]string
	// Properties holds the driver's own query values, by "category::key".
	Properties map[string]int64
	// Unpooled asks the front to give every buffer an allocation of its own
	// and to free it at once, so that the driver knows each buffer's bounds.
	Unpooled bool
	// PinsQuickly lets the front pin a large slice for one copy, in place of staging it.
	// It promises that pinning and unpinning wait for no work, and that closing a queue,
	// which may be a Dedicated one, stops its work at once.
	PinsQuickly bool
}

// GPUInfo describes one GPU, or whatever else runs kernels. What does not
// apply is left zero. Sizes are in bytes.
type GPUInfo struct {
	// Name is the product name.
	Name string
	// Target is what kernels must be compiled for, such as "gfx942:sramecc+:xnack-".
	Target string
	// RealTarget is the chip's own target, when an override makes Target differ.
	RealTarget string
	// Ordinal is the position among the driver's visible GPUs.
	Ordinal int
	// Node is the kernel driver's number for the GPU.
	Node int
	UUID string
	// PCI is the bus address, such as "0000:c1:00.0".
	PCI           string
	ComputeUnits  int
	WavefrontSize int
	// Memory is how much device memory can be allocated in all.
	Memory int64
	// Unified is set when device memory is the host's. Then CarveOut is what
	// firmware set aside, and SharedMemory what the GPU may borrow.
	Unified                bool
	CarveOut, SharedMemory int64
	// Peers has bit i set if GPU i of the same device can access this one's
	// memory. Its own bit is implied.
	Peers uint64
}

// Limits bounds a dispatch.
type Limits struct {
	// GroupItems is the most work-items in a workgroup, and GroupSize the
	// most along each axis.
	GroupItems uint32
	GroupSize  [3]uint32
	// Groups is the most workgroups along each axis, and GridItems the most
	// work-items.
	Groups    [3]uint32
	GridItems [3]uint64
	// SharedBytes is the most workgroup-shared memory (LDS).
	SharedBytes uint32
}
