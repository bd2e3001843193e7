package cts

import (
	"context"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/semaphore"
)

// buffers is what a script works on, or a list is bound to.
type buffers = []*buffer.Buffer

// script issues commands on b, which are buffers or the slots that stand for them.
type script func(e command.Encoder, b buffers)

// form is one way to get commands to a device. Its run returns when they have ended.
type form struct {
	name string
	run  func(c *env, b buffers, s script)
}

var forms = []form{
	{"queue", func(c *env, b buffers, s script) {
		e := &queueEncoder{queue: c.queue}
		s(e, b)
		c.wait(e.issued...)
	}},
	{"stream", func(c *env, b buffers, s script) {
		stream := c.newStream()
		s(stream, b)
		ok(stream.Sync(c.ctx))
	}},
	{"list", func(c *env, b buffers, s script) {
		c.wait(c.execute(c.queue, c.record(command.Options{OneShot: true}, func(r *command.Recorder) { s(r, b) }), nil))
	}},
	{"slots", func(c *env, b buffers, s script) {
		list, bindings := boundBySlots(c, b, s)
		c.wait(c.execute(c.queue, list, bindings))
	}},
}

// inEveryForm returns each of the cases once for each form.
func inEveryForm(cases []testCase) (all []testCase) {
	for _, tc := range cases {
		for _, f := range forms {
			variant := tc
			variant.name += "/" + f.name
			variant.run = func(c *env) {
				c.form = f
				tc.run(c)
			}
			all = append(all, variant)
		}
	}
	return all
}

// issue runs a script in the case's form.
func (c *env) issue(b buffers, s script) { c.form.run(c, b, s) }

func (c *env) recorder(options command.Options) *command.Recorder {
	return own(c, must(c.dev.NewRecorder(options)))
}

func (c *env) record(options command.Options, commands func(*command.Recorder)) *command.List {
	r := c.recorder(options)
	commands(r)
	return own(c, must(r.Finish()))
}

// recordSlots records a script on slots of the given sizes.
func (c *env) recordSlots(s script, sizes ...int64) *command.List {
	return c.record(command.Options{}, func(r *command.Recorder) {
		var slots buffers
		for _, size := range sizes {
			slots = append(slots, must(r.Slot(size)))
		}
		s(r, slots)
	})
}

// recording records a script, and returns the list with the bindings to execute it with.
type recording func(c *env, b buffers, s script) (*command.List, buffers)

func boundDirectly(c *env, b buffers, s script) (*command.List, buffers) {
	return c.record(command.Options{}, func(r *command.Recorder) { s(r, b) }), nil
}

func boundBySlots(c *env, b buffers, s script) (*command.List, buffers) {
	var sizes []int64
	for _, bound := range b {
		sizes = append(sizes, bound.Len())
	}
	return c.recordSlots(s, sizes...), b
}

// queueEncoder makes each command a queue operation, ordered as in a list: after
// all those before the latest barrier.
type queueEncoder struct {
	command.Encoder // Queues have no debug groups.
	queue           *device.Queue
	before, issued  semaphore.Fence
}

func (e *queueEncoder) submit(operation func(device.Order) error) error {
	done := point()
	err := operation(order(done, e.before...))
	if err == nil {
		e.issued = append(e.issued, done)
	}
	return err
}

func (e *queueEncoder) Barrier(context.Context) error {
	e.before = e.issued
	return nil
}

func (e *queueEncoder) Fill(ctx context.Context, target *buffer.Buffer, pattern command.Pattern) error {
	return e.submit(func(o device.Order) error { return e.queue.Fill(ctx, o, target, pattern) })
}

func (e *queueEncoder) Update(ctx context.Context, target *buffer.Buffer, data []byte) error {
	return e.submit(func(o device.Order) error { return e.queue.Update(ctx, o, target, data) })
}

func (e *queueEncoder) Copy(ctx context.Context, target, source *buffer.Buffer) error {
	return e.submit(func(o device.Order) error { return e.queue.Copy(ctx, o, target, source) })
}

func (e *queueEncoder) CopyRect(ctx context.Context, target, source *buffer.Buffer, rect command.Rect) error {
	return e.submit(func(o device.Order) error { return e.queue.CopyRect(ctx, o, target, source, rect) })
}

func (e *queueEncoder) Dispatch(ctx context.Context, function *executable.Function, grid command.Grid, args ...command.Arg) error {
	return e.submit(func(o device.Order) error { return e.queue.Dispatch(ctx, o, function, grid, args...) })
}
