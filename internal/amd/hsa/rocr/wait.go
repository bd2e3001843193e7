package rocr

import (
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/base/ffi"
)

// Wait implements [hsa.Runtime].
//
// It does not call hsa_amd_signal_wait_any, which from ROCm 6.4 on writes past the end of a vector,
// or aborts, when any signal but the first ends it. ROCr's wait for one signal cannot be
// interrupted, so a goroutine makes that call, and stays in it if the caller leaves first.
func (r *client) Wait(conditions []hsa.Below) error {
	if len(conditions) == 0 {
		return fmt.Errorf("%w: a wait for no condition", hal.ErrInvalidArgument)
	}
	woken := make(chan struct{}, 1)
	for _, c := range conditions {
		s, ok := c.Signal.(*signal)
		if !ok {
			return fmt.Errorf("%w: a wait for a signal of another runtime", hal.ErrInvalidArgument)
		}
		s.waiters.add(woken)
		defer s.waiters.remove(woken)
	}
	if slices.ContainsFunc(conditions, holds) {
		return nil
	}
	if first := conditions[0]; first.Signal.(*signal).watch(first.Value) {
		<-woken
	} else {
		poll(first, woken)
	}
	return nil
}

func holds(c hsa.Below) bool { return c.Signal.Cell().Load() < c.Value }

// waiters are the calls of Wait that name one signal, and the goroutines that watch it for them.
type waiters struct {
	watchers sync.WaitGroup

	mu    sync.Mutex
	calls []chan<- struct{}
	// limits holds, for each watcher, the value that the signal is to fall below.
	limits []int64
}

func (w *waiters) add(call chan<- struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.calls = append(w.calls, call)
}

func (w *waiters) remove(call chan<- struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.calls = without(w.calls, call)
}

func without[T comparable](all []T, one T) []T {
	return slices.DeleteFunc(all, func(other T) bool { return other == one })
}

func (w *waiters) wake() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, call := range w.calls {
		select {
		case call <- struct{}{}:
		default:
		}
	}
}

// watch has the signal's waiters woken once it is below limit. It reports false if ROCr would spin
// and not sleep: on a signal that got no event, as when events have run out or interrupts are off,
// and without shared sleep on one that is watched already.
func (s *signal) watch(limit int64) bool {
	limit = max(limit, math.MinInt64+1) // Closing must be able to end the watch.
	w := &s.waiters
	w.mu.Lock()
	defer w.mu.Unlock()
	if slices.Contains(w.limits, limit) {
		return true
	}
	if s.cell.MailboxAddress == 0 || len(w.limits) > 0 && !s.session.sharedSleep {
		return false
	}
	w.limits = append(w.limits, limit)
	w.watchers.Go(func() {
		s.session.api.waitOne.Call(ffi.Int(s.cell.Handle()), ffi.Int(aql.Less), ffi.Int(limit),
			ffi.Int(uint64(math.MaxUint64)), ffi.Int(waitBlocked))
		w.mu.Lock()
		w.limits = without(w.limits, limit)
		w.mu.Unlock()
		w.wake()
	})
	return true
}

// endWatches returns once no goroutine watches the signal, whose value it may spoil.
func (s *signal) endWatches() {
	w := &s.waiters
	w.mu.Lock()
	watched := len(w.limits) > 0
	w.mu.Unlock()
	if watched {
		s.Store(math.MinInt64)
	}
	w.watchers.Wait()
}

var usleep = sync.OnceValue(func() ffi.Func { return ffi.Process.Func("usleep") })

// poll waits with pauses that grow, so that it is late by a fraction of the time waited.
func poll(c hsa.Below, woken <-chan struct{}) {
	const shortest, longest = 20 * time.Microsecond, 8 * time.Millisecond
	for pause := shortest; !holds(c) && len(woken) == 0; pause = min(pause+pause/4, longest) {
		if pause < time.Millisecond { // An idle Go program's timers take at least that long.
			usleep().Call(ffi.Int(pause.Microseconds()))
			continue
		}
		select {
		case <-woken:
			return
		case <-time.After(pause):
		}
	}
}
