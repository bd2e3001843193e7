package core

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/debuglog"
	"github.com/gohal/gohal/internal/front/timeline"
)

// ErrDeviceClosed is the error for any use of a closed device.
var ErrDeviceClosed = fmt.Errorf("the device is %w", hal.ErrClosed)

// Device is a driver's device and the list of what has been made on it.
type Device struct {
	HAL  hal.Device
	Info hal.DeviceInfo
	Log  debuglog.Log
	// TrackOrigins makes resources remember where they were made.
	TrackOrigins bool
	// Trim gives cached memory back to the driver. It and Work are the only calls up
	// the layers: freeing memory needs both the staging slots and the scheduler,
	// which themselves import the allocator.
	Trim func() error
	Work Work

	Writers Writers

	mu       sync.Mutex
	first    *Resource
	refs     int // resources, and calls in progress
	closed   bool
	deferred error
	// freed rises when a resource is destroyed, but only if freeAwaited is set.
	freed       timeline.Timeline
	freeAwaited bool
	// dying holds the resources that goroutines of their own are destroying.
	dying      map[*Resource]struct{}
	destroyers sync.WaitGroup
}

// Work is what the device's queues have been given and have not finished.
type Work interface {
	// Hasten calls wanted with each resource that the work keeps alive. Work with one
	// that is wanted retires without delay, and then calls [Device.NoteFree].
	Hasten(wanted func(*Resource) bool)
	// AwaitUsers waits for the work that may use a part of a reservation.
	AwaitUsers(ctx context.Context, pages Span) error
}

// Register opens r, the resource of object. The creator gets a reference of its own,
// so that closing the device cannot destroy the object half made. It drops that with
// Release, or with Abandon if it fails.
func (d *Device) Register(r *Resource, object Object, lifetime Lifetime) error {
	r.device, r.object, r.lifetime = d, object, lifetime
	if d.TrackOrigins && lifetime != Internal {
		r.origin = callers()
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return ErrDeviceClosed
	}
	r.refs.Store(2)
	r.next = d.first
	if r.next != nil {
		r.next.prev = r
	}
	d.first = r
	d.refs++
	return nil
}

// Abandon destroys a resource whose creation failed with err, and returns err.
func (r *Resource) Abandon(err error) error {
	r.Release()
	r.device.DeferError(r.Close())
	return err
}

// Acquire keeps the driver's device open until Release.
func (d *Device) Acquire() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return ErrDeviceClosed
	}
	d.refs++
	return nil
}

// Release undoes Acquire.
func (d *Device) Release() { d.DeferError(d.unregister(nil)) }

// unregister takes r, unless it is nil, off the list, and drops one reference to the
// device. The last one of a closed device closes the driver's device.
func (d *Device) unregister(r *Resource) error {
	d.mu.Lock()
	if r != nil {
		if r.prev != nil {
			r.prev.next = r.next
		} else {
			d.first = r.next
		}
		if r.next != nil {
			r.next.prev = r.prev
		}
		r.prev, r.next = nil, nil
		d.noteFree()
	}
	d.refs--
	last := d.closed && d.refs == 0
	d.mu.Unlock()
	if last {
		return errors.Join(d.Trim(), d.HAL.Close())
	}
	return nil
}

// DeferError keeps an error that has no caller to go to. Close returns the first.
func (d *Device) DeferError(err error) {
	if err != nil {
		d.keepError(err)
	}
}

func (d *Device) keepError(err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.deferred == nil {
		d.deferred = err
	}
}

// Close refuses new resources, calls stop to end all work, and closes every resource
// but those that outlive the device. Only the first call does anything.
func (d *Device) Close(stop func() error) error {
	d.mu.Lock()
	if d.closed {
		d.mu.Unlock()
		return nil
	}
	d.closed = true
	d.refs++
	d.mu.Unlock()

	d.leaveGPUs()
	errs := []error{stop()}
	d.destroyers.Wait()
	for _, r := range d.open() {
		if r.lifetime != OutlivesDevice {
			errs = append(errs, r.Close())
		}
	}
	errs = append(errs, d.Trim(), d.unregister(nil))
	d.mu.Lock()
	defer d.mu.Unlock()
	return errors.Join(append(errs, d.deferred)...)
}

// open lists the resources that are not closed, newest first.
func (d *Device) open() []*Resource {
	d.mu.Lock()
	defer d.mu.Unlock()
	var open []*Resource
	for r := d.first; r != nil; r = r.next {
		if !r.Closed() {
			open = append(open, r)
		}
	}
	return open
}

// CheckGPU returns an error unless the device has a GPU with that index.
func (d *Device) CheckGPU(gpu int) error {
	if gpu < 0 || gpu >= len(d.Info.GPUs) {
		return fmt.Errorf("%w: GPU %d was asked for, and the device has %d", hal.ErrOutOfRange, gpu, len(d.Info.GPUs))
	}
	return nil
}

// Owns returns an error unless r is open and belongs to d.
func (d *Device) Owns(r *Resource) error {
	switch {
	case r.device == nil:
		return fmt.Errorf("%w: the object was not made by a device", hal.ErrInvalidArgument)
	case r.device != d:
		return fmt.Errorf("%w: %v belongs to another device", hal.ErrInvalidArgument, r.object)
	case r.Closed():
		return r.ClosedError()
	}
	return nil
}

// Unimplemented is the error for a driver that lacks the interface of a capability that it claims.
func Unimplemented(c hal.Capability) error {
	return fmt.Errorf("%w: the driver claims %v without implementing its interface", hal.ErrInvalidArgument, c)
}
