// Package export hands buffers to other code, other devices and other
// processes. A device imports what it describes.
//
// Every handle is for exactly the buffer that was exported: a subspan's has the
// subspan's own address and length.
package export

import (
	"errors"
	"fmt"
	"os"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/raw"
	"github.com/gohal/gohal/internal/front/core"
	"github.com/gohal/gohal/internal/front/seal"
)

// Descriptor says where some memory is. It owns nothing. One of type [IPC] can
// be sent to another process as JSON.
type Descriptor struct {
	Type Type `json:"type"`
	// Length is the size in bytes. An import of [HostPointer] takes it from Host.
	Length int64 `json:"length"`
	// ReadOnly asks the receiver not to write.
	ReadOnly bool `json:"read_only,omitempty"`

	// Address is the first byte's: on the host for [HostPointer], and on the
	// device for [DevicePointer].
	Address uint64 `json:"address,omitempty"`
	// Host is the memory of a [HostPointer].
	Host []byte `json:"-"`

	// File is a [DMABuf], and Token names the allocation of an [IPC] handle.
	// The memory lies at Offset within either.
	File   *os.File `json:"-"`
	Token  []byte   `json:"token,omitempty"`
	Offset int64    `json:"offset,omitempty"`
}

// Handle is an export. It keeps the memory alive, and its Descriptor true,
// until it is released, even if the buffer or the device is closed first.
type Handle struct {
	Descriptor
	loan core.Loan
}

// Buffer exports b as a handle of type t. An unknown type is
// [hal.ErrHandleType], unknown flags are [hal.ErrFlags], memory that the type
// does not suit is [hal.ErrMemoryType], and a type that the device lacks is
// [hal.ErrUnsupported].
func Buffer(b *buffer.Buffer, t Type, flags Flags) (*Handle, error) {
	h, err := start(b, t, flags)
	if err == nil {
		if err = h.describe(); err != nil {
			h.loan.Device().DeferError(h.Release())
		}
	}
	if err != nil {
		return nil, fmt.Errorf("export as %v: %w", t, err)
	}
	return h, nil
}

func start(b *buffer.Buffer, t Type, flags Flags) (*Handle, error) {
	view := seal.Open(b)
	if err := view.Check(); err != nil {
		return nil, err
	}
	if unknown := flags &^ ReadOnly; unknown != 0 {
		return nil, fmt.Errorf("%w: %#x", hal.ErrFlags, uint32(unknown))
	}
	if err := view.Memory.CheckAllocated(); err != nil {
		return nil, err
	}
	if err := t.Check(view.Memory.Device().Info, b.Params()); err != nil {
		return nil, err
	}
	if view.Length == 0 {
		return nil, fmt.Errorf("%w: the buffer is empty", hal.ErrInvalidArgument)
	}
	h := &Handle{Descriptor: Descriptor{Type: t, Length: view.Length, ReadOnly: view.ReadOnly || flags&ReadOnly != 0}}
	return h, h.loan.Start(view, t.String()+" export")
}

func (h *Handle) describe() (err error) {
	r, device := h.loan.Range(), h.loan.Device().HAL
	if h.Type == HostPointer || h.Type == DevicePointer {
		h.loan.Reveal()
	}
	switch h.Type {
	case HostPointer:
		h.Host = h.loan.Bytes()
		h.Address = raw.Address(h.Host)
	case DevicePointer:
		h.Address = r.Address
	case DMABuf:
		sharer, _ := hal.Extension[hal.DMABufSharer](device)
		var fd int
		if fd, h.Offset, err = sharer.ExportDMABuf(r.Buffer); err == nil {
			h.File, h.Offset = os.NewFile(uintptr(fd), "dma-buf"), h.Offset+r.Offset
			h.loan.Return = closer(h.File)
		}
	case IPC:
		sharer, _ := hal.Extension[hal.IPCSharer](device)
		h.Token, err = sharer.ExportIPC(r.Buffer)
		h.Offset = r.Offset
	}
	return err
}

// closer closes a file that its receiver may have closed already.
func closer(f *os.File) func() error {
	return func() error {
		if err := f.Close(); !errors.Is(err, os.ErrClosed) {
			return err
		}
		return nil
	}
}

// Release ends the export, and closes its File if that is open. It is safe twice.
func (h *Handle) Release() error {
	if h == nil || h.loan.Memory == nil {
		return nil
	}
	return h.loan.Close()
}
