package sched

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/encode"
)

// MaxEvents bounds the events of a profile.
const MaxEvents = 1 << 20

// HostKind is the kind of an event that ran on the host.
const HostKind = "host"

// Event is one command or host operation that ran.
type Event struct {
	Name, Group, Kind string
	GPU, Queue        int
	Start, End        time.Time
	Stream            string
	Groups, Size      [3]uint32
	Bytes             int64
}

func (q *HardwareQueue) newEvent(c *Client) Event {
	event := Event{GPU: q.config.GPU, Queue: int(q.id)}
	if c != nil {
		event.Stream = c.Name
	}
	return event
}

// Profile gathers events.
type Profile struct {
	mu      sync.Mutex
	events  []stepEvent
	dropped int
	err     error
	flows   flows
}

// stepEvent is an event with the number of its step: see [flows].
type stepEvent struct {
	Event
	step int
}

// Result is a finished profile.
type Result struct {
	// Events is sorted by start.
	Events []Event
	// Dropped counts the events past the limit.
	Dropped int
	Waits   []Wait
}

// StartProfile times all work from now on. Only one profile runs at a time.
func (s *Scheduler) StartProfile() error {
	if !s.profile.CompareAndSwap(nil, new(Profile)) {
		return fmt.Errorf("%w: a profile is already running", hal.ErrState)
	}
	return nil
}

// StopProfile times no more work, and waits for the work that is being timed. With an
// error, it still returns what was gathered.
func (s *Scheduler) StopProfile(ctx context.Context) (Result, error) {
	p := s.profile.Swap(nil)
	if p == nil {
		return Result{}, fmt.Errorf("%w: no profile is running", hal.ErrState)
	}
	err := s.await(ctx, func(b *batch) bool { return b.timing != nil && b.timing.profile == p })
	p.mu.Lock()
	defer p.mu.Unlock()
	slices.SortStableFunc(p.events, func(a, b stepEvent) int { return a.Start.Compare(b.Start) })
	result := Result{Events: make([]Event, len(p.events)), Dropped: p.dropped, Waits: p.flows.resolve(p.events)}
	for i := range p.events {
		result.Events[i] = p.events[i].Event
	}
	return result, errors.Join(cmp.Or(err, s.Err()), p.err)
}

// trace notes the waits and signals of a submission of op, and returns its step.
func (p *Profile) trace(op *Op, hasEvents, last bool) (step int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.flows.add(op, hasEvents, last)
}

func (p *Profile) add(step int, err error, events ...Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	kept := min(len(events), MaxEvents-len(p.events))
	for _, event := range events[:kept] {
		p.events = append(p.events, stepEvent{event, step})
	}
	p.dropped += len(events) - kept
	if p.err == nil {
		p.err = err
	}
}

// timing is what a batch needs to turn its last submission into events.
type timing struct {
	profile *Profile
	step    int
	client  *Client
	group   string
	labels  []encode.Label
}

func newTiming(profile *Profile, step int, op *Op, labels []encode.Label) *timing {
	if labels == nil {
		labels = []encode.Label{op.Describe("")}
	}
	return &timing{profile: profile, step: step, client: op.Client, group: op.Group, labels: labels}
}

// collect reads the times from the driver. The queue's mu is held.
func (t *timing) collect(q *HardwareQueue, epoch uint64) {
	times, err := q.timed.Times(epoch)
	events := make([]Event, min(len(times), len(t.labels)))
	for i := range events {
		e, label := q.newEvent(t.client), &t.labels[i]
		e.Name, e.Group, e.Kind = label.Name, t.group+label.Group, label.Op.String()
		if t.group != "" && label.Group != "" {
			e.Group = t.group + "/" + label.Group
		}
		e.Groups, e.Size, e.Bytes, e.Start, e.End = label.Groups, label.Size, label.Bytes, times[i].Start, times[i].End
		events[i] = e
	}
	t.profile.add(t.step, err, events...)
}
