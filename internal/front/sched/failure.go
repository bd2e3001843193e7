package sched

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/timeline"
)

var errQueueClosed = fmt.Errorf("the hardware queue is %w", hal.ErrClosed)

// Err returns why the queue runs no more work, or nil.
func (q *HardwareQueue) Err() error {
	if cause := q.ended.Load(); cause != nil {
		return *cause
	}
	return nil
}

// markLost stops the queue after a driver's error, and the whole device unless the
// error is confined. It adds what the driver does not know: the buffer nearest to the
// fault, and the kernels and commands that may have been running.
func (q *HardwareQueue) markLost(err error) {
	s := q.scheduler
	if q.Err() != nil {
		return
	}
	fault := hal.FaultError{Kind: hal.FaultQueue, Detail: err.Error()}
	if reported, ok := errors.AsType[*hal.FaultError](err); ok {
		fault = *reported
	}
	if fault.Address != 0 {
		fault.Buffer = s.allocator.Nearest(fault.Address)
	}
	fault.Confined = fault.Confined && q.config.Dedicated
	fault.Kernels, fault.Commands = slices.Clone(fault.Kernels), nil
	for _, other := range s.allQueues() {
		if other == q || !fault.Confined {
			fault.Kernels = other.appendKernels(fault.Kernels)
			fault.Commands = other.appendSuspects(fault.Commands)
		}
	}
	slices.Sort(fault.Kernels)
	fault.Kernels = slices.Compact(fault.Kernels)
	if !fault.Confined {
		s.stop(&fault)
	} else if first := q.refuseWork(&fault); first {
		go q.destroy() // This may be a caller that only waits.
	}
}

// refuseWork gives the queue its error, and reports whether it had none.
func (q *HardwareQueue) refuseWork(cause error) (first bool) {
	first = q.ended.CompareAndSwap(nil, &cause)
	q.cancel()
	return first
}

// destroy ends a dedicated queue that refuses work, while the others run on. Its signals
// fail last, so that whoever sees that knows that its kernels have stopped.
func (q *HardwareQueue) destroy() {
	s := q.scheduler
	s.device.DeferError(q.closeQueue())
	q.releaseAll()
	s.mu.Lock()
	s.queues = slices.DeleteFunc(slices.Clone(s.queues), func(other *HardwareQueue) bool { return other == q })
	s.mu.Unlock()
	q.abort(q.Err())
}

// destroyWhenIdle destroys a dedicated queue that has lost its client.
func (q *HardwareQueue) destroyWhenIdle() {
	// Each wait fails only if the queue or the device has stopped, which destroys it too.
	if q.awaitParked(q.ctx) != nil || q.drain(q.ctx) != nil {
		return
	}
	if first := q.refuseWork(errQueueClosed); first {
		q.destroy()
	}
}

// Stop returns a point that fails once the queue has an error, and its work has been failed.
func (q *HardwareQueue) Stop() timeline.Point {
	return timeline.Point{Timeline: &q.retired, Value: math.MaxUint64}
}
