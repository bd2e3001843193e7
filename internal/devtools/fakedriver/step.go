package fakedriver

import (
	"context"
	"slices"

	"github.com/gohal/gohal/hal"
)

// Step runs the queue's oldest unfinished submission. It reports false if there
// is none, or if its waits are not met.
func (q *Queue) Step() bool { return q.Fail(nil) }

// Fail is Step for a submission that ends with cause, on an isolating queue.
func (q *Queue) Fail(cause error) bool {
	d := q.device
	d.mu.Lock()
	defer d.mu.Unlock()
	if !q.canStep() {
		return false
	}
	s := &q.submitted[q.ended]
	q.run(s)
	q.ended++
	d.ran = append(d.ran, *s)
	if s.Signal {
		q.count++
		q.failures[q.count] = cause
	}
	d.notify()
	return true
}

func (q *Queue) canStep() bool {
	d := q.device
	return !q.closed && q.fault() == nil && q.ended < len(q.submitted) &&
		!slices.ContainsFunc(q.submitted[q.ended].Waits, func(w Wait) bool { return d.queues[w.Queue].count < w.Value })
}

// Ran returns the submissions of all queues that have been stepped, in that order.
func (d *Device) Ran() []Submission {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.ran)
}

// AwaitWork blocks until some queues can be stepped, and returns them. It returns
// none if ctx ends first.
func (d *Device) AwaitWork(ctx context.Context) (ready []*Queue) {
	_ = d.await(ctx, func() bool { // The result tells of the error.
		ready = slices.DeleteFunc(slices.Clone(d.queues), func(q *Queue) bool { return !q.canStep() })
		return len(ready) > 0
	})
	return ready
}

// resolve copies the fields that c's Op names, with table for its slots.
func resolve(c *hal.Command, table []hal.Range) hal.Command {
	in := func(r hal.Range) hal.Range {
		r = r.In(table)
		r.Slot = 0
		return r
	}
	own := hal.Command{Op: c.Op}
	switch c.Op {
	case hal.OpFill:
		own.Target, own.Pattern = in(c.Target), c.Pattern
	case hal.OpUpdate:
		own.Target, own.Data = in(c.Target), slices.Clone(c.Data)
	case hal.OpCopy:
		own.Target, own.Source = in(c.Target), in(c.Source)
	case hal.OpDispatch:
		own.Function, own.Data, own.Launch = c.Function, slices.Clone(c.Data), c.Launch
		own.Launch.Indirect = hal.Range{}
		if c.Launch.Indirect.Length != 0 {
			own.Launch.Indirect = in(c.Launch.Indirect)
		}
		for _, binding := range c.Bindings {
			own.Bindings = append(own.Bindings, hal.Binding{Param: binding.Param, Range: in(binding.Range)})
		}
	}
	return own
}

// run executes s, and checks that all it uses is still there. mu is held.
func (q *Queue) run(s *Submission) {
	d := q.device
	if s.list != nil && s.list.closed {
		d.t.Errorf("use after free of a command buffer")
	}
	for _, c := range s.Commands {
		switch c.Op {
		case hal.OpFill:
			target := d.access(q.gpu, c.Target)
			for i := range target {
				target[i] = byte(c.Pattern >> (i % 4 * 8))
			}
		case hal.OpUpdate:
			copy(d.access(q.gpu, c.Target), c.Data)
		case hal.OpCopy:
			copy(d.access(q.gpu, c.Target), d.access(q.gpu, c.Source))
		case hal.OpDispatch:
			if c.Function.(function).executable.closed {
				d.t.Errorf("use after free of an executable")
			}
			for _, binding := range c.Bindings {
				d.access(q.gpu, binding.Range)
			}
		default:
			d.t.Errorf("the fake driver cannot run %v", c.Op)
		}
	}
}
