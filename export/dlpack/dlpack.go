// Package dlpack exchanges tensors with NumPy, PyTorch, JAX and whatever else in
// the process speaks DLPack, without copying and without cgo.
//
// [ExportTensor] lends a tensor to a consumer:
//
//	managed, err := dlpack.ExportTensor(tensor, dlpack.Params{})
//	consume(managed.Pointer())
//
// [Versioned] and [Unversioned] take a producer's tensor, which a device imports:
//
//	tensor, err := dev.ImportTensor(ctx, dlpack.Versioned(produce()))
//
// Strides, vectors and padded elements need a [Layout] and a plain buffer. [Export]
// lends one, and [Managed.Tensor] describes the memory to import.
//
// A tensor carries no ordering. Its giver waits for the work on it first.
package dlpack

import (
	"fmt"
	"sync/atomic"
	"unsafe"

	"github.com/gohal/gohal/export"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/ffi"
)

// Managed is a C DLManagedTensorVersioned or DLManagedTensor. It has one owner
// at a time, who ends it by calling its deleter.
type Managed struct {
	// One of these is set.
	versioned   *managedVersioned
	unversioned *managedUnversioned
	// release is set if Export made the tensor.
	release func()
	deleted atomic.Bool
}

// Versioned wraps a pointer to a DLManagedTensorVersioned, which Python keeps in
// a capsule named "dltensor_versioned".
func Versioned(pointer unsafe.Pointer) *Managed {
	return &Managed{versioned: (*managedVersioned)(pointer)}
}

// Unversioned wraps a pointer to a DLManagedTensor, from before DLPack 1.0, which
// Python keeps in a capsule named "dltensor".
func Unversioned(pointer unsafe.Pointer) *Managed {
	return &Managed{unversioned: (*managedUnversioned)(pointer)}
}

// Pointer returns the C struct, or nil after Delete. C may keep it until the
// deleter is called.
func (m *Managed) Pointer() unsafe.Pointer {
	switch {
	case m == nil || m.deleted.Load():
		return nil
	case m.versioned != nil:
		return unsafe.Pointer(m.versioned)
	}
	return unsafe.Pointer(m.unversioned)
}

// Delete calls the tensor's deleter, and is for its owner: one whose export no
// consumer took, or whose import has ended or failed. It is safe twice, and for
// a tensor that [Managed.Tensor] refuses.
func (m *Managed) Delete() {
	pointer := m.Pointer()
	if pointer == nil {
		return
	}
	if again := m.deleted.Swap(true); again {
		return
	}
	if m.release != nil {
		m.release()
	} else if deleter := m.deleter(); deleter != 0 {
		deleter.Call(ffi.Int(uintptr(pointer)))
	}
}

func (m *Managed) deleter() ffi.Func {
	if m.versioned != nil {
		return ffi.Func(m.versioned.Deleter)
	}
	return ffi.Func(m.unversioned.Deleter)
}

// Tensor is what a [Managed] says.
type Tensor struct {
	// Layout always has its Strides.
	Layout
	Device Device
	// Memory reaches from the first element to the end of the last, and is valid
	// until the tensor is deleted. For a tensor without elements its Length is
	// zero, and there is nothing to import.
	Memory export.Descriptor
}

// Tensor reads and checks the C struct, which stays the caller's to delete.
// Another major version than 1, an unknown type of device or element, and a
// negative stride are [hal.ErrUnsupported].
func (m *Managed) Tensor() (Tensor, error) {
	t, err := m.read()
	if err != nil {
		return Tensor{}, fmt.Errorf("read DLPack tensor: %w", err)
	}
	return t, nil
}

func (m *Managed) read() (Tensor, error) {
	switch {
	case m != nil && m.deleted.Load():
		return Tensor{}, fmt.Errorf("it is %w: its deleter has run", hal.ErrClosed)
	case m.Pointer() == nil:
		return Tensor{}, fmt.Errorf("%w: the pointer is null", hal.ErrInvalidArgument)
	case m.unversioned != nil:
		return m.unversioned.Tensor.read(0)
	case m.versioned.Major != majorVersion:
		return Tensor{}, &hal.UnsupportedError{
			Feature: fmt.Sprintf("version %d.%d", m.versioned.Major, m.versioned.Minor),
			Need:    fmt.Sprintf("a newer reader; ask the producer for version %d", majorVersion),
		}
	}
	return m.versioned.Tensor.read(m.versioned.Flags)
}
