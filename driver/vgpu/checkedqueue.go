package vgpu

import (
	"context"
	"encoding/binary"
	"iter"
	"slices"
	"sync"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/raw"
)

// checkedQueue tells the machine the bindings of the work that is in flight.
type checkedQueue struct {
	hal.Queue
	device *checkedDevice
	// signals counts those that were asked for.
	signals uint64
	bound   []binding
}

// binding lasts until its queue's semaphore reaches signal.
type binding struct {
	signal uint64
	unbind func()
}

// bindable is memory that the machine tracks.
type bindable interface {
	bind(r hal.Range, args string) (unbind func())
}

// checkedCommands remembers the commands of a command buffer.
type checkedCommands struct {
	hal.CommandBuffer
	commands []hal.Command
}

func (c *checkedCommands) Unwrap() hal.CommandBuffer { return c.CommandBuffer }

func (d *checkedDevice) NewCommandBuffer(gpu int, commands []hal.Command) (hal.CommandBuffer, error) {
	compiled, err := withQuarantine(d, func() (hal.CommandBuffer, error) { return d.Device.NewCommandBuffer(gpu, commands) })
	if err != nil {
		return nil, err
	}
	return &checkedCommands{CommandBuffer: compiled, commands: commands}, nil
}

func (d *checkedDevice) NewQueue(config hal.QueueConfig) (hal.Queue, error) {
	q, err := withQuarantine(d, func() (hal.Queue, error) { return d.Device.NewQueue(config) })
	if err != nil {
		return nil, err
	}
	checked := &checkedQueue{Queue: q, device: d}
	d.bindMu.Lock()
	defer d.bindMu.Unlock()
	d.queues = append(d.queues, checked)
	return checked, nil
}

func (q *checkedQueue) Unwrap() hal.Queue { return q.Queue }

func (q *checkedQueue) Submit(s *hal.Submission) error {
	q.device.bindMu.Lock()
	defer q.device.bindMu.Unlock()
	// A finished dispatch on any queue could lend its bindings to one with the same arguments.
	for _, other := range q.device.queues {
		reached, _ := other.Semaphore().Value() // Submit reports the same error.
		other.unbindUpTo(reached)
	}
	if err := q.device.checkTypes(s); err != nil {
		return err
	}
	before := len(q.bound)
	for _, c := range commandsOf(s) {
		q.bind(c, s)
	}
	if err := q.device.retry(func() error { return q.Queue.Submit(s) }); err != nil {
		for _, b := range q.bound[before:] {
			b.unbind()
		}
		q.bound = q.bound[:before]
		return err
	}
	if s.Signal {
		q.signals++
	}
	return nil
}

// commandsOf yields the commands of a submission, with their indices.
func commandsOf(s *hal.Submission) iter.Seq2[int, *hal.Command] {
	return func(yield func(int, *hal.Command) bool) {
		if s.Command != nil {
			yield(0, s.Command)
		} else if list, ok := s.CommandBuffer.(*checkedCommands); ok {
			for i := 0; i < len(list.commands) && yield(i, &list.commands[i]); i++ {
			}
		}
	}
}

func (q *checkedQueue) bind(c *hal.Command, s *hal.Submission) {
	if c.Op != hal.OpDispatch {
		return
	}
	args := argumentsOf(c, s)
	for _, b := range c.Bindings {
		r := b.Range.In(s.Table)
		if buffer, ok := r.Buffer.(bindable); ok {
			q.bound = append(q.bound, binding{signal: q.signals + 1, unbind: buffer.bind(r, args)})
		}
	}
}

// argumentsOf returns the bytes by which the machine knows a dispatch.
func argumentsOf(c *hal.Command, s *hal.Submission) string {
	args, params := slices.Clone(c.Data), c.Function.Info().Params
	for _, b := range c.Bindings {
		binary.LittleEndian.PutUint64(args[params[b.Param].Offset:], b.Range.In(s.Table).Address)
	}
	for _, scalar := range c.Scalars {
		param := &params[scalar.Param]
		raw.PutLow(args[param.Offset:][:param.Size], s.Scalars[scalar.Slot])
	}
	return string(args)
}

func (q *checkedQueue) unbindUpTo(signal uint64) {
	for len(q.bound) > 0 && q.bound[0].signal <= signal {
		q.bound[0].unbind()
		q.bound = q.bound[1:]
	}
}

func (q *checkedQueue) Close() error {
	d := q.device
	d.bindMu.Lock()
	defer d.bindMu.Unlock()
	d.queues = slices.DeleteFunc(d.queues, func(other *checkedQueue) bool { return other == q })
	defer q.unbindUpTo(q.signals + 1)
	return q.Queue.Close()
}

func (d *checkedDevice) Load(ctx context.Context, source hal.Source) (hal.Executable, error) {
	loaded, err := withQuarantine(d, func() (hal.Executable, error) { return d.device.Load(ctx, source) })
	if err != nil {
		return nil, err
	}
	return &checkedExecutable{Executable: loaded, device: d}, nil
}

// checkedExecutable tracks the globals that the application asks for.
type checkedExecutable struct {
	hal.Executable
	device *checkedDevice

	mu      sync.Mutex
	globals []*checkedBuffer
}

func (e *checkedExecutable) Unwrap() hal.Executable { return e.Executable }

func (e *checkedExecutable) Global(name string, gpu int) (hal.Buffer, error) {
	b, err := withQuarantine(e.device, func() (hal.Buffer, error) { return e.Executable.Global(name, gpu) })
	if err != nil {
		return nil, err
	}
	global := e.device.wrap(b, b.Size())
	e.mu.Lock()
	defer e.mu.Unlock()
	e.globals = append(e.globals, global)
	return global, nil
}

func (e *checkedExecutable) Close() error {
	for _, global := range e.globals {
		global.bounds.Free()
	}
	return e.Executable.Close()
}
