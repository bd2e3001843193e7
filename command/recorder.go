package command

import (
	"context"
	"fmt"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/core"
	"github.com/gohal/gohal/internal/front/encode"
	"github.com/gohal/gohal/internal/front/seal"
)

// Options says how a list is recorded. The zero value gives a reusable list
// whose commands may overlap.
type Options struct {
	// InOrder puts a barrier between all commands, as on a stream.
	InOrder bool
	// OneShot allows one execution only. The list closes itself after it.
	OneShot bool
}

// Recorder is an [Encoder] that makes a [List]. A device creates it, and one
// goroutine at a time uses it. Recording never blocks.
//
// Commands with no barrier between them may overlap. If a transfer then
// conflicts with another command, the next Barrier or Finish fails with
// [hal.ErrHazard], and so does an execution whose bindings make them conflict.
// Two kernels may share a buffer: only the virtual GPU's checking mode can tell
// whether they really conflict. A CopyRect with gaps between its rows counts as
// a kernel.
type Recorder seal.Of[encode.Recorder]

var _ Encoder = (*Recorder)(nil)

// Slot returns a placeholder for size bytes of the buffer that each execution
// binds. Slots are bound in the order in which they are made. The placeholder
// and its subspans work in this recorder's commands only, and need no closing.
func (r *Recorder) Slot(size int64) (*buffer.Buffer, error) {
	var slot *core.Memory
	err := r.change(func(s *encode.Recorder) error {
		if size <= 0 {
			return fmt.Errorf("%w: a slot of %d bytes", hal.ErrInvalidArgument, size)
		}
		slot = &core.Memory{Placement: core.Slot, Name: fmt.Sprintf("slot %d", len(s.Slots))}
		slot.Describe(s.Device, hal.Allocation{Size: size})
		s.Slots[slot] = len(s.Slots)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return seal.As[buffer.Buffer](&slot.Whole), nil
}

// Fill implements [Encoder].
func (r *Recorder) Fill(_ context.Context, target *buffer.Buffer, pattern Pattern) error {
	return r.record(func(b *encode.Builder) error { return b.Fill(seal.Open(target), *seal.Open(&pattern)) })
}

// Update implements [Encoder]. The data is copied now, into the list.
func (r *Recorder) Update(_ context.Context, target *buffer.Buffer, data []byte) error {
	return r.change(func(s *encode.Recorder) error {
		span, err := s.Prefix(seal.Open(target), len(data), encode.Write)
		if err != nil {
			return fmt.Errorf("update: %w", err)
		}
		for done := 0; done < len(data) && err == nil; done += hal.MaxUpdateBytes {
			piece := data[done:min(done+hal.MaxUpdateBytes, len(data))]
			s.Reset()
			s.Update(span.Part(int64(done), int64(len(piece))), piece)
			err = appendCommand(s)
		}
		return err
	})
}

// Copy implements [Encoder].
func (r *Recorder) Copy(_ context.Context, target, source *buffer.Buffer) error {
	return r.record(func(b *encode.Builder) error { return b.Copy(seal.Open(target), seal.Open(source)) })
}

// CopyRect implements [Encoder].
func (r *Recorder) CopyRect(_ context.Context, target, source *buffer.Buffer, rect Rect) error {
	return r.record(func(b *encode.Builder) error { return b.CopyRect(seal.Open(target), seal.Open(source), rect) })
}

// Dispatch implements [Encoder].
func (r *Recorder) Dispatch(_ context.Context, function *executable.Function, grid Grid, args ...Arg) error {
	return r.record(func(b *encode.Builder) error {
		return b.Dispatch(seal.Open(function), seal.Open(&grid), seal.OpenAll(args))
	})
}

// Barrier implements [Encoder].
func (r *Recorder) Barrier(context.Context) error { return r.change(endRun) }

// Event is a place in a recording.
type Event struct {
	recorder *Recorder
	commands int32
}

// Event marks the present place, for later commands to wait for. Between lists,
// use semaphores.
func (r *Recorder) Event() Event { return Event{recorder: r, commands: seal.Open(r).Count} }

// WaitEvent makes later commands start after those before the event have ended.
// It costs nothing if a barrier since has seen to that, and is a barrier otherwise.
func (r *Recorder) WaitEvent(e Event) error {
	return r.change(func(s *encode.Recorder) error {
		if e.recorder != r {
			return fmt.Errorf("%w: the event is not this recorder's; order lists with semaphores", hal.ErrInvalidArgument)
		}
		if e.commands <= s.Ordered {
			return nil
		}
		return endRun(s)
	})
}

// PushGroup implements [Encoder].
func (r *Recorder) PushGroup(name string) error {
	return r.change(func(s *encode.Recorder) error { return s.Groups.Push(name) })
}

// PopGroup implements [Encoder].
func (r *Recorder) PopGroup() error {
	return r.change(func(s *encode.Recorder) error { return s.Groups.Pop() })
}

// Finish ends the recording and returns the list, which the caller closes. If it
// fails, the caller still closes the recorder.
func (r *Recorder) Finish() (*List, error) {
	var list *List
	err := r.change(func(s *encode.Recorder) error {
		if open := s.Groups.Path(); open != "" {
			return fmt.Errorf("%w: the debug group %q is still open", hal.ErrState, open)
		}
		if err := endRun(s); err != nil {
			return err
		}
		if err := endSegment(s); err != nil {
			return err
		}
		s.Recording.Slots = len(s.Slots)
		list = seal.As[List](s.Recording)
		*s = encode.Recorder{}
		return nil
	})
	return list, err
}

// Close discards an unfinished recording. After Finish it does nothing, so it
// can be deferred.
func (r *Recorder) Close() error {
	if r == nil {
		return nil
	}
	s := seal.Open(r)
	list := seal.As[List](s.Recording)
	*s = encode.Recorder{}
	return list.Close()
}

// change calls f while nothing can destroy the recording.
func (r *Recorder) change(f func(*encode.Recorder) error) error {
	s := seal.Open(r)
	recording := s.Recording
	if recording == nil {
		return fmt.Errorf("%w: the recorder is finished or %w", hal.ErrState, hal.ErrClosed)
	}
	if s.Failure != nil {
		return s.Failure
	}
	if err := recording.Acquire(); err != nil {
		return err
	}
	defer recording.Release()
	return f(s)
}

func (r *Recorder) record(build func(*encode.Builder) error) error {
	return r.change(func(s *encode.Recorder) error {
		s.Reset()
		if err := build(&s.Builder); err != nil {
			return err
		}
		return appendCommand(s)
	})
}
