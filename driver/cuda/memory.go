package cuda

import (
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
