package cts

import (
	"context"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/semaphore"
)

// These submit one operation to a queue, and return the point that it signals.

func (c *env) dispatch(q *device.Queue, l launch, waits ...semaphore.Point) semaphore.Point {
	return after(func(o device.Order) error { return q.Dispatch(c.ctx, o, l.function, l.grid, l.args...) }, waits...)
}

func (c *env) barrier(q *device.Queue, waits ...semaphore.Point) semaphore.Point {
	return after(func(o device.Order) error { return q.Barrier(c.ctx, o) }, waits...)
}

func (c *env) fill(q *device.Queue, target *buffer.Buffer, word uint32, waits ...semaphore.Point) semaphore.Point {
	return after(func(o device.Order) error { return q.Fill(c.ctx, o, target, command.Repeat(word)) }, waits...)
}

func (c *env) update(q *device.Queue, target *buffer.Buffer, data []byte, waits ...semaphore.Point) semaphore.Point {
	return after(func(o device.Order) error { return q.Update(c.ctx, o, target, data) }, waits...)
}

func (c *env) copy(q *device.Queue, target, source *buffer.Buffer, waits ...semaphore.Point) semaphore.Point {
	return after(func(o device.Order) error { return q.Copy(c.ctx, o, target, source) }, waits...)
}

func (c *env) execute(q *device.Queue, list *command.List, bindings []*buffer.Buffer, waits ...semaphore.Point) semaphore.Point {
	return after(func(o device.Order) error { return q.Execute(c.ctx, o, list, bindings...) }, waits...)
}

func (c *env) dealloca(q *device.Queue, b *buffer.Buffer, waits ...semaphore.Point) semaphore.Point {
	return after(func(o device.Order) error { return q.Dealloca(c.ctx, o, b) }, waits...)
}

func (c *env) alloca(q *device.Queue, size int64, waits ...semaphore.Point) (*buffer.Buffer, semaphore.Point) {
	done := point()
	return own(c, must(q.Alloca(c.ctx, order(done, waits...), size, onDevice))), done
}

// operation submits one kind of operation behind waits, and returns its signal.
type operation struct {
	name   string
	submit func(waits ...semaphore.Point) semaphore.Point
}

func (o operation) String() string { return o.name }

// everyOperation returns one of each kind. Those that write anything make
// touched true.
func (c *env) everyOperation() (all []operation, touched func() bool) {
	q, target, source := c.queue, c.words(0), c.words(1)
	file := memoryFile(make([]byte, 4))
	list := c.record(command.Options{}, func(r *command.Recorder) { ok(r.Copy(c.ctx, target, source)) })
	ordered := func(name string, submit func(device.Order) error) operation {
		return operation{name, func(waits ...semaphore.Point) semaphore.Point { return after(submit, waits...) }}
	}
	rect := command.Rect{Width: 4, Rows: 1, TargetPitch: 4, SourcePitch: 4}
	nothing := c.tally(target, command.Groups(0).Size(1))
	all = []operation{
		ordered("fill", func(o device.Order) error { return q.Fill(c.ctx, o, target, command.Repeat(uint8(1))) }),
		ordered("update", func(o device.Order) error { return q.Update(c.ctx, o, target, []byte{1}) }),
		ordered("copy", func(o device.Order) error { return q.Copy(c.ctx, o, target, source) }),
		ordered("copy-rect", func(o device.Order) error { return q.CopyRect(c.ctx, o, target, source, rect) }),
		ordered("execute", func(o device.Order) error { return q.Execute(c.ctx, o, list) }),
		ordered("read file", func(o device.Order) error { return q.ReadFile(c.ctx, o, target, memoryFile{1, 1, 1, 1}, 0) }),
		ordered("write file", func(o device.Order) error { return q.WriteFile(c.ctx, o, file, 0, source) }),
		ordered("call", func(o device.Order) error {
			return q.Call(c.ctx, o, func(context.Context) error { file[0] = 1; return nil })
		}),
		ordered("barrier", func(o device.Order) error { return q.Barrier(c.ctx, o) }),
		ordered("dealloca", func(o device.Order) error { return q.Dealloca(c.ctx, o, c.words(0)) }),
		{"dispatch", func(waits ...semaphore.Point) semaphore.Point {
			return c.dispatch(q, c.tally(target, single), waits...)
		}},
		{"empty dispatch", func(waits ...semaphore.Point) semaphore.Point { return c.dispatch(q, nothing, waits...) }},
		{"alloca", func(waits ...semaphore.Point) semaphore.Point {
			_, done := c.alloca(q, 64, waits...)
			return done
		}},
	}
	return all, func() bool { return file[0] != 0 || c.read(target)[0] != 0 }
}
