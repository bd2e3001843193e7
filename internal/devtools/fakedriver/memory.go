package fakedriver

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/gohal/gohal/hal"
)

// PageSize is the least page of a reservation.
const PageSize = 4 << 10

// buffer is an allocation, or a reservation if it has pages.
type buffer struct {
	hal.Allocation
	device  *Device
	address uint64
	data    []byte
	closed  bool
	// pinned is set if data is the application's.
	pinned bool
	// pages holds the size of each mapped range, by offset.
	pages map[int64]int64
}

// Allocate implements [hal.Device].
func (d *Device) Allocate(a hal.Allocation) (hal.Buffer, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if a.Type != hal.HostPinned && a.Size > d.free(a.GPU) {
		return nil, hal.ErrOutOfMemory
	}
	return d.newBuffer(a), nil
}

func (d *Device) newBuffer(a hal.Allocation) *buffer {
	b := &buffer{Allocation: a, device: d, address: d.nextAddress, data: make([]byte, a.Size)}
	d.nextAddress += uint64(a.Size/PageSize+2) * PageSize
	d.buffers = append(d.buffers, b)
	return b
}

// FreeMemory implements [hal.Device].
func (d *Device) FreeMemory(gpu int) (int64, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.free(gpu), nil
}

func (d *Device) free(gpu int) int64 {
	free := d.config.Memory
	for _, b := range d.buffers {
		if b.Type == hal.HostPinned || b.GPU != gpu {
			continue
		}
		if b.pages == nil {
			free -= b.Size()
		}
		for _, size := range b.pages {
			free -= size
		}
	}
	return free
}

// OpenBuffers counts the allocations and reservations that the front has not closed.
func (d *Device) OpenBuffers() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.buffers)
}

// Contents returns the memory of a range, of any type, for a test to fill or check.
func Contents(r hal.Range) []byte { return r.Buffer.(*buffer).data[r.Offset:][:r.Length] }

func (b *buffer) Address() uint64 { return b.address }
func (b *buffer) Size() int64     { return b.Allocation.Size }

func (b *buffer) Bytes() []byte {
	if b.Type == hal.DeviceLocal {
		return nil
	}
	return b.data
}

func (b *buffer) Close() error {
	d := b.device
	d.mu.Lock()
	d.buffers = slices.DeleteFunc(d.buffers, func(open *buffer) bool { return open == b })
	if len(b.pages) > 0 {
		d.t.Errorf("a reservation was closed with %d ranges mapped", len(b.pages))
	}
	d.mu.Unlock()
	return d.close(&b.closed, "a buffer")
}

// bindingsOf binds the byte that the kernel's pointer, the first of its arguments, points to. mu is held.
func (d *Device) bindingsOf(arguments []byte) []hal.Binding {
	address := binary.LittleEndian.Uint64(arguments)
	for _, b := range d.buffers {
		if offset := address - b.address; offset < uint64(b.Size()) {
			return []hal.Binding{{Param: 1, Range: hal.Range{Buffer: b, Address: address, Offset: int64(offset), Length: 1}}}
		}
	}
	if address != 0 {
		d.t.Errorf("use after free of the buffer at %#x", address)
	}
	return nil
}

// access returns the memory of r, as a GPU uses it. mu is held.
func (d *Device) access(gpu int, r hal.Range) []byte {
	b := r.Buffer.(*buffer)
	switch {
	case b.closed:
		d.t.Errorf("use after free of the buffer at %#x", b.address)
	case b.Type != hal.HostPinned && b.GPU != gpu:
		d.t.Errorf("GPU %d used the memory of GPU %d", gpu, b.GPU)
	case r.Address != b.address+uint64(r.Offset):
		d.t.Errorf("offset %d of the buffer at %#x is not at %#x", r.Offset, b.address, r.Address)
	case b.pages != nil && !b.isMapped(r.Offset, r.Length):
		d.t.Errorf("use of unmapped pages at %#x", r.Address)
	}
	return Contents(r)
}

func (b *buffer) isMapped(offset, length int64) bool {
	var mapped int64
	for start, size := range b.pages {
		mapped += max(0, min(start+size, offset+length)-max(start, offset))
	}
	return mapped == length
}

// CopyDMA implements [hal.DMACopier]. It copies at once, unless a queue has yet to run a DMA copy.
func (d *Device) CopyDMA(_ context.Context, gpu int, target, source hal.Range) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, q := range d.queues {
		if slices.ContainsFunc(q.submitted[q.ended:], func(s Submission) bool { return s.DMA }) {
			return hal.ErrQueueFull
		}
	}
	copy(d.access(gpu, target), d.access(gpu, source))
	d.dmaCopies++
	return nil
}

// DMACopies counts the calls of CopyDMA.
func (d *Device) DMACopies() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.dmaCopies
}

// PageSize implements [hal.Reserver].
func (d *Device) PageSize() int64 { return PageSize }

// Reserve implements [hal.Reserver].
func (d *Device) Reserve(gpu int, size int64) (hal.Reservation, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	b := d.newBuffer(hal.Allocation{Size: size, GPU: gpu})
	b.pages = make(map[int64]int64)
	return b, nil
}

func (b *buffer) Map(offset, size int64) error {
	b.device.mu.Lock()
	defer b.device.mu.Unlock()
	if size > b.device.free(b.GPU) {
		return hal.ErrOutOfMemory
	}
	b.pages[offset] = size
	return nil
}

func (b *buffer) Protect(int64, int64, hal.Access) error { return hal.ErrUnsupported }

func (b *buffer) Unmap(offset, size int64) error {
	b.device.mu.Lock()
	defer b.device.mu.Unlock()
	if b.pages[offset] != size {
		return fmt.Errorf("%w: %d bytes at offset %d were not mapped as one range", hal.ErrState, size, offset)
	}
	delete(b.pages, offset)
	return nil
}
