package device

import (
	"context"
	"fmt"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/export"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/core"
	"github.com/gohal/gohal/internal/front/seal"
)

// Allocate returns a buffer of size bytes, which may be zero, with undefined
// contents. Its address is aligned to [hal.Alignment].
//
// Memory comes from a cache. When there is too little, Allocate empties the
// caches, then waits for closed buffers that running work still uses, if they could
// make up for the lack. Only then does it return a [*hal.OutOfMemoryError].
func (d *Device) Allocate(ctx context.Context, size int64, params buffer.Params) (*buffer.Buffer, error) {
	err := d.usable(ctx)
	if err == nil {
		var m *core.Memory
		if m, err = d.allocator.Allocate(ctx, request(size, params), params.Name, core.Owned); err == nil {
			return owner(m), nil
		}
	}
	return nil, fmt.Errorf("allocate: %w", err)
}

// usable fails fast once the device is lost or closed, or ctx is done.
func (d *Device) usable(ctx context.Context) error {
	if err := d.Err(); err != nil {
		return err
	}
	return ctx.Err()
}

func request(size int64, params buffer.Params) hal.Allocation {
	return hal.Allocation{Size: size, Type: params.Type, Flags: params.Flags, GPU: params.GPU}
}

func owner(m *core.Memory) *buffer.Buffer { return seal.As[buffer.Buffer](&m.Whole) }

// Exportable returns the handle types as which a buffer with params could be
// exported, or why no such buffer can be allocated. It allocates nothing.
func (d *Device) Exportable(params buffer.Params) ([]export.Type, error) {
	if d.isNil() {
		return nil, errNilDevice
	}
	if err := d.allocator.Check(request(0, params)); err != nil {
		return nil, err
	}
	var types []export.Type
	for _, t := range export.Types() {
		if t.Check(d.core.Info, params) == nil {
			types = append(types, t)
		}
	}
	return types, nil
}

// Owns reports whether b is memory that this device allocated or imported, or a view of that.
func (d *Device) Owns(b *buffer.Buffer) bool {
	view := seal.Open(b)
	return d != nil && view != nil && view.Memory != nil && view.Memory.Device() == &d.core
}

// Lookup returns the open buffer that holds an address, and the offset into it.
// The buffer's Params give its type and GPU. The address is a device's, or the
// host's for pinned memory. Zero, and an address that this device did not
// allocate or import, are [hal.ErrNotFound]. Of open buffers that overlap, as
// imports may, it finds the one that starts lowest, and of those the oldest.
func (d *Device) Lookup(address uint64) (b *buffer.Buffer, offset int64, err error) {
	if d.isNil() {
		return nil, 0, errNilDevice
	}
	m, offset := d.allocator.Lookup(address)
	if m == nil {
		return nil, 0, fmt.Errorf("the address %#x is %w in any open buffer of this device", address, hal.ErrNotFound)
	}
	if m.Whole.Check() != nil {
		// Only retained views keep it open, and those are not this caller's to close.
		return seal.As[buffer.Buffer](&core.Buffer{Span: m.Whole.Span, ReadOnly: m.Whole.ReadOnly}), offset, nil
	}
	return owner(m), offset, nil
}

// MemoryUsage counts what a device has allocated in one place. Imports are not
// counted.
type MemoryUsage struct {
	// Buffers counts the buffers that have memory, closed ones that are still
	// in use among them. InUse is the sum of their lengths.
	Buffers, InUse int64
	// PeakInUse is the most that InUse has been.
	PeakInUse int64
	// Reserved is what has been taken from the driver, caches and staging
	// memory included.
	Reserved int64
}

// MemoryStats is the usage of each GPU's memory, and of pinned host memory.
type MemoryStats struct {
	GPUs []MemoryUsage
	Host MemoryUsage
}

// MemoryStats returns the present counts. They are exact when no other call or
// work is changing them.
func (d *Device) MemoryStats() MemoryStats {
	if d.isNil() {
		return MemoryStats{}
	}
	var all []MemoryUsage
	for _, usage := range d.allocator.Usage() {
		all = append(all, MemoryUsage(usage))
	}
	gpus := len(all) - 1
	return MemoryStats{GPUs: all[:gpus:gpus], Host: all[gpus]}
}

// Trim gives cached memory, and idle staging memory, back to the driver, for
// other programs to use.
func (d *Device) Trim() error {
	if err := d.acquire(); err != nil {
		return err
	}
	defer d.core.Release()
	return d.trim()
}

func (d *Device) trim() error {
	d.mover.Trim()
	return d.allocator.Trim()
}
