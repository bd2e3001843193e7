package device

import (
	"context"
	"fmt"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/core"
	"github.com/gohal/gohal/internal/front/encode"
	"github.com/gohal/gohal/internal/front/sched"
	"github.com/gohal/gohal/internal/front/seal"
)

// Execute runs a list, with a buffer for each of its slots. A buffer may be
// longer than its slot, and nil if no command uses the slot. A list with scalar
// slots needs [Queue.ExecuteArgs].
func (q *Queue) Execute(ctx context.Context, order Order, list *command.List, bindings ...*buffer.Buffer) error {
	return q.execute(ctx, order, list, arguments{buffers: bindings})
}

// ExecuteArgs runs a list, with an argument for each of its slots in the order in
// which they were made. A slot from [command.Scalar] takes a [command.Value] of its
// type. One from [command.Recorder.Slot] takes a [command.Buffer], a
// [command.BufferRange] or a [command.Tensor], or [command.Null] if no command uses it.
func (q *Queue) ExecuteArgs(ctx context.Context, order Order, list *command.List, args ...command.Arg) error {
	return q.execute(ctx, order, list, arguments{args: args, areArgs: true})
}

func (q *Queue) execute(ctx context.Context, order Order, list *command.List, a arguments) error {
	return q.base().execute(ctx, list, func(e execution) error {
		op, err := q.begin()
		if err != nil {
			return err
		}
		return q.end(ctx, order, op, e.bind(op, &a))
	})
}

// Execute is [Queue.Execute], in order. It allocates nothing.
func (s *Stream) Execute(ctx context.Context, list *command.List, bindings ...*buffer.Buffer) error {
	return s.execute(ctx, list, arguments{buffers: bindings})
}

// ExecuteArgs is [Queue.ExecuteArgs], in order. It allocates nothing.
func (s *Stream) ExecuteArgs(ctx context.Context, list *command.List, args ...command.Arg) error {
	return s.execute(ctx, list, arguments{args: args, areArgs: true})
}

func (s *Stream) execute(ctx context.Context, list *command.List, a arguments) error {
	return s.base().execute(ctx, list, func(e execution) error {
		op, err := s.begin(ctx)
		if err != nil {
			return err
		}
		return s.end(e.bind(op, &a))
	})
}

// arguments is what Execute or ExecuteArgs was given for a list's slots.
type arguments struct {
	buffers []*buffer.Buffer
	args    []command.Arg
	areArgs bool
}

// execution is a list with the scratch memory, if any, for one run of it.
type execution struct {
	recording *encode.Recording
	scratch   *core.Memory
}

func (e execution) bind(op *sched.Op, a *arguments) error {
	op.Recording = e.recording
	if a.areArgs {
		return failed("execute", op.BindArgs(e.recording, e.scratch, seal.OpenAll(a.args)))
	}
	return failed("execute", op.BindBuffers(e.recording, e.scratch, len(a.buffers), func(slot int) *core.Buffer {
		return seal.Open(a.buffers[slot])
	}))
}

// execute prepares an execution for submit. It holds no lock, since it may wait for memory.
func (s *submitter) execute(ctx context.Context, list *command.List, submit func(execution) error) error {
	if err := s.check(); err != nil {
		return err
	}
	e := execution{recording: seal.Open(list)}
	if e.recording == nil {
		return fmt.Errorf("execute: %w: the list is nil", hal.ErrInvalidArgument)
	}
	if e.recording.OneShot {
		if again := e.recording.Submitted.Swap(true); again {
			return fmt.Errorf("execute: %w: the one-shot list has been executed, and is %w", hal.ErrState, hal.ErrClosed)
		}
	}
	err := s.device.core.Owns(&e.recording.Resource)
	if err == nil && e.recording.Scratch != nil {
		e.scratch, err = s.newScratch(ctx, e.recording.Scratch.Whole.Length)
	}
	if err = failed("execute", err); err == nil {
		err = submit(e)
	}
	if e.scratch != nil {
		s.device.core.DeferError(e.scratch.Close())
	}
	switch {
	case !e.recording.OneShot:
	case err != nil:
		e.recording.Submitted.Store(false)
	default:
		s.device.core.DeferError(list.Close())
	}
	return err
}
