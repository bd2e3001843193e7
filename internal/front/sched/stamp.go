package sched

import (
	"sync/atomic"
	"time"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/core"
)

// Stamp is the time at which the device reached an operation.
type Stamp struct {
	// taken is set after the rest, and before the operation's signals are.
	taken atomic.Bool
	time  time.Time
	err   error
}

// Taken reports whether the device has reached the operation.
func (s *Stamp) Taken() bool { return s.taken.Load() }

// Time returns the time of a stamp that has been taken.
func (s *Stamp) Time() (time.Time, error) { return s.time, s.err }

// collect reads the time from the driver. The queue's mu is held.
func (s *Stamp) collect(q *HardwareQueue) {
	if q.stamping == nil {
		s.err = core.Unimplemented(hal.CapStamps)
	} else {
		s.time, s.err = q.stamping.Stamp()
	}
	s.taken.Store(true)
}
