// Package sched turns operations that semaphores order into submissions to a
// driver's in-order queues.
//
// An operation is issued as soon as each of its waits is reached, or is promised
// by work that its queue can follow. Until then it is parked on the host, where
// it holds up nothing. Issued work is gathered into batches that end in a signal
// of the driver's; when that is reached the batch retires, which releases what
// it used and signals its semaphores.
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
	"github.com/gohal/gohal/internal/front/core"
	"github.com/gohal/gohal/internal/front/timeline"
)

// MaxLanes bounds the driver queues of one GPU, of all priorities and masks.
const MaxLanes = 32

// Scheduler runs the work of one device.
type Scheduler struct {
	device *core.Device
	// lanesPerKind bounds the lanes that have one configuration.
	lanesPerKind int
	// nearest describes the buffer nearest to an address.
	nearest func(address uint64) string

	// stopped fails, and ctx is cancelled, when the device is lost or closed.
	stopped timeline.Timeline
	ctx     context.Context
	cancel  context.CancelCauseFunc

	// parked counts the operations that were ever parked, and settled those
	// of them that have been issued, started or failed since.
	parked  atomic.Uint64
	settled timeline.Timeline

	profile atomic.Pointer[Profile]

	mu    sync.Mutex
	lanes []*Lane
}

// New returns a scheduler with one ordinary lane for each GPU, so that lanes with
// masks can never take up all the room.
func New(device *core.Device, lanesPerKind int, nearest func(address uint64) string) *Scheduler {
	s := &Scheduler{device: device, lanesPerKind: lanesPerKind, nearest: nearest}
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	for gpu := range device.Info.GPUs {
		s.addLane(hal.QueueConfig{GPU: gpu})
	}
	return s
}

// Err returns why the device runs no more work, or nil.
func (s *Scheduler) Err() error {
	_, err := s.stopped.Load()
	return err
}

// Join returns the least used lane with that configuration. It adds one only if
// all of them are in use.
func (s *Scheduler) Join(config hal.QueueConfig) (*Lane, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	lane, err := s.pick(config, s.lanesPerKind)
	if err == nil {
		lane.users++
	}
	return lane, err
}

// Leave undoes Join.
func (l *Lane) Leave() {
	l.scheduler.mu.Lock()
	defer l.scheduler.mu.Unlock()
	l.users--
}

// Borrow returns the least used ordinary lane of a GPU, for a transfer that has none.
func (s *Scheduler) Borrow(gpu int) *Lane {
	s.mu.Lock()
	defer s.mu.Unlock()
	lane, _ := s.pick(hal.QueueConfig{GPU: gpu}, 1) // There always is one.
	return lane
}

func (s *Scheduler) pick(config hal.QueueConfig, limit int) (*Lane, error) {
	var best *Lane
	alike, onGPU := 0, 0
	for _, l := range s.lanes {
		if l.config.GPU != config.GPU {
			continue
		}
		onGPU++
		if l.config.Priority == config.Priority && slices.Equal(l.config.ComputeUnits, config.ComputeUnits) {
			alike++
			if best == nil || l.users < best.users {
				best = l
			}
		}
	}
	switch {
	case best != nil && (best.users == 0 || alike >= limit || onGPU >= MaxLanes):
		return best, nil
	case onGPU >= MaxLanes:
		return nil, fmt.Errorf("%w: GPU %d has %d queues, none with this priority and mask, and allows no more",
			hal.ErrOutOfRange, config.GPU, onGPU)
	}
	return s.addLane(config), nil
}

func (s *Scheduler) addLane(config hal.QueueConfig) *Lane {
	lane := &Lane{scheduler: s, config: config, id: core.User(len(s.lanes) + 1)}
	s.lanes = append(s.lanes, lane)
	return lane
}

func (s *Scheduler) allLanes() []*Lane {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clip(s.lanes)
}

// Drain waits until all work that has been issued has retired.
func (s *Scheduler) Drain(ctx context.Context) error {
	for _, l := range s.allLanes() {
		if err := l.drain(ctx); err != nil {
			return err
		}
	}
	return s.Err()
}

// lose stops the device after a driver's error, which it completes with what
// only the front knows.
func (s *Scheduler) lose(err error) {
	if s.Err() != nil {
		return
	}
	fault := hal.FaultError{Kind: hal.FaultQueue, Detail: err.Error()}
	if reported, ok := errors.AsType[*hal.FaultError](err); ok {
		fault = *reported
	}
	if fault.Address != 0 {
		fault.Buffer = s.nearest(fault.Address)
	}
	fault.Kernels = slices.Clone(fault.Kernels)
	for _, l := range s.allLanes() {
		fault.Kernels = l.appendKernels(fault.Kernels)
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
	for _, l := range s.allLanes() {
		l.abort(cause)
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
	lanes := s.allLanes()
	for _, l := range lanes {
		errs = append(errs, l.closeQueue())
	}
	// Only now can no queue touch the memory any more.
	for _, l := range lanes {
		l.releaseAll()
	}
	return errors.Join(errs...)
}
