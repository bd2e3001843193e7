package fakedriver

import (
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/raw"
)

// PinHost implements [hal.HostImporter].
func (d *Device) PinHost(host []byte, _ hal.MemoryFlags) (hal.Buffer, error) {
	if err := d.config.Pin(host); err != nil {
		return nil, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	start := raw.Address(host)
	for _, other := range d.buffers {
		if at := raw.Address(other.data); at < start+uint64(len(host)) && start < at+uint64(len(other.data)) {
			d.t.Errorf("the %d bytes at %#x overlap memory that is pinned already", len(host), start)
		}
	}
	b := d.newBuffer(hal.Allocation{Size: int64(len(host)), Type: hal.HostPinned})
	b.data, b.pinned = host, true
	return b, nil
}

// Pins counts the ranges that are pinned now.
func (d *Device) Pins() (count int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, b := range d.buffers {
		if b.pinned {
			count++
		}
	}
	return count
}

// HostBytes returns the size of the open host allocations that were asked for near a GPU.
func (d *Device) HostBytes(gpu int) (size int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, b := range d.buffers {
		if b.Type == hal.HostPinned && !b.pinned && b.GPU == gpu {
			size += b.Size()
		}
	}
	return size
}
