package sched

import (
	"cmp"
	"context"
	"log/slog"
	"math"

	"github.com/gohal/gohal/internal/front/debuglog"
	"github.com/gohal/gohal/internal/front/encode"
	"github.com/gohal/gohal/internal/front/timeline"
)

// parked is an operation that waits on the host.
type parked struct {
	Op
	queue  *HardwareQueue
	waiter timeline.Waiter
	// run is set if other operations may follow. Each then becomes Op in its turn,
	// and started is set once one has been issued.
	run     *Run
	started bool
}

// Park keeps a copy of an operation that TryIssue did not issue, and what it
// uses, until its waits are met.
func (q *HardwareQueue) Park(op *Op) error {
	p, err := q.newParked(op)
	if err == nil {
		p.arm()
	}
	return err
}

func (q *HardwareQueue) newParked(op *Op) (*parked, error) {
	if err := op.retain(); err != nil {
		return nil, err
	}
	p := &parked{queue: q}
	op.copyTo(&p.Op, new(encode.Arena))
	q.logParked(op)
	q.parked.Add(1)
	return p, nil
}

func (q *HardwareQueue) logParked(op *Op) {
	if log := &q.scheduler.device.Log; log.On(debuglog.Sync) {
		log.Print(debuglog.Sync, "park", slog.String("op", op.Name()), slog.Int("queue", int(q.id)), slog.Int("waits", len(op.Waits)))
	}
}

// awaitParked waits until all that has been parked so far has been issued, started or failed.
func (q *HardwareQueue) awaitParked(ctx context.Context) error {
	return timeline.Point{Timeline: &q.settled, Value: q.parked.Load()}.Wait(ctx)
}

// arm asks for a call of wake once every wait is reached or can be left to the
// device, or one fails, or the queue stops, or the client is cancelled.
func (p *parked) arm() {
	if len(p.Waits) == 0 {
		p.wake()
		return
	}
	q := p.queue
	p.waiter.Grow(len(p.Waits) + 1)
	for _, wait := range p.Waits {
		stage := timeline.Promised
		if promise, ok := wait.Promise(); p.Host != nil || q.Isolating() || ok && !q.leaveToDevice(&p.Op, promise) {
			stage = timeline.Reached
		}
		p.waiter.Add(wait, stage)
	}
	c := p.Client
	if c.isStream() {
		p.waiter.Add(timeline.Point{Timeline: &c.cancelled, Value: math.MaxUint64}, timeline.Failed)
	}
	// If the queue stops, so does a stream's timeline while it has work to wait for.
	if followsOwnWork := c.isStream() && len(p.Waits) == 1 && p.Waits[0].Timeline == c.Timeline; !followsOwnWork {
		p.waiter.Add(q.Stop(), timeline.Failed)
	}
	p.waiter.Arm(len(p.Waits), p.wake)
}

// wake may be called with locks held, so the work goes to another goroutine.
// That also keeps a long chain of operations from becoming a deep recursion.
func (p *parked) wake() {
	switch {
	case p.Host != nil:
		go p.runOnHost()
	case p.Client.Err() != nil:
		go p.issue() // It only fails, which need not wait for room in the queue.
	default:
		p.queue.backlog.add(p, p.queue.ctx.Done())
	}
}

// ready ends p's wait. It reports whether p can be issued, or why it must fail.
func (p *parked) ready() (bool, error) {
	p.waiter.Disarm()
	if err := cmp.Or(p.queue.Err(), p.Client.Err()); err != nil {
		return false, err
	}
	return p.queue.resolve(&p.Op)
}

// issue issues p and the rest of its run, fails it, or parks it again. It blocks while the queue is full.
func (p *parked) issue() {
	q, ctx := p.queue, p.queue.ctx
	if p.Client.isStream() {
		ctx = p.Client.ctx
	}
	for {
		result := waiting
		ready, err := p.ready()
		if ready {
			if p.run != nil {
				p.run.endWith(&p.Op)
			}
			result = finished
			if issued := q.tryFast(&p.Op); !issued {
				result, err = q.issue(&p.Op)
			}
		}
		if result == full {
			_, err = q.advance(ctx, false)
		}
		switch {
		case err != nil:
			p.fail(err)
		case result == finished:
			p.release()
			if p.started = true; p.run != nil && p.run.next(&p.Op) {
				continue
			}
			q.settled.Add(1)
		case result == waiting:
			p.arm()
		default:
			continue
		}
		return
	}
}

// fail ends p without running it, or the rest of it.
func (p *parked) fail(cause error) {
	q := p.queue
	// A call that was interrupted would say only "context canceled".
	cause = cmp.Or(q.Err(), p.Client.Err(), cause)
	if log := &q.scheduler.device.Log; log.On(debuglog.Sync) {
		log.Print(debuglog.Sync, "fail", slog.String("op", p.Name()), slog.String("cause", cause.Error()))
	}
	p.release()
	if p.run != nil {
		p.run.abandon(&p.Op)
	}
	settle := func() {
		timeline.Settle(p.Signals, cmp.Or(q.Err(), cause))
		q.settled.Add(1)
	}
	if (p.started || p.segment > 0) && !q.Isolating() {
		p.Predecessor = q.Tail() // A part of the run or the list is running.
	}
	if !p.awaitsPredecessor() {
		settle()
		return
	}
	p.waiter.Add(p.Predecessor, timeline.Reached)
	p.waiter.Add(q.Stop(), timeline.Failed)
	p.waiter.Arm(1, func() {
		go func() {
			p.waiter.Disarm()
			settle()
		}()
	})
}

func (p *parked) awaitsPredecessor() bool {
	if p.Predecessor.Timeline == nil {
		return false
	}
	reached, err := p.Predecessor.Reached()
	return !reached && err == nil
}
