package dlpack

import (
	"fmt"
	"runtime"
	"slices"
	"sync"

	"github.com/ebitengine/purego"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/export"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/seal"
)

// Params adjusts an export to its consumer.
type Params struct {
	// Unversioned makes a DLManagedTensor, for consumers from before DLPack 1.0.
	// It has no flags, so it cannot be read-only or padded.
	Unversioned bool
	// Device, unless zero, replaces the device that the tensor names. The ID may
	// be any. The Type is the memory's own, or [CPU] if the host can map it.
	Device Device
}

// Export describes the start of b as a tensor, which is read-only if b is. Its
// data pointer is b's own address, with a byte offset of zero, or null if it has
// no elements.
//
// The tensor keeps the memory alive, even if the buffer or the device is closed,
// until the consumer calls its deleter, on any thread. If no consumer takes it,
// call [Managed.Delete].
func Export(b *buffer.Buffer, layout Layout, params Params) (*Managed, error) {
	m, err := lend(b, layout, params)
	if err != nil {
		return nil, fmt.Errorf("export as DLPack: %w", err)
	}
	return m, nil
}

func lend(b *buffer.Buffer, layout Layout, params Params) (*Managed, error) {
	// Only an open buffer that has its memory has an alignment.
	if _, err := b.Alignment(); err != nil {
		return nil, err
	}
	strides, size, err := layout.measure()
	if err != nil {
		return nil, err
	}
	if size > b.Len() {
		return nil, fmt.Errorf("%w: %v%v with the strides %v takes %d bytes, and the buffer has %d",
			hal.ErrOutOfRange, layout.Type, layout.Shape, strides, size, b.Len())
	}
	flags, err := flagsOf(b, layout, params)
	if err != nil {
		return nil, err
	}
	owner := seal.Open(b).Memory.Device()
	device, handleType, err := place(&owner.Info, b.Params(), params.Device)
	if err != nil {
		return nil, err
	}

	tensor := plainTensor{DeviceType: device.Type, DeviceID: int32(device.ID), Rank: int32(len(strides)), Type: layout.Type}
	var handle *export.Handle
	if size > 0 {
		if handle, err = export.Buffer(b, handleType, 0); err != nil {
			return nil, err
		}
		tensor.Data = uintptr(handle.Address)
	}
	if tensor.Rank > 0 {
		tensor.Shape, tensor.Strides = &slices.Clone(layout.Shape)[0], &strides[0]
	}
	m := new(Managed)
	if params.Unversioned {
		m.unversioned = &managedUnversioned{Tensor: tensor, Deleter: deleter()}
	} else {
		m.versioned = &managedVersioned{Major: majorVersion, Minor: minorVersion, Deleter: deleter(), Flags: flags, Tensor: tensor}
	}
	// A deleter cannot fail, so an error is left for the device's Close.
	m.publish(&tensor, func() { owner.DeferError(handle.Release()) })
	return m, nil
}

func flagsOf(b *buffer.Buffer, layout Layout, params Params) (flags uint64, err error) {
	if b.IsReadOnly() {
		if params.Unversioned {
			return 0, fmt.Errorf("the buffer is %w, which only a versioned tensor can say", hal.ErrReadOnly)
		}
		flags |= flagReadOnly
	}
	if layout.Padded {
		if params.Unversioned {
			return 0, fmt.Errorf("%w: the elements are padded, which only a versioned tensor can say", hal.ErrInvalidArgument)
		}
		flags |= flagPadded
	}
	return flags, nil
}

// exports holds each *Managed whose deleter is yet to run, by its C struct's address.
var exports sync.Map

// deleter returns the C function that deletes any export. A process has few
// callbacks, and never frees one. On Windows each must have a result.
var deleter = sync.OnceValue(func() uintptr {
	return purego.NewCallback(func(address uintptr) uintptr {
		if m, ok := exports.Load(address); ok {
			m.(*Managed).Delete()
		}
		return 0
	})
})

// publish lets C keep m's struct, and what its tensor points to, until m is deleted.
func (m *Managed) publish(tensor *plainTensor, release func()) {
	var pin runtime.Pinner
	pin.Pin(m.Pointer())
	pin.Pin(tensor.Shape)
	pin.Pin(tensor.Strides)
	address := uintptr(m.Pointer())
	m.release = func() {
		exports.Delete(address)
		pin.Unpin()
		release()
	}
	exports.Store(address, m)
}
