package fakedriver

import (
	"cmp"
	"context"
	"slices"

	"github.com/gohal/gohal/hal"
)

// Submission is a queue's own copy of a [hal.Submission].
type Submission struct {
	Waits []Wait
	// Commands has only the fields that each command's Op names, with slots resolved.
	Commands                    []hal.Command
	Signal, Timed, DMA, Private bool
	// TableEntries is the length of a command buffer's table.
	TableEntries int

	list *commandBuffer
}

// Wait is a wait for the queue with that index in [Device.Queues].
type Wait struct {
	Queue int
	Value uint64
}

// Queue holds submissions until they are stepped. It is its own semaphore.
type Queue struct {
	device     *Device
	index, gpu int

	// submitted holds all that was ever submitted, of which ended have been stepped.
	submitted []Submission
	ended     int
	fastCalls int
	// asked and count are the signals that were asked for and reached.
	asked, count uint64
	// awaitable holds the signals that were made so.
	awaitable []uint64
	failures  map[uint64]error
	closed    bool
	// trap is set once the queue alone has stopped.
	trap error
}

// The front finds a queue's abilities by its methods, so each kind has a type.
type (
	fastQueue      struct{ *Queue }
	isolatingQueue struct{ *Queue }
)

// NewQueue implements [hal.Device].
func (d *Device) NewQueue(config hal.QueueConfig) (hal.Queue, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.free(config.GPU) < d.config.QueueBytes {
		return nil, hal.ErrOutOfMemory
	}
	q := &Queue{device: d, index: len(d.queues), gpu: config.GPU, failures: make(map[uint64]error)}
	d.queues = append(d.queues, q)
	switch {
	case d.config.Isolating:
		return isolatingQueue{q}, nil
	case d.config.NoFastPath:
		return q, nil
	}
	return fastQueue{q}, nil
}

// Queues returns the queues that the front has made, oldest first.
func (d *Device) Queues() []*Queue {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.queues)
}

// Submit implements [hal.Queue].
func (q *Queue) Submit(s *hal.Submission) error {
	d := q.device
	d.mu.Lock()
	defer d.mu.Unlock()
	own := q.copy(s)
	switch {
	case q.closed:
		d.t.Errorf("a submission to a closed queue")
	case q.fault() != nil:
		return q.fault()
	case !q.hasRoom(&own):
		return hal.ErrQueueFull
	}
	q.submitted = append(q.submitted, own)
	if s.Signal {
		q.asked++
	}
	d.notify()
	return nil
}

func (q *Queue) hasRoom(s *Submission) bool {
	depth := q.device.config.Depth
	if depth == 0 || len(q.submitted)-q.ended < depth {
		return true
	}
	return len(s.Commands) == 0 && len(s.Waits) == 0 && !q.submitted[len(q.submitted)-1].Signal
}

func (q *Queue) copy(s *hal.Submission) Submission {
	d, own := q.device, Submission{Signal: s.Signal, Timed: s.Timed, DMA: s.DMA, Private: s.Private, TableEntries: len(s.Table)}
	for _, wait := range s.Waits {
		other := wait.Semaphore.(*Queue)
		repeated := slices.ContainsFunc(own.Waits, func(w Wait) bool { return w.Queue == other.index })
		awaitable := d.config.Capabilities.Has(hal.CapDeviceWaits) || slices.Contains(other.awaitable, wait.Value)
		if !awaitable || other == q || repeated || wait.Value > other.asked {
			d.t.Errorf("queue %d may not wait for signal %d of queue %d", q.index, wait.Value, other.index)
		}
		own.Waits = append(own.Waits, Wait{Queue: other.index, Value: wait.Value})
	}
	if s.DMA && (!d.config.Capabilities.Has(hal.CapOrderedDMA) || s.Command == nil || s.Command.Op != hal.OpCopy) {
		d.t.Errorf("queue %d may not have a DMA engine do %+v", q.index, s.Command)
	}
	if s.Command != nil {
		own.Commands = []hal.Command{resolve(s.Command, nil)}
	}
	if s.CommandBuffer != nil {
		own.list = s.CommandBuffer.(*commandBuffer)
		for i := range own.list.commands {
			own.Commands = append(own.Commands, resolve(&own.list.commands[i], s.Table))
		}
	}
	return own
}

