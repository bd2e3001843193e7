package sched

import (
	"context"
	"sync/atomic"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/timeline"
)

// Client is a queue or a stream of the application, as the scheduler sees it.
type Client struct {
	// Name names it in profiles.
	Name string
	// Timeline is the one that keeps a stream's operations in order. A queue has none.
	Timeline *timeline.Timeline

	// queue is where its work goes now. It changes under the scheduler's mu, which guards released.
	queue    atomic.Pointer[HardwareQueue]
	released bool
	// lastEpoch is that of its latest work on the queue. It is valid once another client has followed it.
	lastEpoch atomic.Uint64

	// cancelled fails, and ctx ends, when its waiting work is dropped.
	cancelled timeline.Timeline
	ctx       context.Context
	cancel    context.CancelCauseFunc
}

// Acquire gives c the best hardware queue with that configuration, until Release.
func (s *Scheduler) Acquire(c *Client, config hal.QueueConfig) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	queue, err := s.pick(config)
	if err != nil {
		return err
	}
	queue.clients++
	c.queue.Store(queue)
	c.ctx, c.cancel = context.WithCancelCause(context.Background())
	return nil
}

// Release undoes Acquire, if that succeeded. What c has submitted still runs.
func (c *Client) Release() {
	q := c.Queue()
	if q == nil {
		return
	}
	q.scheduler.mu.Lock()
	q, c.released = c.Queue(), true
	q.clients--
	q.scheduler.mu.Unlock()
	switch {
	case !q.config.Dedicated:
	case q.isIdle():
		q.destroyWhenIdle() // A new client can have its place at once.
	default:
		go q.destroyWhenIdle()
	}
}

// Queue returns the client's hardware queue.
func (c *Client) Queue() *HardwareQueue { return c.queue.Load() }

// MayBeBehindOthers reports whether another client has used c's queue since c did.
func (c *Client) MayBeBehindOthers() bool {
	latest := c.Queue().latest.Load()
	return latest != c && latest != nil
}

// IssuedWorkHasEnded is for a client that may be behind others.
func (c *Client) IssuedWorkHasEnded() bool {
	q := c.Queue()
	q.Poll()
	return c.MayBeBehindOthers() && q.endedEpoch.Load() >= c.lastEpoch.Load()
}

// Move gives c another queue, if its next work would wait less there. Nothing of c's
// may depend on the order of the one that it has.
func (c *Client) Move() {
	from := c.Queue()
	s := from.scheduler
	from.Poll()
	since := from.busySince()
	if since == idle {
		return
	}
	s.mu.Lock()
	to, err := s.pick(from.config)
	s.mu.Unlock()
	if err != nil || to.busySince() <= since {
		return
	}
	if err := to.ensureOpen(); err != nil {
		return // Whatever the cause, the queue that c has still works.
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !c.released {
		c.queue.Swap(to).clients--
		to.clients++
		c.lastEpoch.Store(0)
	}
}

// Cancel fails a stream's parked operations, those that come later too, and ends the context of
// its host calls.
func (c *Client) Cancel(cause error) {
	c.Timeline.KeepReached()
	c.cancelled.Fail(cause)
	c.cancel(c.Err())
}

// Err returns the cause if c, which may be nil, was cancelled.
func (c *Client) Err() error {
	if c == nil {
		return nil
	}
	return c.cancelled.Err()
}

func (c *Client) isStream() bool { return c != nil && c.Timeline != nil }

// isWorkingFor reports whether startWork has nothing to do. mu is held.
func (q *HardwareQueue) isWorkingFor(c *Client) bool { return q.timerRunning && q.latest.Load() == c }

// startWork comes before the work of c joins the open batch. mu is held.
func (q *HardwareQueue) startWork(c *Client) {
	q.startTimer()
	q.changeClient(c)
}

// changeClient makes c the latest client. mu is held.
func (q *HardwareQueue) changeClient(c *Client) {
	previous := q.latest.Load()
	if previous == c {
		return
	}
	if previous != nil {
		previous.lastEpoch.Store(q.tailEpoch())
	}
	q.latest.Store(c)
}
