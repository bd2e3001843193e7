package alloc

import (
	"fmt"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/raw"
	"github.com/gohal/gohal/internal/front/core"
)

// briefPin is a slice that is pinned for one copy. No import can share it.
type briefPin struct{ core.Memory }

// Destroy implements [core.Object]. The pin has ended already: the work of a lost device
// keeps its references until the device is closed, which is too late for a caller's slice.
func (*briefPin) Destroy() error { return nil }

// PinBriefly lets the GPUs access host, which is not empty, until unpin. It waits for
// nothing, and fails if a part of host is claimed. An import of such a part waits for unpin.
func (a *Allocator) PinBriefly(host []byte) (span core.Span, unpin func(), err error) {
	address, length := raw.Address(host), int64(len(host))
	if own, offset := a.enclosing(address, length); own != nil {
		if own.Type != hal.HostPinned {
			return span, nil, fmt.Errorf("%w: the slice is a mapping of %v", hal.ErrMemoryType, own)
		}
		return own.Whole.Part(offset, length), own.Release, own.Retain()
	}
	importer, err := extension[hal.HostImporter](a.device, hal.CapPinHost)
	if err != nil {
		return span, nil, err
	}
	m := new(briefPin)
	m.Describe(a.device, hal.Allocation{Size: length, Type: hal.HostPinned})
	m.Name, m.Imported = "slice", true
	if err := a.device.Register(&m.Resource, m, core.Internal); err != nil {
		return span, nil, err
	}
	if claimed := a.tryClaim(address, length); !claimed {
		return span, nil, m.Abandon(fmt.Errorf("%w: a part of the slice is pinned already", hal.ErrState))
	}
	pinned, err := importer.PinHost(host, 0)
	if err != nil {
		a.endClaim(address, length, nil)
		return span, nil, m.Abandon(err)
	}
	m.SetBase(pinned, 0)
	return m.Whole.Span, func() {
		a.device.DeferError(pinned.Close())
		a.endClaim(address, length, nil)
		a.device.DeferError(m.Close())
		m.Release()
	}, nil
}

// tryClaim is claim that never waits.
func (a *Allocator) tryClaim(address uint64, length int64) (claimed bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.pins.Insert(address, length, nil)
}
