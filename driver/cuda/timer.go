package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/ffi"
)

// timer times a queue's commands with events. CUDA gives only the time between
// two, so one event whose time is known anchors the rest.
type timer struct {
	api      *api
	anchor   uintptr
	anchored time.Time
	// unread holds, for each timed submission, the events around its commands.
	unread [][]uintptr
}

// record appends a new event to a stream.
func (t *timer) record(stream uintptr) (uintptr, error) {
	event, err := t.api.newEvent(0)
	if err != nil {
		return 0, err
	}
	return event, t.api.eventRecord.call(ffi.Int(event), ffi.Int(stream))
}

// calibrate takes a new anchor from an idle stream, which reaches it at once.
func (t *timer) calibrate(stream uintptr) (err error) {
	old := t.anchor
	t.anchored = time.Now()
	t.anchor, err = t.record(stream)
	return cmp.Or(err, destroy(&t.api.eventDestroy, old))
}

// runTimed appends commands one by one, with an event before and after each.
func (q *queue) runTimed(commands []hal.Command, table []hal.Range) (err error) {
	t := &q.timer
	events := make([]uintptr, len(commands)+1)
	events[0], err = t.record(q.stream)
	for i := 0; i < len(commands) && err == nil; i++ {
		if err = q.run(&commands[i], table); err == nil {
			events[i+1], err = t.record(q.stream)
		}
	}
	if err != nil {
		return errors.Join(err, destroy(&t.api.eventDestroy, events...))
	}
	t.unread = append(t.unread, events)
	return nil
}

// Times implements [hal.TimedQueue].
func (q *queue) Times(value uint64) (times []hal.Interval, err error) {
	if len(q.timer.unread) == 0 {
		return nil, fmt.Errorf("%w: submission %d was not timed", hal.ErrState, value)
	}
	err = q.primary.do(func() error {
		times, err = q.timer.read()
		return err
	})
	return times, err
}

// read returns the oldest unread times. Each event becomes the anchor of the
// next, since a float32 holds only a short span exactly.
func (t *timer) read() (times []hal.Interval, err error) {
	events := t.unread[0]
	t.unread = t.unread[1:]
	for i, event := range events {
		var milliseconds float32
		err = cmp.Or(err, t.api.eventElapsedTime.call(ffi.Ref(&milliseconds), ffi.Int(t.anchor), ffi.Int(event)), destroy(&t.api.eventDestroy, t.anchor))
		at := t.anchored.Add(time.Duration(float64(milliseconds) * float64(time.Millisecond)))
		if i > 0 {
			times = append(times, hal.Interval{Start: t.anchored, End: at})
		}
		t.anchor, t.anchored = event, at
	}
	return times, err
}

func (t *timer) close() error {
	return destroy(&t.api.eventDestroy, append(slices.Concat(t.unread...), t.anchor)...)
}
