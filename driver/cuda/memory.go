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
	m, err := p.allocate(a)
	if err != nil {
		return nil, tooLarge(err)
	}
	if a.Type == hal.HostPinned {
		// Such memory has one address for the host and for every GPU.
		m.host = ffi.Array[byte](uintptr(m.address), int(a.Size))
	}
	return m, nil
}

// allocate prefers a mapping. Not every platform has those, one in host memory is limited
// to one NUMA node, and none can be shared through CUDA's IPC or peer access.
func (p *primary) allocate(a hal.Allocation) (*memory, error) {
	if a.Size >= leastMappedBytes && a.Flags&hal.Shareable == 0 {
		var mapped *mapping
		if err := p.do(func() (err error) { mapped, err = p.newMapping(a); return err }); err == nil {
			return &memory{address: mapped.address, size: a.Size, free: func() error { return p.release(mapped.free) }}, nil
		}
	}
	var address uint64
	var err error
	free := &p.api.memFree
	if a.Type == hal.HostPinned {
		free, err = &p.api.memFreeHost, p.call(&p.api.memHostAlloc, ffi.Ref(&address), ffi.Int(a.Size), ffi.Int(hostPortable|hostMapped))
	} else {
		err = p.call(&p.api.memAlloc, ffi.Ref(&address), ffi.Int(a.Size))
	}
	if err != nil {
		return nil, err
	}
	return &memory{address: address, size: a.Size, free: func() error {
		return p.releaseWhenIdle(func() error { return free.call(ffi.Int(address)) })
	}}, nil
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
