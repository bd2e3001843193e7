// Package sched turns operations that semaphores order into submissions to a
// driver's in-order queues.
//
// An operation is issued as soon as each of its waits is reached, or is promised by
// issued work that the device can wait for. Until then it is parked on the host,
// where it blocks no other work. Issued work is gathered into batches, each ending
// in a signal of the driver's. When that signal arrives the batch retires: it
// releases what it used and signals its semaphores.
package sched

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/alloc"
	"github.com/gohal/gohal/internal/front/core"
	"github.com/gohal/gohal/internal/front/timeline"
)

// Scheduler runs the work of one device.
type Scheduler struct {
	device    *core.Device
	allocator *alloc.Allocator
	// queuesPerConfig bounds the queues that have one priority and mask.
	queuesPerConfig int

	// stopped fails, and ctx is cancelled, when the device is lost or closed.
	stopped timeline.Timeline
	ctx     context.Context
	cancel  context.CancelCauseFunc

	profile atomic.Pointer[Profile]
	// ticks counts the runs of all queues' timers. It is a clock that is cheap to read.
	ticks atomic.Uint64

	mu sync.Mutex
	// queues may be read without mu up to the length that it had, so removing one copies it.
	queues []*HardwareQueue
	lastID core.QueueID
}

// New returns a scheduler. It sets up one ordinary queue for each GPU at once, so
// that queues with priorities or masks cannot use up [MaxQueues].
func New(device *core.Device, allocator *alloc.Allocator, queuesPerConfig int) *Scheduler {
	s := &Scheduler{device: device, allocator: allocator, queuesPerConfig: queuesPerConfig}
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	for gpu := range device.Info.GPUs {
		s.addQueue(hal.QueueConfig{GPU: gpu}, false)
	}
	return s
}

// Err returns why the device runs no more work, or nil.
func (s *Scheduler) Err() error { return s.stopped.Err() }

func (s *Scheduler) allQueues() []*HardwareQueue {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clip(s.queues)
}

// stop fails all unfinished work with the first cause that it was given.
func (s *Scheduler) stop(cause error) {
	s.stopped.Fail(cause)
	cause = s.Err()
	queues := s.allQueues()
	for _, q := range queues {
		q.refuseWork(cause)
	}
	s.cancel(cause)
	for _, q := range queues {
		q.abort(cause)
	}
}

// Close gives issued work a grace period, fails all that is left, and destroys
// the driver's queues.
func (s *Scheduler) Close(grace time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	for _, q := range s.allQueues() {
		_ = q.drain(ctx) // Whatever went wrong reaches the work's own semaphores.
	}
	s.stop(core.ErrDeviceClosed)

	var errs []error
	queues := s.allQueues()
	for _, q := range queues {
		errs = append(errs, q.awaitParked(context.Background()))
	}
	for _, q := range queues {
		errs = append(errs, q.closeQueue())
	}
	// The device may touch this memory until its queues are closed.
	for _, q := range queues {
		q.releaseAll()
	}
	return errors.Join(errs...)
}
