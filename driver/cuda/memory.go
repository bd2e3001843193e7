package cuda

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/ffi"
)

// memory is a buffer of any kind.
type memory struct {
	address uint64
	size    int64
	host    []byte
	// free is nil for memory that belongs to something else.
	free func() error
}

func (m *memory) Address() uint64 { return m.address }
func (m *memory) Size() int64     { return m.size }
func (m *memory) Bytes() []byte   { return m.host }

func (m *memory) Close() error {
	if m.free == nil {
		return nil
	}
	return m.free()
}

// Allocate implements [hal.Device].
func (p *primary) Allocate(a hal.Allocation) (hal.Buffer, error) {
	m, free := &memory{size: a.Size}, &p.api.memFree
	var address uint64
	if a.Type == hal.HostPinned {
		// Such memory has one address for the host and for every GPU.
		if err := p.call(&p.api.memHostAlloc, ffi.Ref(&address), ffi.Int(a.Size), ffi.Int(hostPortable|hostMapped)); err != nil {
			return nil, tooLarge(err)
		}
		m.host, free = ffi.Array[byte](uintptr(address), int(a.Size)), &p.api.memFreeHost
	} else if err := p.call(&p.api.memAlloc, ffi.Ref(&address), ffi.Int(a.Size)); err != nil {
		return nil, tooLarge(err)
	}
	m.address = address
	m.free = func() error { return p.release(func() error { return free.call(ffi.Int(address)) }) }
	return m, nil
}

// tooLarge reports as exhaustion a size that CUDA refuses outright.
func tooLarge(err error) error {
	if errors.Is(err, hal.ErrInvalidArgument) {
		return fmt.Errorf("%w: CUDA refuses the size", hal.ErrOutOfMemory)
	}
	return err
}

// FreeMemory implements [hal.Device].
func (p *primary) FreeMemory(int) (int64, error) {
	var free, total int64
	err := p.call(&p.api.memGetInfo, ffi.Ref(&free), ffi.Ref(&total))
	return free, err
}

// AdoptPointer implements [hal.PointerImporter].
func (p *primary) AdoptPointer(address uint64, size int64) (hal.Imported, error) {
	var kind, ordinal int32
	var start, length, onDevice uint64
	var onHost uintptr
	err := p.do(func() error {
		get := func(value ffi.Arg, attribute int) error {
			return p.api.pointerGetAttribute.call(value, ffi.Int(attribute), ffi.Int(address))
		}
		err := cmp.Or(get(ffi.Ref(&kind), pointerMemoryType), get(ffi.Ref(&ordinal), pointerOrdinal),
			get(ffi.Ref(&start), pointerRangeStart), get(ffi.Ref(&length), pointerRangeSize))
		switch {
		case err != nil:
			return err
		case kind == memoryTypeHost:
			return cmp.Or(get(ffi.Ref(&onHost), pointerOnHost), get(ffi.Ref(&onDevice), pointerOnDevice))
		case int(ordinal) != p.info.Ordinal:
			return fmt.Errorf("%w: the memory is on GPU %d, and this device is GPU %d", hal.ErrMemoryType, ordinal, p.info.Ordinal)
		}
		return get(ffi.Ref(&onDevice), pointerOnDevice)
	})
	switch {
	case errors.Is(err, hal.ErrInvalidArgument):
		return hal.Imported{}, fmt.Errorf("address %#x %w: CUDA knows no allocation there", address, hal.ErrNotFound)
	case err != nil:
		return hal.Imported{}, err
	case uint64(size) > length-(address-start):
		return hal.Imported{}, fmt.Errorf("%w: %d bytes at offset %d of an allocation of %d bytes", hal.ErrOutOfRange, size, address-start, length)
	case kind == memoryTypeHost:
		return hal.Imported{Buffer: &memory{address: onDevice, size: size, host: ffi.Array[byte](onHost, int(size))}, Type: hal.HostPinned}, nil
	}
	return hal.Imported{Buffer: &memory{address: onDevice, size: size}, Type: hal.DeviceLocal}, nil
}
