package alloc

import (
	"context"
	"errors"
	"fmt"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/hostmem"
	"github.com/gohal/gohal/internal/front/core"
	"github.com/gohal/gohal/internal/front/timeline"
)

// fits refuses at once what could never be allocated.
func (a *Allocator) fits(request hal.Allocation) error {
	if request.Size > MaxSize || request.Type != hal.HostPinned && request.Size > a.device.Info.GPUs[request.GPU].Memory {
		return a.outOfMemory(request)
	}
	return nil
}

// retry is retryOnce, again and again for as long as waiting may help.
func (a *Allocator) retry(ctx context.Context, request hal.Allocation, err error, try func() error) error {
	for {
		freed, final := a.retryOnce(request, err, try)
		if freed.Timeline == nil {
			return final
		}
		if err := freed.Wait(ctx); err != nil {
			return fmt.Errorf("%w; while waiting for more: %w", a.outOfMemory(request), err)
		}
		err = try()
	}
}

// retryOnce takes the error of a first try. If that is out of memory, it empties the
// caches and tries again. If that fails too, but running work is about to free enough,
// it returns the point at which to try once more.
func (a *Allocator) retryOnce(request hal.Allocation, err error, try func() error) (freed timeline.Point, _ error) {
	if !errors.Is(err, hal.ErrOutOfMemory) {
		return freed, err
	}
	// Look before trying: whatever is freed in between then helps the try, or reaches the point.
	next := a.device.NextFree()
	worthWaiting := a.mayGetRoom(request)
	a.device.Reclaim()
	switch err = try(); {
	case !errors.Is(err, hal.ErrOutOfMemory):
		return freed, err
	case worthWaiting:
		return next, nil
	case err.Error() == hal.ErrOutOfMemory.Error():
		return freed, a.outOfMemory(request)
	}
	// The driver may have run out of something else, such as mappings.
	return freed, fmt.Errorf("%w (%w)", a.outOfMemory(request), err)
}

// mayGetRoom reports whether memory that is closed, but not yet free, could make up
// for what a request lacks. It hastens the work that holds such memory.
func (a *Allocator) mayGetRoom(request hal.Allocation) bool {
	pending := pendingFrees{request: request, unified: a.device.Info.GPUs[request.GPU].Unified, seen: make(map[*core.Resource]bool)}
	a.device.Work.Hasten(pending.add)
	for _, r := range a.device.Dying() {
		pending.add(r)
	}
	if pending.bytes == 0 || request.Type == hal.HostPinned {
		return pending.bytes > 0 && request.Size <= hostmem.Total()
	}
	free, err := a.Free(request.GPU)
	return err != nil || free+pending.bytes >= request.Size
}

// pendingFrees sums up the closed memory that competes with a request.
type pendingFrees struct {
	request hal.Allocation
	unified bool
	// seen holds the result of add for each resource so far.
	seen map[*core.Resource]bool
	// bytes is an upper bound.
	bytes int64
}

// add counts what destroying r would free, and reports whether that is anything.
func (p *pendingFrees) add(r *core.Resource) bool {
	frees, seen := p.seen[r]
	if seen || !r.Closed() {
		return frees
	}
	if owner, ok := r.Object().(interface{ AsMemory() *core.Memory }); ok && p.competes(owner.AsMemory()) {
		// No pool or driver rounds a size up by more than a large page.
		frees, p.bytes = true, min(p.bytes+owner.AsMemory().Whole.Length+defaultPageSize, MaxSize)
	}
	if holder, ok := r.Object().(core.Holder); ok {
		for held := range holder.Held() {
			frees = p.add(held) || frees
		}
	}
	p.seen[r] = frees
	return frees
}

func (p *pendingFrees) competes(m *core.Memory) bool {
	switch onHost := m.Type == hal.HostPinned; {
	case m.Imported:
		return false
	case p.unified:
		return true
	case p.request.Type == hal.HostPinned:
		return onHost
	default:
		return !onHost && m.GPU == p.request.GPU
	}
}

func (a *Allocator) outOfMemory(request hal.Allocation) error {
	err := &hal.OutOfMemoryError{Type: request.Type, GPU: request.GPU, Requested: request.Size, InUse: a.heapOf(request).account.inUse.Load()}
	if request.Type == hal.HostPinned {
		return err
	}
	if closed := a.device.Acquire(); closed != nil {
		return err
	}
	defer a.device.Release()
	err.Total = a.device.Info.GPUs[request.GPU].Memory
	err.Free, _ = a.Free(request.GPU) // If the driver cannot say, zero is the best guess.
	return err
}
