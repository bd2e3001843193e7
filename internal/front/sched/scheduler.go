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
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/alloc"
	"github.com/gohal/gohal/internal/front/core"
	"github.com/gohal/gohal/internal/front/timeline"
)

// MaxQueues bounds the driver queues of one GPU, of all priorities and masks.
const MaxQueues = 32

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

	// parked counts the operations that were ever parked, and settled those
	// of them that have been issued, started or failed since.
	parked  atomic.Uint64
	settled timeline.Timeline

	profile atomic.Pointer[Profile]

	mu     sync.Mutex
	queues []*HardwareQueue
}

// New returns a scheduler. It sets up one ordinary queue for each GPU at once, so
// that queues with priorities or masks cannot use up [MaxQueues].
func New(device *core.Device, allocator *alloc.Allocator, queuesPerConfig int) *Scheduler {
	s := &Scheduler{device: device, allocator: allocator, queuesPerConfig: queuesPerConfig}
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	for gpu := range device.Info.GPUs {
		s.addQueue(hal.QueueConfig{GPU: gpu})
	}
	return s
}

// Err returns why the device runs no more work, or nil.
func (s *Scheduler) Err() error {
	_, err := s.stopped.Load()
	return err
}

// Acquire returns the least used queue with that configuration. It adds one only if
// all of them are in use.
func (s *Scheduler) Acquire(config hal.QueueConfig) (*HardwareQueue, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	queue, err := s.pick(config, s.queuesPerConfig)
	if err == nil {
		queue.users++
	}
	return queue, err
}

// Release undoes Acquire.
func (q *HardwareQueue) Release() {
	q.scheduler.mu.Lock()
	defer q.scheduler.mu.Unlock()
	q.users--
}

// LeastUsed returns the least used ordinary queue of a GPU, for a transfer that has none.
func (s *Scheduler) LeastUsed(gpu int) *HardwareQueue {
	s.mu.Lock()
	defer s.mu.Unlock()
	queue, _ := s.pick(hal.QueueConfig{GPU: gpu}, 1) // There always is one.
	return queue
}

func (s *Scheduler) pick(config hal.QueueConfig, limit int) (*HardwareQueue, error) {
	var best *HardwareQueue
	alike, onGPU := 0, 0
	for _, q := range s.queues {
		if q.config.GPU != config.GPU {
			continue
		}
		onGPU++
		if q.config.Priority == config.Priority && slices.Equal(q.config.ComputeUnits, config.ComputeUnits) {
			alike++
			if best == nil || q.users < best.users {
				best = q
			}
		}
	}
	switch {
	case best != nil && (best.users == 0 || alike >= limit || onGPU >= MaxQueues):
		return best, nil
	case onGPU >= MaxQueues:
		return nil, fmt.Errorf("%w: GPU %d has %d queues, none with this priority and mask, and allows no more",
			hal.ErrOutOfRange, config.GPU, onGPU)
	}
	return s.addQueue(config), nil
}

func (s *Scheduler) addQueue(config hal.QueueConfig) *HardwareQueue {
	queue := &HardwareQueue{scheduler: s, config: config, id: core.QueueID(len(s.queues) + 1)}
	s.queues = append(s.queues, queue)
	return queue
}

func (s *Scheduler) allQueues() []*HardwareQueue {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clip(s.queues)
}

// Drain waits until all work that has been issued has retired.
func (s *Scheduler) Drain(ctx context.Context) error {
	for _, q := range s.allQueues() {
		if err := q.drain(ctx); err != nil {
			return err
		}
	}
	return s.Err()
}

// markLost stops the device after a driver's error. It adds what the driver does not
// know: the buffer nearest to the fault, and the kernels that may have been running.
func (s *Scheduler) markLost(err error) {
	if s.Err() != nil {
		return
	}
	fault := hal.FaultError{Kind: hal.FaultQueue, Detail: err.Error()}
	if reported, ok := errors.AsType[*hal.FaultError](err); ok {
		fault = *reported
	}
	if fault.Address != 0 {
		fault.Buffer = s.allocator.Nearest(fault.Address)
	}
	fault.Kernels = slices.Clone(fault.Kernels)
	for _, q := range s.allQueues() {
		fault.Kernels = q.appendKernels(fault.Kernels)
	}
	slices.Sort(fault.Kernels)
	fault.Kernels = slices.Compact(fault.Kernels)
	s.stop(&fault)
}

// stop fails all unfinished work with the first cause that it was given.
func (s *Scheduler) stop(cause error) {
	s.stopped.Fail(cause)
	cause = s.Err()
	s.cancel(cause)
	for _, q := range s.allQueues() {
		q.abort(cause)
	}
}

// Close gives issued work a grace period, fails all that is left, and destroys
// the driver's queues.
func (s *Scheduler) Close(grace time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	_ = s.Drain(ctx) // Whatever went wrong reaches the work's own semaphores.
	s.stop(core.ErrDeviceClosed)

	unparked := timeline.Point{Timeline: &s.settled, Value: s.parked.Load()}
	errs := []error{unparked.Wait(context.Background())}
	queues := s.allQueues()
	for _, q := range queues {
		errs = append(errs, q.closeQueue())
	}
	// The device may touch this memory until its queues are closed.
	for _, q := range queues {
		q.releaseAll()
	}
	return errors.Join(errs...)
}
