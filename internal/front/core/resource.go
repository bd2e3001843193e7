// Package core holds the state that the front's packages share: devices, memory and
// executables, and the reference counts that keep each alive while it is in use.
package core

import (
	"fmt"
	"iter"
	"sync/atomic"

	"github.com/gohal/gohal/hal"
)

// Object is something that has a [Resource].
type Object interface {
	fmt.Stringer
	// Destroy frees what the object holds. It is called once, when the last reference
	// goes, and must cope with an object whose creation failed halfway.
	Destroy() error
}

// Holder is an [Object] that keeps other resources alive.
type Holder interface {
	Held() iter.Seq[*Resource]
}

// Lifetime says who closes a resource.
type Lifetime uint8

// The lifetimes.
const (
	// Owned resources are closed by the application, or else by their device.
	Owned Lifetime = iota
	// Internal resources are closed by the front, so they are never leaks.
	Internal
	// OutlivesDevice resources are closed only by the application, never by their device.
	OutlivesDevice
)

// Resource counts the references to an object. An open object holds one to itself.
type Resource struct {
	refs     atomic.Int32
	closed   atomic.Bool
	revealed atomic.Bool
	lifetime Lifetime
	// LastBatch spares a batch of work from retaining the resource twice.
	LastBatch LastBatch

	device     *Device
	object     Object
	prev, next *Resource // guarded by device.mu
	origin     *origin
}

// Device returns the resource's device, or nil if it was never registered.
func (r *Resource) Device() *Device { return r.device }

// Object returns what the resource belongs to.
func (r *Resource) Object() Object { return r.object }

// Lifetime says who closes the resource.
func (r *Resource) Lifetime() Lifetime { return r.lifetime }

// Closed reports whether Close was called.
func (r *Resource) Closed() bool { return r.closed.Load() }

// Destroyed reports whether the last reference has gone. Destroy may still be running.
func (r *Resource) Destroyed() bool { return r.refs.Load() == 0 }

// ClosedError returns the error for a use after Close.
func (r *Resource) ClosedError() error { return fmt.Errorf("%v is %w", r.object, hal.ErrClosed) }

// Retain adds a reference. It fails if the object has been destroyed.
func (r *Resource) Retain() error {
	for {
		refs := r.refs.Load()
		if refs == 0 {
			return r.ClosedError()
		}
		if r.refs.CompareAndSwap(refs, refs+1) {
			return nil
		}
	}
}

// Acquire is Retain for a resource that must still be open.
func (r *Resource) Acquire() error {
	if r.Closed() {
		return r.ClosedError()
	}
	return r.Retain()
}

// Release drops a reference, and destroys the object if that was the last. An error
// is kept for the device's Close, since the last user is seldom the owner.
func (r *Resource) Release() {
	if left := r.refs.Add(-1); left == 0 {
		r.destroyUnused()
	}
}

// Close drops the reference that an open resource holds, and destroys it if that was
// the last. Only the first call does anything.
func (r *Resource) Close() error {
	if wasClosed := r.closed.Swap(true); wasClosed {
		return nil
	}
	if left := r.refs.Add(-1); left > 0 {
		return nil
	}
	return r.destroy()
}

func (r *Resource) destroy() error {
	if r.revealed.Load() {
		r.conceal()
	}
	err := r.object.Destroy()
	if finishErr := r.device.unregister(r); err == nil {
		err = finishErr
	}
	return err
}

// LastBatch remembers the last batch that something was put into.
type LastBatch struct{ batch atomic.Uint64 }

// Is reports whether batch, which is not zero, is that batch.
func (s *LastBatch) Is(batch uint64) bool { return s.batch.Load() == batch }

// Set records batch.
func (s *LastBatch) Set(batch uint64) { s.batch.Store(batch) }
