package dlpack

import (
	"fmt"
	"math"
	"slices"
	"unsafe"

	"github.com/gohal/gohal/export"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/ffi"
)

func (p *plainTensor) read(flags uint64) (t Tensor, err error) {
	// A new flag may change what the memory means, as flagPadded did.
	if unknown := flags &^ (flagReadOnly | flagCopied | flagPadded); unknown != 0 {
		return t, fmt.Errorf("%w: %#x", hal.ErrFlags, unknown)
	}
	t.Device = Device{Type: p.DeviceType, ID: int(p.DeviceID)}
	if err := t.Device.Type.check(); err != nil {
		return t, err
	}
	if t.Layout, err = p.layout(flags&flagPadded != 0); err != nil {
		return t, err
	}
	var size int64
	if t.Strides, size, err = t.measure(); err != nil {
		return t, err
	}
	t.Memory, err = p.memory(size)
	t.Memory.ReadOnly = flags&flagReadOnly != 0
	return t, err
}

func (p *plainTensor) layout(padded bool) (Layout, error) {
	l := Layout{Type: p.Type, Padded: padded}
	if err := checkRank(int(p.Rank)); err != nil || p.Rank == 0 {
		return l, err
	}
	if p.Shape == nil {
		return l, fmt.Errorf("%w: %d dimensions, and a null shape", hal.ErrInvalidArgument, p.Rank)
	}
	l.Shape = slices.Clone(unsafe.Slice(p.Shape, p.Rank))
	// Before version 1.2, null stands for row-major.
	if p.Strides != nil {
		l.Strides = slices.Clone(unsafe.Slice(p.Strides, p.Rank))
	}
	return l, nil
}

func (p *plainTensor) memory(size int64) (export.Descriptor, error) {
	d := export.Descriptor{Type: export.DevicePointer, Length: size}
	if p.DeviceType.onHost() {
		d.Type = export.HostPointer
	}
	room := uint64(math.MaxUint - p.Data)
	switch {
	case size == 0:
		return d, nil
	case p.Data == 0:
		return d, fmt.Errorf("%w: %d bytes of elements, and a null data pointer", hal.ErrInvalidArgument, size)
	case p.ByteOffset > room || uint64(size) > room-p.ByteOffset:
		return d, fmt.Errorf("%w: %d bytes at offset %d of %#x pass the last address", hal.ErrOutOfRange, size, p.ByteOffset, p.Data)
	}
	d.Address = uint64(p.Data) + p.ByteOffset
	if d.Type == export.HostPointer {
		d.Host = ffi.Array[byte](uintptr(d.Address), int(size))
	}
	return d, nil
}
