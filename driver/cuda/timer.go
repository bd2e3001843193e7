package cuda

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/gohal/gohal/hal"
)

// timer notes times in a stream with events, and reads them in the same order.
type timer struct {
	// unread holds the recorded events, oldest first, and spare those to record again.
	unread, spare []uintptr
	// last is the latest time that was read.
	last time.Time
}

// note appends an event to q's stream.
func (t *timer) note(q *queue) error {
	a := q.primary.api
	if len(t.spare) == 0 {
		event, err := a.newEvent(0)
		if err != nil {
			return err
		}
		t.spare = append(t.spare, event)
	}
	event := t.spare[len(t.spare)-1]
	if err := q.frame.call(&a.eventRecord, event, q.stream); err != nil {
		return err
	}
	t.unread, t.spare = append(t.unread, event), t.spare[:len(t.spare)-1]
	return nil
}

// forget drops all unread events but the first count.
func (t *timer) forget(count int) {
	t.unread, t.spare = t.unread[:count], append(t.spare, t.unread[count:]...)
}

// read returns the time of the oldest unread event. Times never run backwards, even
// if the clock is corrected.
func (t *timer) read(c *clock) (time.Time, error) {
	event := t.unread[0]
	t.unread, t.spare = t.unread[1:], append(t.spare, event)
	at, err := c.timeOf(event)
	if at.After(t.last) && err == nil {
		t.last = at
	}
	return t.last, err
}

func (t *timer) close(a *api) error {
	return destroy(&a.eventDestroy, slices.Concat(t.unread, t.spare)...)
}

// runTimed appends commands one by one, with an event before and after each.
func (q *queue) runTimed(commands []hal.Command, s *hal.Submission) error {
	t := &q.commandTimer
	before := len(t.unread)
	err := t.note(q)
	for i := 0; i < len(commands) && err == nil; i++ {
		if err = q.run(&commands[i], s); err == nil {
			err = t.note(q)
		}
	}
	if err != nil {
		t.forget(before)
		return err
	}
	q.timed = append(q.timed, len(commands))
	return nil
}

// Times implements [hal.TimedQueue].
func (q *queue) Times(value uint64) ([]hal.Interval, error) {
	if len(q.timed) == 0 {
		return nil, fmt.Errorf("%w: submission %d was not timed", hal.ErrState, value)
	}
	times := make([]hal.Interval, q.timed[0])
	q.timed = q.timed[1:]
	return times, q.primary.do(func() error {
		start, err := q.commandTimer.read(&q.primary.clock)
		for i := range times {
			end, endErr := q.commandTimer.read(&q.primary.clock)
			times[i], start, err = hal.Interval{Start: start, End: end}, end, cmp.Or(err, endErr)
		}
		return err
	})
}

// Stamp implements [hal.StampingQueue].
func (q *queue) Stamp() (stamp time.Time, err error) {
	if len(q.stampTimer.unread) == 0 {
		return time.Time{}, fmt.Errorf("%w: no stamp was asked for", hal.ErrState)
	}
	err = q.primary.do(func() error {
		stamp, err = q.stampTimer.read(&q.primary.clock)
		return err
	})
	return stamp, err
}
