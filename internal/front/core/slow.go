package core

import (
	"maps"
	"slices"
)

// SlowObject is an [Object] whose Destroy can take long. Whoever drops its last
// reference may be retiring other work, so a goroutine of its own destroys it.
type SlowObject interface {
	DestroysSlowly() bool
}

// DestroysSlowly implements [SlowObject]: unloading code runs its destructors.
func (e *Executable) DestroysSlowly() bool { return true }

// destroyUnused destroys a resource whose last user is not its owner.
func (r *Resource) destroyUnused() {
	if slow, ok := r.object.(SlowObject); ok && slow.DestroysSlowly() {
		if started := r.device.startDestroying(r); started {
			return
		}
	}
	r.device.DeferError(r.destroy())
}

// startDestroying does nothing once the device is closed, as no work is left to hold up.
func (d *Device) startDestroying(r *Resource) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return false
	}
	if d.dying == nil {
		d.dying = make(map[*Resource]struct{})
	}
	d.dying[r] = struct{}{}
	d.destroyers.Go(func() {
		d.DeferError(r.destroy())
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.dying, r)
		d.noteFree()
	})
	return true
}

// Dying returns the resources that are being destroyed slowly.
func (d *Device) Dying() []*Resource {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Collect(maps.Keys(d.dying))
}
