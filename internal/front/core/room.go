package core

import (
	"errors"
	"slices"
	"sync"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/timeline"
)

// tenants holds the open devices of this process, any two of which may be on one GPU.
var tenants struct {
	mu      sync.Mutex
	devices []*Device
}

// JoinGPUs lets other devices on the same GPUs empty d's caches, until it is closed.
func (d *Device) JoinGPUs() {
	tenants.mu.Lock()
	defer tenants.mu.Unlock()
	tenants.devices = append(tenants.devices, d)
}

func (d *Device) leaveGPUs() {
	tenants.mu.Lock()
	defer tenants.mu.Unlock()
	tenants.devices = slices.DeleteFunc(tenants.devices, func(other *Device) bool { return other == d })
}

// sharesGPU goes by UUIDs, which virtual machines repeat.
func (d *Device) sharesGPU(other *Device) bool {
	return !d.Info.Virtual && slices.ContainsFunc(d.Info.GPUs, func(own hal.GPUInfo) bool {
		return own.UUID != "" && slices.ContainsFunc(other.Info.GPUs, func(g hal.GPUInfo) bool { return g.UUID == own.UUID })
	})
}

// Reclaim empties the caches of d, and of the other devices on its GPUs.
func (d *Device) Reclaim() {
	d.DeferError(d.Trim())
	tenants.mu.Lock()
	devices := slices.Clone(tenants.devices)
	tenants.mu.Unlock()
	for _, other := range devices {
		if other == d || !d.sharesGPU(other) {
			continue
		}
		if closed := other.Acquire(); closed == nil {
			other.DeferError(other.Trim())
			other.Release()
		}
	}
}

// WithRoom calls the driver through try. If that is out of memory, it empties the
// caches and calls once more.
func (d *Device) WithRoom(try func() error) error {
	err := try()
	if err != nil && errors.Is(err, hal.ErrOutOfMemory) {
		d.Reclaim()
		err = try()
	}
	return err
}

// MakeWithRoom is [Device.WithRoom] for a call with a result.
func MakeWithRoom[T any](d *Device, try func() (T, error)) (made T, err error) {
	err = d.WithRoom(func() (err error) {
		made, err = try()
		return err
	})
	return made, err
}

// NextFree returns a point that is reached when memory may have been freed.
func (d *Device) NextFree() timeline.Point {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.freeAwaited = true
	value, _ := d.freed.Load() // It never fails.
	return timeline.Point{Timeline: &d.freed, Value: value + 1}
}

// NoteFree reaches the point that NextFree gave.
func (d *Device) NoteFree() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.noteFree()
}

func (d *Device) noteFree() {
	if d.freeAwaited {
		d.freeAwaited = false
		d.freed.Add(1)
	}
}
