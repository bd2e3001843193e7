package cuda

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/ffi"
)

// AdoptPointer implements [hal.PointerImporter].
func (p *primary) AdoptPointer(address uint64, size int64) (hal.Imported, error) {
	var kind, ordinal int32
	var onDevice uint64
	var onHost uintptr
	err := p.do(func() error {
		get := func(value ffi.Arg, attribute int) error { return p.api.pointerAttribute(value, attribute, address) }
		switch err := cmp.Or(get(ffi.Ref(&kind), pointerMemoryType), get(ffi.Ref(&ordinal), pointerOrdinal)); {
		case err != nil:
			return err
		case kind == memoryTypeHost:
			if err := get(ffi.Ref(&onHost), pointerOnHost); err != nil {
				return err
			}
		case int(ordinal) != p.info.Ordinal:
			return fmt.Errorf("%w: the memory is on GPU %d, and this device is GPU %d", hal.ErrMemoryType, ordinal, p.info.Ordinal)
		}
		return cmp.Or(get(ffi.Ref(&onDevice), pointerOnDevice), p.api.checkExtent(address, uint64(size)))
	})
	switch {
	case errors.Is(err, hal.ErrInvalidArgument):
		return hal.Imported{}, fmt.Errorf("address %#x %w: CUDA knows no allocation there", address, hal.ErrNotFound)
	case err != nil:
		return hal.Imported{}, err
	case kind == memoryTypeHost:
		return hal.Imported{Buffer: &memory{address: onDevice, size: size, host: ffi.Array[byte](onHost, int(size))}, Type: hal.HostPinned}, nil
	}
	return hal.Imported{Buffer: &memory{address: onDevice, size: size}, Type: hal.DeviceLocal}, nil
}

func (a *api) pointerAttribute(value ffi.Arg, attribute int, address uint64) error {
	return a.pointerGetAttribute.call(value, ffi.Int(attribute), ffi.Int(address))
}

// checkExtent refuses a range that leaves its allocation. For CUDA a reservation of
// addresses is one allocation, so the mappings within it are followed too.
func (a *api) checkExtent(address, size uint64) error {
	var start, length uint64
	if err := cmp.Or(a.pointerAttribute(ffi.Ref(&start), pointerRangeStart, address), a.pointerAttribute(ffi.Ref(&length), pointerRangeSize, address)); err != nil {
		return err
	}
	if size > length-(address-start) {
		return fmt.Errorf("%w: %d bytes at offset %d of an allocation of %d bytes", hal.ErrOutOfRange, size, address-start, length)
	}
	for at := address; at < address+size; at = start + length {
		var access uint32
		err := cmp.Or(a.pointerAttribute(ffi.Ref(&access), pointerAccess, at),
			a.pointerAttribute(ffi.Ref(&start), pointerMappingStart, at), a.pointerAttribute(ffi.Ref(&length), pointerMappingSize, at))
		if err != nil && !errors.Is(err, hal.ErrInvalidArgument) {
			return err
		}
		if err != nil || access == accessNone || at-start >= length {
			return fmt.Errorf("%w: of the %d bytes at %#x, only the first %d are mapped for this GPU", hal.ErrOutOfRange, size, address, at-address)
		}
	}
	return nil
}
