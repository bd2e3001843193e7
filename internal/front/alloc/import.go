package alloc

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/raw"
	"github.com/gohal/gohal/internal/front/core"
)

// Import is memory that came from elsewhere. To make one, call Allocator.StartImport,
// then one of Pin, Adopt, MapDMABuf and OpenIPC, then Finish.
type Import struct {
	core.Memory
	allocator *Allocator
	// aliased is the device's own memory that m is a view of, if any.
	aliased *core.Memory
	// undo gives the memory back. Publish, if set, lets later imports share it.
	undo              func() error
	publish, released func()
}

// StartImport returns an import that has no memory yet. It keeps the device open until Finish.
func (a *Allocator) StartImport(name string) (*Import, error) {
	m := &Import{allocator: a}
	m.Name, m.Imported = name, true
	return m, a.device.Acquire()
}

// Finish completes m, or abandons it if err is set. A completed import calls released,
// on a goroutine of its own, once its memory is given back.
func (m *Import) Finish(err error, released func()) error {
	device := m.allocator.device
	defer device.Release()
	if err == nil {
		// Only now may other goroutines see m.
		err = device.Register(&m.Resource, m, core.Owned)
	}
	if err != nil {
		if m.undo != nil {
			device.DeferError(m.undo())
		}
		return err
	}
	m.released = released
	if m.publish != nil {
		m.publish()
	}
	m.allocator.index(&m.Memory)
	m.Release()
	return nil
}

// DestroysSlowly implements [core.SlowObject]: to unpin memory, CUDA waits for every kernel.
func (m *Import) DestroysSlowly() bool { return m.publish != nil }

// Held implements [core.Holder].
func (m *Import) Held() iter.Seq[*core.Resource] {
	return func(yield func(*core.Resource) bool) {
		if m.aliased != nil {
			yield(&m.aliased.Resource)
		}
	}
}

// Destroy implements [core.Object].
func (m *Import) Destroy() error {
	m.allocator.unindex(&m.Memory)
	err := m.undo()
	if m.released != nil {
		go m.released()
	}
	return err
}

// attach points m at length bytes at offset of what a driver imported.
func (m *Import) attach(from hal.Imported, offset, length int64, undo func() error) error {
	m.undo = undo
	if size := from.Buffer.Size(); offset < 0 || offset > size || length > size-offset {
		return fmt.Errorf("%w: %d bytes at offset %d of an allocation of %d bytes", hal.ErrOutOfRange, length, offset, size)
	}
	m.Describe(m.allocator.device, hal.Allocation{Size: length, Type: from.Type, GPU: from.GPU})
	m.SetBase(from.Buffer, offset)
	return nil
}

// enclosing returns live memory that holds a whole range, or nil, and the offset into it.
func (a *Allocator) enclosing(address uint64, length int64) (*core.Memory, int64) {
	return a.find(address, func(m *core.Memory, offset int64) bool { return length <= m.Whole.Length-offset })
}

// alias makes m a view of memory that the device already has, and reports whether it
// did or failed to. It does neither if own is nil or too short.
func (m *Import) alias(own *core.Memory, offset, length int64) (ok bool, err error) {
	if own == nil || length > own.Whole.Length-offset {
		return false, nil
	}
	// Memory that was freed since it was found is no longer the device's.
	if err := own.UseOnHost(); errors.Is(err, hal.ErrClosed) {
		return false, nil
	} else if err != nil {
		return true, err
	}
	if freed := own.Retain(); freed != nil {
		return false, nil
	}
	m.aliased = own
	if own.Pages != nil {
		m.Pages = pagesFrom{own.Pages, offset}
	}
	from := hal.Imported{Buffer: own.Base.Buffer, Type: own.Type, GPU: own.GPU}
	return true, m.attach(from, own.Base.Offset+offset, length, func() error { own.Release(); return nil })
}

func extension[T any](device *core.Device, capability hal.Capability) (T, error) {
	extension, _ := hal.Extension[T](device.HAL)
	return extension, device.Info.Require(capability)
}

