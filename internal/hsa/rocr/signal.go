package rocr

import (
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/ffi"
	"github.com/gohal/gohal/internal/hsa"
	"github.com/gohal/gohal/internal/hsa/aql"
)

type signal struct {
	closer
	session *session
	cell    *aql.Signal
	waiters atomic.Int32
}

// NewSignal implements [hsa.Runtime].
func (r *client) NewSignal(initial int64, interrupts bool) (hsa.Signal, error) {
	attributes := signalGPUOnly
	if interrupts {
		attributes = 0
	}
	address, err := get[uintptr](r.api.createSignal, ffi.Int(initial), ffi.Arg{}, ffi.Arg{}, ffi.Int(attributes))
	if err != nil {
		return nil, err
	}
	s := &signal{session: r.session, cell: ffi.At[aql.Signal](address)}
	s.release = func() error { return r.api.destroySignal.do(ffi.Int(address)) }
	return s, nil
}

// Cell implements [hsa.Signal].
func (s *signal) Cell() *aql.Signal { return s.cell }

// Store implements [hsa.Signal].
func (s *signal) Store(value int64) {
	if s.cell.MailboxAddress == 0 {
		s.cell.Store(value)
		return
	}
	s.cell.Add(0) // The race detector does not see the order that a store in C gives.
	s.session.api.storeSignal.Call(ffi.Int(s.cell.Handle()), ffi.Int(value))
}

// Times implements [hsa.Signal].
func (s *signal) Times(gpu int) (hal.Interval, error) {
	g, err := s.session.gpu(gpu)
	if err != nil {
		return hal.Interval{}, err
	}
	ticks, err := get[dispatchTime](s.session.api.dispatchTime, ffi.Int(g.agent), ffi.Int(s.cell.Handle()))
	if err != nil {
		return hal.Interval{}, err
	}
	return hal.Interval{Start: s.session.clock.at(ticks.Start), End: s.session.clock.at(ticks.End)}, nil
}

// clock relates ROCr's system clock to Go's, by one reading of both.
type clock struct {
	frequency, ticks uint64
	time             time.Time
}

func (c clock) at(ticks uint64) time.Time {
	seconds := float64(int64(ticks-c.ticks)) / float64(c.frequency)
	return c.time.Add(time.Duration(seconds * float64(time.Second)))
}

// Wait implements [hsa.Runtime].
func (r *client) Wait(conditions []hsa.Below) error {
	if len(conditions) == 0 {
		return fmt.Errorf("%w: a wait for no condition", hal.ErrInvalidArgument)
	}
	signals := make([]*signal, len(conditions))
	for i, c := range conditions {
		s, ok := c.Signal.(*signal)
		if !ok {
			return fmt.Errorf("%w: a wait for a signal of another runtime", hal.ErrInvalidArgument)
		}
		signals[i] = s
	}
	if r.enterSleep(signals) {
		defer leaveSleep(signals)
		r.sleep(conditions)
	} else {
		poll(conditions)
	}
	return nil
}

// enterSleep reports whether ROCr would sleep on signals, and if so counts the caller as a waiter.
// ROCr spins on a signal that got no event, as when events have run out or interrupts are off,
// and without shared sleep on one that has a waiter already.
func (s *session) enterSleep(signals []*signal) bool {
	sleeps := true
	for _, sig := range signals {
		first := sig.waiters.Add(1) == 1
		sleeps = sleeps && sig.cell.MailboxAddress != 0 && (first || s.sharedSleep)
	}
	if !sleeps {
		leaveSleep(signals)
	}
	return sleeps
}

func leaveSleep(signals []*signal) {
	for _, s := range signals {
		s.waiters.Add(-1)
	}
}

func (s *session) sleep(conditions []hsa.Below) {
	n := len(conditions)
	handles, tests, values := make([]uint64, n), make([]aql.Condition, n), make([]int64, n)
	for i, c := range conditions {
		handles[i], tests[i], values[i] = c.Signal.Cell().Handle(), aql.Less, c.Value
	}
	s.api.waitAny.Call(ffi.Int(n), ffi.Slice(handles), ffi.Slice(tests), ffi.Slice(values),
		ffi.Int(uint64(math.MaxUint64)), ffi.Int(waitBlocked), ffi.Ref(new(int64)))
}

// poll waits with pauses that grow, so that it is late by a fraction of the time waited.
func poll(conditions []hsa.Below) {
	const shortest, longest = 20 * time.Microsecond, 8 * time.Millisecond
	holds := func(c hsa.Below) bool { return c.Signal.Cell().Load() < c.Value }
	for pause := shortest; !slices.ContainsFunc(conditions, holds); pause = min(pause+pause/4, longest) {
		time.Sleep(pause)
	}
}
