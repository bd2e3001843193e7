package cuda

import (
	"context"
	"errors"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/fastpath"
	"github.com/gohal/gohal/internal/base/ffi"
)

// queue is a CUDA stream.
type queue struct {
	primary   *primary
	stream    uintptr
	semaphore semaphore
	backlog   backlog
	reclaim   func()

	stampTimer, commandTimer timer
	// timed counts the commands of each timed submission that is unread.
	timed []int

	frame  frame
	launch launch
}

var _ fastpath.Queue = (*queue)(nil)

// NewQueue implements [hal.Device]. A dedicated queue is like any other: CUDA gives each
// stream with work a channel of its own, for as long as one is free.
func (d *device) NewQueue(config hal.QueueConfig) (hal.Queue, error) {
	p := d.primary
	counter, err := p.counters.get(p)
	if err != nil {
		return nil, err
	}
	q := &queue{primary: p, semaphore: semaphore{primary: p, counter: counter}, reclaim: d.reclaim}
	if err := p.do(func() error { return q.open(config.Priority) }); err != nil {
		return nil, errors.Join(err, q.Close())
	}
	return q, nil
}

func (q *queue) open(priority hal.Priority) error {
	a := q.primary.api
	// Smaller numbers are served first. CUDA's default is its lowest.
	var lowest, highest int32
	if err := a.ctxGetStreamPriorityRange.call(ffi.Ref(&lowest), ffi.Ref(&highest)); err != nil {
		return err
	}
	rank := map[hal.Priority]int32{hal.PriorityLow: lowest, hal.PriorityNormal: max(lowest-1, highest), hal.PriorityHigh: highest}[priority]
	var stream uintptr
	if err := a.streamCreateWithPriority.call(ffi.Ref(&stream), ffi.Int(streamNonBlocking), ffi.Int(rank)); err != nil {
		return err
	}
	q.stream = stream
	q.primary.streams.add(q)
	return nil
}

// Semaphore implements [hal.Queue].
func (q *queue) Semaphore() hal.Semaphore { return &q.semaphore }

// Submit implements [hal.Queue].
func (q *queue) Submit(s *hal.Submission) error {
	p := q.primary
	if err := p.err(); err != nil {
		return err
	}
	var g *graph
	if s.CommandBuffer != nil {
		var err error
		if g, err = own[*graph](s.CommandBuffer); err != nil {
			return err
		}
	}
	weight := weigh(s, g)
	if !q.backlog.admits(weight, q.semaphore.counter) {
		return hal.ErrQueueFull
	}
	if err := p.enter(&q.frame); err != nil {
		return err
	}
	err := q.append(s, g)
	if err == nil {
		q.backlog.add(weight, s.Signal)
	}
	return p.leave(&q.frame, err)
}

// SubmitDispatch implements [fastpath.Queue]. A launch needs no context to be set,
// since CUDA takes the stream's, but a signal does.
func (q *queue) SubmitDispatch(c *hal.Command, signal, _ bool) error {
	if !signal {
		if launched := q.tryLaunch(c); launched {
			return nil
		}
	}
	return q.Submit(&hal.Submission{Command: c, Signal: signal})
}

// tryLaunch launches c without setting the context. It does nothing and reports false
// if that fails, as it would on a version of CUDA that needs one. Every capture mode
// allows a launch.
func (q *queue) tryLaunch(c *hal.Command) bool {
	f, ours := c.Function.(*function)
	weight := launchWeight(len(c.Data))
	if !ours || q.primary.err() != nil || !q.backlog.fits(weight) {
		return false
	}
	q.launch.dispatch(f, c, nil)
	if err := q.launch.submit(q.primary.api, &q.frame, q.stream); err != nil {
		return false
	}
	q.backlog.add(weight, false)
	return true
}

// append leaves the waits in the stream if CUDA refuses the work. They are for
// signals that will come, so they do no harm.
func (q *queue) append(s *hal.Submission, g *graph) error {
	for _, wait := range s.Waits {
		other, err := own[*semaphore](wait.Semaphore)
		if err != nil {
			return err
		}
		if err := other.holdBack(&q.frame, q.stream, wait.Value); err != nil {
			return err
		}
	}
	var err error
	switch {
	case s.Timed && g != nil:
		err = q.runTimed(g.commands, s)
	case s.Timed && s.Command != nil:
		err = q.runTimed([]hal.Command{*s.Command}, s)
	case g != nil:
		err = q.withRoom(func() error { return g.submit(q, s) })
	case s.Command != nil:
		err = q.run(s.Command, s)
	case s.Stamp:
		err = q.stampTimer.note(q)
	}
	if err != nil || !s.Signal {
		return err
	}
	if err := q.semaphore.signal(&q.frame, q.stream); err != nil {
		return q.primary.lose(err)
	}
	return nil
}

// run appends one of s's commands.
func (q *queue) run(c *hal.Command, s *hal.Submission) error {
	p := q.primary
	if c.Op == hal.OpCopy {
		// Between two ranges of host memory, CUDA would wait and copy on the CPU.
		target, source := c.Target.In(s.Table), c.Source.In(s.Table)
		if (target.Buffer.Bytes() == nil || source.Buffer.Bytes() == nil) && p.engines.claim(q.semaphore.next()) {
			return q.frame.call(&p.api.memcpyAsync, uintptr(target.Address), uintptr(source.Address), uintptr(target.Length), q.stream)
		}
	}
	for part := range parts(c) {
		if err := q.launch.set(&p.blits, c, part, s); err != nil {
			return err
		}
		if err := q.withRoom(func() error { return q.launch.submit(p.api, &q.frame, q.stream) }); err != nil {
			return err
		}
	}
	return nil
}

// withRoom tries a launch again if CUDA has no memory for it, as for its kernel's stacks.
func (q *queue) withRoom(try func() error) error {
	err := try()
	if errors.Is(err, hal.ErrOutOfMemory) {
		q.reclaim()
		err = try()
	}
	return err
}

// Close implements [hal.Queue]. CUDA cannot stop a kernel, so unfinished work
// runs on, and all that it may use is freed only after it.
func (q *queue) Close() error {
	p := q.primary
	if p.err() == nil && !q.backlog.idle(q.semaphore.counter) {
		p.abandon(func() { _ = p.do(q.finish) }) // After a fault too, the stream has stopped.
	}
	return p.release(func() error {
		p.streams.remove(q)
		return errors.Join(q.semaphore.close(), q.stampTimer.close(p.api), q.commandTimer.close(p.api), destroy(&p.api.streamDestroy, q.stream))
	})
}

// finish sleeps until the stream has ended.
func (q *queue) finish() error {
	if err := q.semaphore.signal(&q.frame, q.stream); err != nil {
		return err
	}
	return q.semaphore.Wait(context.Background(), q.semaphore.asked)
}
