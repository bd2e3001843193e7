package sched

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/gohal/gohal/internal/front/core"
	"github.com/gohal/gohal/internal/front/timeline"
)

var errGoexit = errors.New("the host call ended its goroutine")

// runOnHost runs or fails a host operation that has been woken.
func (p *parked) runOnHost() {
	s := p.queue.scheduler
	_, err := p.ready()
	for i := 0; err == nil && i < len(p.Accesses); i++ {
		err = p.Accesses[i].Memory.Use(core.ManyQueues)
	}
	if err != nil {
		p.fail(err)
		return
	}
	s.settled.Add(1)

	// If the device stops, fail the signals at once: the function cannot be interrupted.
	unwatch := context.AfterFunc(s.ctx, func() { timeline.Settle(p.Signals, s.Err()) })
	profile, start := s.profile.Load(), time.Now()
	err = errGoexit
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("%s panicked: %v\n%s", p.HostName, value, debug.Stack())
		}
		if profile != nil {
			profile.add(nil, Event{Name: p.HostName, Group: p.Group, Kind: HostKind,
				GPU: p.queue.config.GPU, Queue: int(p.queue.id), Start: start, End: time.Now()})
		}
		p.release()
		if unsettled := unwatch(); unsettled {
			// If the device has stopped, report that, not the function's "context canceled".
			timeline.Settle(p.Signals, cmp.Or(s.Err(), err))
		}
	}()
	err = p.Host(s.ctx)
}
