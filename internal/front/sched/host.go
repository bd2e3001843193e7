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
	p.queue.settled.Add(1)

	ctx := s.ctx
	if p.Cancellable {
		ctx = p.Client.ctx
	}
	// If the device stops, fail the signals at once: the function cannot be interrupted.
	unwatch := context.AfterFunc(s.ctx, func() {
		timeline.Settle(p.Signals, s.Err())
		if p.Cancellable {
			p.Client.cancel(s.Err())
		}
	})
	profile, start := s.profile.Load(), time.Now()
	var step int
	if profile != nil {
		step = profile.trace(&p.Op, true, true)
	}
	err = errGoexit
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("%s panicked: %v\n%s", p.HostName, value, debug.Stack())
		}
		if profile != nil {
			profile.add(step, nil, p.hostEvent(start))
		}
		s.device.Writers.Endings.Add(1)
		p.release()
		if unsettled := unwatch(); unsettled {
			// If its context has ended, report why, not the function's "context canceled".
			timeline.Settle(p.Signals, cmp.Or(s.Err(), p.Client.Err(), err))
		}
	}()
	err = p.Host(ctx)
}

// hostEvent describes a host operation that has just ended.
func (p *parked) hostEvent(start time.Time) Event {
	event := p.queue.newEvent(p.Client)
	event.Name, event.Group, event.Kind, event.Start, event.End = p.HostName, p.Group, HostKind, start, time.Now()
	if len(p.Accesses) > 0 {
		event.Bytes = p.Accesses[0].Length
	}
	return event
}
