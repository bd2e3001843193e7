// Package semaphore provides timeline semaphores, the only thing that orders
// work on queues.
//
// A semaphore is a 64-bit value that only rises. A wait for v is met once the
// value is v or more; it may begin before anything that will signal v exists,
// and may be repeated. A semaphore can instead fail. That is permanent, the
// first cause is kept, and every present and future wait returns it, even one
// for a value that was reached before. An operation whose wait fails does not
// run, and fails its own signals with the same cause.
//
// Semaphores belong to no device, so one can order work across devices and
// drivers. They hold no resources, need no closing and are safe for concurrent
// use. A waiting goroutine holds no thread.
package semaphore

import (
	"context"
	"errors"
	"fmt"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/seal"
	"github.com/gohal/gohal/internal/front/timeline"
)

// Semaphore is a timeline. Its zero value is at zero; do not copy it.
type Semaphore seal.Of[timeline.Timeline]

var (
	errNoSemaphore = fmt.Errorf("%w: the semaphore is nil", hal.ErrInvalidArgument)
	errNoContext   = fmt.Errorf("%w: the context is nil", hal.ErrInvalidArgument)
)

// New returns a semaphore at the initial value.
func New(initial uint64) *Semaphore {
	s := new(Semaphore)
	seal.Open(s).Raise(initial)
	return s
}

// Value returns the present value, and the cause if the semaphore has failed.
func (s *Semaphore) Value() (uint64, error) {
	if s == nil {
		return 0, errNoSemaphore
	}
	return seal.Open(s).Query()
}

// Signal raises the semaphore to value. A value that is not above the present
// one is [hal.ErrInvalidArgument]. A failed semaphore returns its cause.
func (s *Semaphore) Signal(value uint64) error {
	if s == nil {
		return errNoSemaphore
	}
	if seal.Open(s).Raise(value) {
		return nil
	}
	present, err := seal.Open(s).Load()
	if err != nil {
		return err
	}
	return fmt.Errorf("%w: cannot signal %d: the semaphore is at %d and only rises", hal.ErrInvalidArgument, value, present)
}

var errNoCause = errors.New("semaphore failed with no cause given")

// Fail fails the semaphore with cause, unless it has failed before. Work that a
// device has already been given, because what it waits for was under way,
// still runs.
func (s *Semaphore) Fail(cause error) {
	if s == nil {
		return
	}
	if cause == nil {
		cause = errNoCause
	}
	seal.Open(s).Fail(cause)
}

// Wait blocks until the semaphore reaches value. It returns the cause if the
// semaphore fails, and ctx.Err() if ctx is done first.
func (s *Semaphore) Wait(ctx context.Context, value uint64) error { return s.At(value).Wait(ctx) }

// At returns the point at which the semaphore reaches value.
func (s *Semaphore) At(value uint64) Point { return Point{Semaphore: s, Value: value} }

// Point is a moment on a timeline: when Semaphore reaches Value.
type Point struct {
	Semaphore *Semaphore
	Value     uint64
}

// Wait is [Fence.Wait] for one point.
func (p Point) Wait(ctx context.Context) error { return Fence{p}.Wait(ctx) }

// Done is [Fence.Done] for one point.
func (p Point) Done(ctx context.Context) <-chan error { return Fence{p}.Done(ctx) }
