package rocr

import (
	"errors"
	"math"
	"sync"
	"time"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/base/ffi"
)

// To destroy a queue, ROCr asks its handler thread to let go of it, and sleeps until that answers.
// Both write these values to the queue's inactive signal.
const (
	stopHandler    = math.MinInt64
	handlerStopped = -1
)

// tearDown calls a function that destroys queues, and sees to it that the call ends. After a fault
// it would wait for queues that no longer run, so it is then left out or given up.
// inactive is the queue's inactive signal, or nil for ROCr's own queues.
func (s *session) tearDown(inactive *aql.Signal, e entry, args ...ffi.Arg) error {
	var watchdog sync.WaitGroup
	done := make(chan struct{})
	watchdog.Go(func() {
		for patience := 50 * time.Millisecond; ; patience *= 2 {
			select {
			case <-done:
				return
			case <-time.After(patience):
				s.unblock(inactive)
			}
		}
	})
	err := s.faults.race(func() error { return e.do(args...) })
	close(done)
	watchdog.Wait()
	if errors.Is(err, hal.ErrDeviceLost) {
		return nil
	}
	return err
}

// unblock ends the two deadlocks of destroying a queue. It does no harm to a call that is only slow.
func (s *session) unblock(inactive *aql.Signal) {
	// A handler that was already awake, as it is to take scratch back, can answer before it is
	// asked. The request then overwrites the answer, so answer again. If that was premature, ROCr
	// asks again. If the call has just ended, the signal is in ROCr's pool, which is still mapped.
	overwritten := inactive != nil && inactive.Value.CompareAndSwap(stopHandler, handlerStopped)

	// Both threads sleep on one event. Without shared sleep, either can take the other's wake-up.
	if overwritten || !s.sharedSleep {
		setAllEvents(s.sys)
	}
}

// setAllEvents wakes ROCr's sleeping threads. The event of its own queues is not known.
func setAllEvents(sys kfd.System) {
	fd, err := sys.Open(kfd.DevicePath)
	if err != nil {
		return // WSL has no such device, and no events.
	}
	for id := range uint32(kfd.SignalEventLimit) {
		_ = kfd.Call(sys, fd, &kfd.SetEventArgs{EventID: id}) // Most do not exist.
	}
	_ = sys.CloseFD(fd) // Nothing was written through it.
}
