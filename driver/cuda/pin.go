package cuda

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/ffi"
	"github.com/gohal/gohal/internal/base/raw"
)

// pin is host memory that this driver has registered with CUDA.
type pin struct {
	host []byte
	// users is zero while the release is under way or postponed.
	users int
}

// pins is one list for all devices, because a process can register a byte only once.
var pins struct {
	sync.Mutex
	list []*pin
}

// PinHost implements [hal.HostImporter].
func (p *primary) PinHost(host []byte, flags hal.MemoryFlags) (hal.Buffer, error) {
	pins.Lock()
	defer pins.Unlock()
	address, size := raw.Address(host), int64(len(host))
	if held := pinAt(address); held != nil && held.users == 0 {
		// The address may stand for other pages by now.
		return nil, fmt.Errorf("%w: the memory at %#x stays pinned until running kernels have ended", hal.ErrState, address)
	}
	known, err := p.AdoptPointer(address, size)
	if errors.Is(err, hal.ErrNotFound) || errors.Is(err, hal.ErrOutOfRange) {
		options := hostPortable | hostMapped
		if flags&hal.IOMemory != 0 {
			options |= hostIOMemory
		}
		if err := p.call(&p.api.memHostRegister, ffi.Int(address), ffi.Int(size), ffi.Int(options)); err != nil {
			return nil, err
		}
		if known, err = p.AdoptPointer(address, size); err != nil {
			return nil, errors.Join(err, p.call(&p.api.memHostUnregister, ffi.Int(address)))
		}
		pins.list = append(pins.list, &pin{host: host})
	}
	if err != nil {
		return nil, err
	}
	m := &memory{address: known.Buffer.Address(), size: size, host: host}
	// What is not in the list was pinned by other code, and stays that code's.
	if held := pinAt(address); held != nil {
		held.users++
		m.free = func() error { return p.unpin(held) }
	}
	return m, nil
}

// pinAt returns the pin that holds an address, or nil. pins is locked.
func pinAt(address uint64) *pin {
	for _, held := range pins.list {
		if address-raw.Address(held.host) < uint64(len(held.host)) {
			return held
		}
	}
	return nil
}

func (p *primary) unpin(held *pin) error {
	pins.Lock()
	held.users--
	last := held.users == 0
	pins.Unlock()
	if !last {
		return nil
	}
	return p.release(func() error {
		pins.Lock()
		defer pins.Unlock()
		pins.list = slices.DeleteFunc(pins.list, func(other *pin) bool { return other == held })
		return p.api.memHostUnregister.call(ffi.Slice(held.host))
	})
}
