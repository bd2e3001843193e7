package cuda

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/addrmap"
	"github.com/gohal/gohal/internal/base/ffi"
	"github.com/gohal/gohal/internal/base/raw"
)

// pin is host memory that this driver has registered with CUDA.
type pin struct {
	host []byte
	// users is zero while the release is under way or postponed.
	users int
}

// pins is one map for all devices, because a process can register a byte only once.
var pins struct {
	sync.Mutex
	byAddress addrmap.Map[*pin]
}

// PinHost implements [hal.HostImporter].
func (p *primary) PinHost(host []byte, flags hal.MemoryFlags) (hal.Buffer, error) {
	pins.Lock()
	defer pins.Unlock()
	address, size := raw.Address(host), int64(len(host))
	if held, ok := pins.byAddress.Find(address); ok && held.users == 0 {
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
		pins.byAddress.Insert(address, size, &pin{host: host}) // CUDA has refused any overlap.
	}
	if err != nil {
		return nil, err
	}
	m := &memory{address: known.Buffer.Address(), size: size, host: host}
	// What is not in the map was pinned by other code, and stays that code's.
	if held, ok := pins.byAddress.Find(address); ok {
		held.users++
		m.free = func() error { return p.unpin(held) }
	}
	return m, nil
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
		// This cannot be left to a goroutine. Once the owner has its memory back, the address may
		// stand for other pages, and CUDA would go on using the old ones.
		_ = p.awaitEarlierWork(context.Background())
		pins.Lock()
		defer pins.Unlock()
		pins.byAddress.Delete(raw.Address(held.host))
		return p.api.memHostUnregister.call(ffi.Slice(held.host))
	})
}
