package device

import (
	"context"
	"fmt"
	"time"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/sched"
	"github.com/gohal/gohal/internal/front/timeline"
)

// Timestamp is the time at which the device reaches a place in a stream. It needs no
// closing, and outlasts its stream.
type Timestamp struct {
	stamp sched.Stamp
	taken timeline.Point
}

// Timestamp has the device note the time when all that has been submitted so far has
// ended. It does not block the caller or slow other work down, and any number may be
// pending. It needs [hal.CapStamps].
func (s *Stream) Timestamp(ctx context.Context) (*Timestamp, error) {
	op, err := s.begin(ctx)
	if err != nil {
		return nil, err
	}
	defer s.mu.Unlock()
	t := new(Timestamp)
	op.Stamp = &t.stamp
	err = s.submitter.device.core.Info.Require(hal.CapStamps)
	if err == nil && !s.allIssued {
		err = s.waitForTail(op)
	}
	if err == nil {
		s.submitter.log(op)
		err = s.submitSignalling(op)
	}
	if err != nil {
		return nil, failed("timestamp", err)
	}
	t.taken = s.tail()
	return t, nil
}

// Time waits for the timestamp, and returns it by the device's clock, set to the
// host's. It returns the stream's failure if that came first.
func (t *Timestamp) Time(ctx context.Context) (time.Time, error) {
	if t == nil || t.taken.Timeline == nil {
		return time.Time{}, fmt.Errorf("%w: the timestamp is nil, or was not made by a stream", hal.ErrInvalidArgument)
	}
	if err := t.taken.Wait(ctx); !t.stamp.Taken() {
		return time.Time{}, err
	}
	return t.stamp.Time()
}

// Since waits for both timestamps, and returns the time from start to t.
func (t *Timestamp) Since(ctx context.Context, start *Timestamp) (time.Duration, error) {
	to, err := t.Time(ctx)
	if err != nil {
		return 0, err
	}
	from, err := start.Time(ctx)
	if err != nil {
		return 0, err
	}
	return to.Sub(from), nil
}
