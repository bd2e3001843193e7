package export

import (
	"fmt"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/core"
)

// Type is a kind of handle.
type Type string

// The handle types.
const (
	// HostPointer is a host address, of [hal.HostPinned] or [hal.HostVisible] memory.
	HostPointer Type = "host-pointer"
	// DevicePointer is the address at which kernels find a GPU's memory. For
	// pinned host memory, [buffer.Buffer.Address] gives that.
	DevicePointer Type = "device-pointer"
	// DMABuf is a Linux dma-buf, of [hal.Shareable] memory. It gives access to
	// the whole allocation, though it names a part.
	DMABuf Type = "dma-buf"
	// IPC is a token for another process on this machine, of [hal.Shareable]
	// memory. It too gives access to the whole allocation.
	IPC Type = "ipc"
)

// Types lists the handle types.
func Types() []Type { return []Type{HostPointer, DevicePointer, DMABuf, IPC} }

// String returns the type's name.
func (t Type) String() string { return string(t) }

// Flags adjusts an export.
type Flags uint32

// ReadOnly marks the handle as not to be written through. An import of it is a
// read-only buffer.
const ReadOnly Flags = 1

// Check returns nil if a buffer with params, on the described device, can be
// exported as t, and otherwise the error that [Buffer] would give.
func (t Type) Check(device hal.DeviceInfo, params buffer.Params) error {
	var capability hal.Capability
	switch t {
	case HostPointer:
		return core.CheckHostAccess(params.Type)
	case DevicePointer:
		if params.Type == hal.HostPinned {
			return fmt.Errorf("%w: %v memory is exported as %v", hal.ErrMemoryType, params.Type, HostPointer)
		}
		return nil
	case DMABuf:
		capability = hal.CapDMABuf
	case IPC:
		capability = hal.CapIPC
	default:
		return fmt.Errorf("%w %q; the types are %v", hal.ErrHandleType, string(t), Types())
	}
	if err := device.Require(capability); err != nil {
		return err
	}
	if params.Flags&hal.Shareable == 0 {
		return fmt.Errorf("%w: only %v memory that was allocated with hal.Shareable can leave the process", hal.ErrMemoryType, hal.DeviceLocal)
	}
	return nil
}