// MakeAwaitable implements [hal.AwaitableQueue].
func (q *Queue) MakeAwaitable(value uint64) bool {
	d := q.device
	d.mu.Lock()
	defer d.mu.Unlock()
	if q.closed || value == 0 || value > q.asked {
		d.t.Errorf("signal %d of queue %d cannot be made awaitable", value, q.index)
		return false
	}
	if d.config.Awaitable && value == q.asked && q.submitted[len(q.submitted)-1].Signal {
		q.awaitable = append(q.awaitable, value)
	}
	return slices.Contains(q.awaitable, value)
}

// SubmitDispatch implements the scheduler's fast path.
func (q fastQueue) SubmitDispatch(c *hal.Command, signal, private bool) error {
	if c.Op != hal.OpDispatch || c.Launch.Indirect.Length != 0 {
		q.device.t.Errorf("the fast path was given %+v", c)
	}
	q.device.mu.Lock()
	q.fastCalls++
	bound := *c
	bound.Bindings = q.device.bindingsOf(c.Data)
	q.device.mu.Unlock()
	return q.Submit(&hal.Submission{Command: &bound, Signal: signal, Private: private, Unread: ^uint64(0)})
}

// Result implements [hal.IsolatingQueue].
func (q isolatingQueue) Result(value uint64) error {
	q.device.mu.Lock()
	defer q.device.mu.Unlock()
	return q.failures[value]
}

// Times implements [hal.TimedQueue], for submissions of one command.
func (q *Queue) Times(uint64) ([]hal.Interval, error) { return make([]hal.Interval, 1), nil }

// Semaphore implements [hal.Queue].
func (q *Queue) Semaphore() hal.Semaphore { return q }

// Value implements [hal.Semaphore].
func (q *Queue) Value() (uint64, error) {
	q.device.mu.Lock()
	defer q.device.mu.Unlock()
	return q.count, q.fault()
}

// Wait implements [hal.Semaphore].
func (q *Queue) Wait(ctx context.Context, value uint64) error {
	var fault error
	err := q.device.await(ctx, func() bool {
		fault = q.fault()
		return q.count >= value || fault != nil
	})
	return cmp.Or(err, fault)
}

// Close implements [hal.Queue].
func (q *Queue) Close() error {
	d := q.device
	d.mu.Lock()
	// Unfinished work may be running until now, so its memory must still be there.
	for _, s := range q.submitted[q.ended:] {
		q.run(&s)
	}
	d.mu.Unlock()
	return d.close(&q.closed, "a queue")
}

// Trap stops the queue with a confined fault.
func (q *Queue) Trap() {
	q.device.mu.Lock()
	defer q.device.mu.Unlock()
	q.trap = &hal.FaultError{Kind: hal.FaultTrap, Confined: true}
	q.device.notify()
}

// fault returns what has stopped the queue, if anything. mu is held.
func (q *Queue) fault() error { return cmp.Or(q.device.fault, q.trap) }

// Closed reports whether the front has closed the queue.
func (q *Queue) Closed() bool {
	q.device.mu.Lock()
	defer q.device.mu.Unlock()
	return q.closed
}

// Submitted returns all that the queue was ever given.
func (q *Queue) Submitted() []Submission {
	q.device.mu.Lock()
	defer q.device.mu.Unlock()
	return slices.Clone(q.submitted)
}

// FastCalls counts the calls of SubmitDispatch.
func (q *Queue) FastCalls() int {
	q.device.mu.Lock()
	defer q.device.mu.Unlock()
	return q.fastCalls
}
