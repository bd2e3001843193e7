package sched

import (
	"fmt"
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
}

// Profile gathers events.
type Profile struct {
	mu      sync.Mutex
	events  []Event
	dropped int
	err     error
}

// StartProfile times all work from now on. Only one profile runs at a time.
func (s *Scheduler) StartProfile() error {
	if !s.profile.CompareAndSwap(nil, new(Profile)) {
		return fmt.Errorf("%w: a profile is already running", hal.ErrState)
	}
	return nil
}

// StopProfile times no more work. Work that was issued before still adds to the profile.
func (s *Scheduler) StopProfile() (*Profile, error) {
	if p := s.profile.Swap(nil); p != nil {
		return p, nil
	}
	return nil, fmt.Errorf("%w: no profile is running", hal.ErrState)
}

// Take returns the events so far, how many more there were past the limit, and
// the first failure to read any.
func (p *Profile) Take() (events []Event, dropped int, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	events, p.events = p.events, nil
	return events, p.dropped, p.err
}

func (p *Profile) add(err error, events ...Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	kept := min(len(events), MaxEvents-len(p.events))
	p.events = append(p.events, events[:kept]...)
	p.dropped += len(events) - kept
	if p.err == nil {
		p.err = err
	}
}

// timing is what a batch needs to turn its last submission into events.
type timing struct {
	profile *Profile
	group   string
	labels  []encode.Label
}

func newTiming(profile *Profile, op *Op, labels []encode.Label) *timing {
	if labels == nil {
		labels = []encode.Label{op.Describe("")}
	}
	return &timing{profile: profile, group: op.Group, labels: labels}
}

// collect reads the times from the driver. The queue's mu is held.
func (t *timing) collect(q *HardwareQueue, epoch uint64) {
	times, err := q.timed.Times(epoch)
	events := make([]Event, min(len(times), len(t.labels)))
	for i := range events {
		label := t.labels[i]
		group := t.group + label.Group
		if t.group != "" && label.Group != "" {
			group = t.group + "/" + label.Group
		}
		events[i] = Event{Name: label.Name, Group: group, Kind: label.Op.String(),
			GPU: q.config.GPU, Queue: int(q.id), Start: times[i].Start, End: times[i].End}
	}
	t.profile.add(err, events...)
}
