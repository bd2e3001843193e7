package hal

import (
	"errors"
	"fmt"
	"io/fs"
)

// Errors in what the caller asked for. Match them with [errors.Is].
var (
	// ErrInvalidArgument reports a request that is wrong in itself.
	ErrInvalidArgument = errors.New("invalid argument")
	// ErrOutOfRange reports an offset, length or count past a bound or a limit.
	ErrOutOfRange = errors.New("out of range")
	// ErrNotFound reports an unknown name, key or address.
	ErrNotFound = errors.New("not found")
	// ErrClosed reports the use of something that was closed.
	ErrClosed = errors.New("closed")
	// ErrState reports a call that is not allowed in the object's present state.
	ErrState = errors.New("wrong state")
	// ErrReadOnly reports a write to a read-only buffer.
	ErrReadOnly = errors.New("read-only")
	// ErrMemoryType reports memory whose type or placement does not allow the request.
	ErrMemoryType = errors.New("wrong memory type")
	// ErrHandleType reports an unknown type of export handle.
	ErrHandleType = errors.New("unknown handle type")
	// ErrFlags reports flag bits that have no meaning.
	ErrFlags = errors.New("unknown flags")
	// ErrHazard reports accesses that conflict with nothing to order them.
	ErrHazard = errors.New("conflicting accesses")
	// ErrMalformed reports a file that is truncated, damaged or of no known format.
	ErrMalformed = errors.New("malformed file")
	// ErrIncompatible reports a sound executable that was built for another device.
	ErrIncompatible = errors.New("incompatible executable")
)

// Errors in the machine. Match them with [errors.Is].
var (
	// ErrNoDevice reports that the machine has no such device, or hides it.
	ErrNoDevice = errors.New("no device")
	// ErrNoDeviceNode reports a GPU whose device file is missing, as in a
	// container that was not given it.
	ErrNoDeviceNode = errors.New("no device node")
	// ErrNoRuntime reports that the vendor's library is missing or cannot be loaded.
	ErrNoRuntime = errors.New("no runtime library")
	// ErrPermission reports a device file that this user may not open.
	ErrPermission = fs.ErrPermission
	// ErrUnsupported reports something that the device or its runtime cannot
	// do. See [UnsupportedError].
	ErrUnsupported = errors.ErrUnsupported
	// ErrOutOfMemory reports exhausted memory. See [OutOfMemoryError].
	ErrOutOfMemory = errors.New("out of memory")
	// ErrDeviceLost reports a device that runs no more work. See [FaultError].
	ErrDeviceLost = errors.New("device lost")
	// ErrQueueLost reports a dedicated queue that runs no more work, on a device
	// that still does. See [FaultError].
	ErrQueueLost = errors.New("queue lost")
)

// ErrQueueFull is how [Queue.Submit] asks the front to try again after more
// work has finished. Applications never see it.
var ErrQueueFull = errors.New("queue full")

// UnsupportedError names something that a device cannot do. It matches
// [ErrUnsupported].
type UnsupportedError struct {
	// Feature is what was asked for.
	Feature string
	// Need is what would provide it, such as "ROCr 6.0 or later", if anything.
	Need string
}

// Error implements error.
func (e *UnsupportedError) Error() string {
	if e == nil {
		return ErrUnsupported.Error()
	}
	if e.Need == "" {
		return "unsupported: " + e.Feature
	}
	return fmt.Sprintf("unsupported: %s needs %s", e.Feature, e.Need)
}

// Unwrap returns [ErrUnsupported].
func (e *UnsupportedError) Unwrap() error { return ErrUnsupported }

// OutOfMemoryError gives the sizes, in bytes, behind a failed allocation. It
// matches [ErrOutOfMemory].
type OutOfMemoryError struct {
	Type MemoryType
	GPU  int
	// Requested is the size that was asked for, and InUse what this device's
	// live buffers of the same type and GPU hold.
	Requested, InUse int64
	// Free and Total describe the GPU's memory. They are zero for host memory.
	Free, Total int64
}

// Error implements error.
func (e *OutOfMemoryError) Error() string {
	if e == nil {
		return ErrOutOfMemory.Error()
	}
	if e.Total == 0 {
		return fmt.Sprintf("out of memory: asked for %d bytes of %v memory with %d in use", e.Requested, e.Type, e.InUse)
	}
	return fmt.Sprintf("out of memory: asked for %d bytes of %v memory on GPU %d, which has %d of %d free, with %d in use here",
		e.Requested, e.Type, e.GPU, e.Free, e.Total, e.InUse)
}

// Unwrap returns [ErrOutOfMemory].
func (e *OutOfMemoryError) Unwrap() error { return ErrOutOfMemory }
