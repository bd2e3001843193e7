package rocr

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/base/ffi"
)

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
	if !r.enterSleep(signals) {
		poll(conditions)
		return nil
	}
	defer leaveSleep(signals)
	if r.napping {
		r.nap(conditions)
	} else {
		r.sleep(conditions)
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

// napsPerSecond keeps the 200 µs that ROCr spins before each sleep under a hundredth of a core.
const napsPerSecond = 20

// nap sleeps on the first condition, and looks at the others between naps.
//
// The releases that have hsa_amd_signal_wait_all, from ROCm 6.4 on, write past the end of a vector
// when hsa_amd_signal_wait_any is ended by any signal but the first. A build with the C++ library's
// assertions aborts there, and the releases that have been mended cannot be told from the rest.
func (s *session) nap(conditions []hsa.Below) {
	first := conditions[0]
	for !slices.ContainsFunc(conditions, holds) {
		s.api.waitOne.Call(ffi.Int(first.Signal.Cell().Handle()), ffi.Int(aql.Less), ffi.Int(first.Value),
			ffi.Int(s.clock.frequency/napsPerSecond), ffi.Int(waitBlocked))
	}
}

func holds(c hsa.Below) bool { return c.Signal.Cell().Load() < c.Value }

// poll waits with pauses that grow, so that it is late by a fraction of the time waited.
func poll(conditions []hsa.Below) {
	const shortest, longest = 20 * time.Microsecond, 8 * time.Millisecond
	for pause := shortest; !slices.ContainsFunc(conditions, holds); pause = min(pause+pause/4, longest) {
		time.Sleep(pause)
	}
}
