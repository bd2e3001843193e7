package rocr

import (
	"errors"
	"time"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/base/ffi"
)

// tearDown calls a function that destroys queues, and sees to it that the call ends. After a fault
// it would wait for queues that no longer run, so it is then left out or given up.
func (s *session) tearDown(e entry, args ...ffi.Arg) error {
	if !s.sharedSleep {
		stop, stopped := make(chan struct{}), make(chan struct{})
		go func() {
			defer close(stopped)
			rouse(s.sys, stop)
		}()
		defer func() {
			close(stop)
			<-stopped
		}()
	}
	if err := s.faults.race(func() error { return e.do(args...) }); !errors.Is(err, hal.ErrDeviceLost) {
		return err
	}
	return nil
}

// rouse wakes ROCr's sleeping threads, ever more seldom, until stop is closed.
//
// A thread that destroys a queue sleeps on the same event as ROCr's own thread, whose answer it
// awaits. Without shared sleep either can take the other's wake-up, and then both sleep for ever.
// The event of ROCr's internal queues is not known, but a needless wake-up does no harm.
func rouse(sys kfd.System, stop <-chan struct{}) {
	for patience := 50 * time.Millisecond; ; patience *= 2 {
		select {
		case <-stop:
			return
		case <-time.After(patience):
		}
		fd, err := sys.Open(kfd.DevicePath)
		if err != nil {
			return
		}
		for id := range uint32(kfd.SignalEventLimit) {
			_ = kfd.Call(sys, fd, &kfd.SetEventArgs{EventID: id}) // Most do not exist.
		}
		if sys.CloseFD(fd) != nil {
			return
		}
	}
}