// Pin imports host memory.
func (m *Import) Pin(ctx context.Context, host []byte, flags hal.MemoryFlags) error {
	if err := checkFlags(flags, hal.Uncached|hal.IOMemory, hal.HostPinned); err != nil {
		return err
	}
	needs := hal.CapPinHost
	if flags != 0 {
		needs |= hal.CapUncached
	}
	importer, err := extension[hal.HostImporter](m.allocator.device, needs)
	if err != nil {
		return err
	}
	a, address, length := m.allocator, raw.Address(host), int64(len(host))
	own, offset := a.enclosing(address, length)
	if ok, err := m.aliasHost(own, offset, length, flags); ok {
		return err
	}
	// The range is claimed first, so that no lock is held while the driver pins it.
	holder, claimed, err := a.claim(ctx, address, length)
	if err != nil {
		return err
	}
	if holder != nil {
		defer holder.Release()
		if ok, err := m.aliasHost(holder, int64(address-raw.Address(holder.Whole.Bytes())), length, flags); ok {
			return err
		}
	}
	if !claimed {
		return fmt.Errorf("%w: the %d bytes at %#x overlap memory that is already imported, partly or with other flags; "+
			"import the enclosing range first", hal.ErrInvalidArgument, length, address)
	}
	pinned, err := core.MakeWithRoom(a.device, func() (hal.Buffer, error) { return importer.PinHost(host, flags) })
	unclaim := func() { a.endClaim(address, length, nil) }
	if err != nil {
		unclaim()
		return err
	}
	m.publish = func() { a.endClaim(address, length, &m.Memory) }
	err = m.attach(hal.Imported{Buffer: pinned, Type: hal.HostPinned}, 0, length, func() error {
		defer unclaim()
		return pinned.Close()
	})
	m.Flags = flags
	return err
}

// aliasHost is alias for memory that the host can address, and that has those flags.
func (m *Import) aliasHost(own *core.Memory, offset, length int64, flags hal.MemoryFlags) (ok bool, err error) {
	if own == nil || own.Type == hal.DeviceLocal || own.Flags != flags {
		return false, nil
	}
	ok, err = m.alias(own, offset, length)
	m.Flags = flags
	return ok, err
}

// claim reserves a range of host memory for pinning, until endClaim. It fails if the
// range overlaps another. If an import contains its start, claim returns that import
// with a new reference, after waiting if it is still being pinned or unpinned.
func (a *Allocator) claim(ctx context.Context, address uint64, length int64) (holder *core.Memory, claimed bool, err error) {
	defer context.AfterFunc(ctx, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.pinsChanged.Broadcast()
	})()
	a.mu.Lock()
	defer a.mu.Unlock()
	for ctx.Err() == nil {
		holder, taken := a.pins.Find(address)
		if !taken {
			if claimed := a.pins.Insert(address, length, nil); claimed || !a.nextPinMayGo(address) {
				return nil, claimed, nil
			}
		}
		if holder != nil {
			if freed := holder.Retain(); freed == nil {
				return holder, false, nil
			}
		}
		a.pinsChanged.Wait()
	}
	return nil, false, ctx.Err()
}

// nextPinMayGo reports whether the first range above address is being pinned or unpinned,
// or is a transfer's. mu is held.
func (a *Allocator) nextPinMayGo(address uint64) (mayGo bool) {
	for next := range a.pins.Neighbours(address) {
		mayGo = next == nil || next.Destroyed()
	}
	return mayGo
}

// endClaim gives a claimed range to m, or frees it if m is nil.
func (a *Allocator) endClaim(address uint64, length int64, m *core.Memory) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.pins.Delete(address)
	if m != nil {
		a.pins.Insert(address, length, m)
	}
	a.pinsChanged.Broadcast()
}

// Adopt imports a device pointer.
func (m *Import) Adopt(address uint64, length int64) error {
	if address == 0 {
		return fmt.Errorf("%w: the pointer is null", hal.ErrInvalidArgument)
	}
	own, offset := m.allocator.enclosing(address, length)
	if ok, err := m.alias(own, offset, length); ok {
		return err
	}
	// A range that runs past one of our allocations is an error. Past an import it is
	// not: that may cover only a part of its allocation.
	own, offset = m.allocator.find(address, func(m *core.Memory, _ int64) bool { return !m.Imported })
	if own != nil && length > own.Whole.Length-offset {
		return fmt.Errorf("%w: %d bytes at offset %d of %v", hal.ErrOutOfRange, length, offset, own)
	}
	importer, err := extension[hal.PointerImporter](m.allocator.device, hal.CapAdoptPointer)
	if err != nil {
		return err
	}
	adopted, err := core.MakeWithRoom(m.allocator.device, func() (hal.Imported, error) { return importer.AdoptPointer(address, length) })
	if err != nil {
		return err
	}
	return m.attach(adopted, 0, length, adopted.Buffer.Close)
}

// MapDMABuf imports a part of a dma-buf.
func (m *Import) MapDMABuf(fd int, offset, length int64) error {
	sharer, err := extension[hal.DMABufSharer](m.allocator.device, hal.CapDMABuf)
	if err != nil {
		return err
	}
	mapped, err := core.MakeWithRoom(m.allocator.device, func() (hal.Imported, error) { return sharer.ImportDMABuf(fd) })
	if err != nil {
		return err
	}
	return m.attach(mapped, offset, length, mapped.Buffer.Close)
}
