package device

import (
	"context"
	"io"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/internal/front/core"
	"github.com/gohal/gohal/internal/front/seal"
)

// Barrier implements [command.Encoder]. A stream is in order without it.
func (s *Stream) Barrier(ctx context.Context) error {
	_, err := s.begin(ctx)
	if err == nil {
		s.mu.Unlock()
	}
	return err
}

// PushGroup implements [command.Encoder].
func (s *Stream) PushGroup(name string) error {
	if s.Device() == nil {
		return errNotMade
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.groups.Push(name)
}

// PopGroup implements [command.Encoder].
func (s *Stream) PopGroup() error {
	if s.Device() == nil {
		return errNotMade
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.groups.Pop()
}

// Fill is [Queue.Fill], in order.
func (s *Stream) Fill(ctx context.Context, target *buffer.Buffer, pattern command.Pattern) error {
	op, err := s.begin(ctx)
	if err != nil {
		return err
	}
	return s.end(op.Fill(seal.Open(target), *seal.Open(&pattern)))
}

// Update is [Queue.Update], in order.
func (s *Stream) Update(ctx context.Context, target *buffer.Buffer, data []byte) error {
	op, err := s.begin(ctx)
	if err != nil {
		return err
	}
	return s.end(s.submitter.update(op, target, data))
}

// Copy is [Queue.Copy], in order.
func (s *Stream) Copy(ctx context.Context, target, source *buffer.Buffer) error {
	op, err := s.begin(ctx)
	if err != nil {
		return err
	}
	return s.end(s.submitter.copy(op, target, source))
}

// CopyRect is [Queue.CopyRect], in order.
func (s *Stream) CopyRect(ctx context.Context, target, source *buffer.Buffer, rect command.Rect) error {
	op, err := s.begin(ctx)
	if err != nil {
		return err
	}
	return s.end(op.CopyRect(seal.Open(target), seal.Open(source), rect))
}

// Dispatch is [Queue.Dispatch], in order. It allocates nothing, but for the scratch
// memory that a Triton kernel may need.
func (s *Stream) Dispatch(ctx context.Context, function *executable.Function, grid command.Grid, args ...command.Arg) error {
	if s == nil || s.submitter.device == nil || ctx.Err() != nil {
		return s.dispatch(ctx, function, grid, args)
	}
	// Most dispatches need neither a wait nor a signal, and so no more of an operation than its command.
	// Cancel clears allIssued for good.
	s.mu.Lock()
	if !s.submitter.resource.Closed() && s.allIssued && s.dispatches+1 != s.expectedDispatches {
		if issued := s.submitter.client.TryDispatch(&s.op.Builder, seal.Open(function), seal.Open(&grid), seal.OpenAll(args)); issued {
			s.dispatches++
			s.hasUnsignalled = true
			s.mu.Unlock()
			return nil
		}
	}
	s.mu.Unlock()
	return s.dispatch(ctx, function, grid, args)
}

// dispatch is Dispatch for all cases. It reports the errors.
func (s *Stream) dispatch(ctx context.Context, function *executable.Function, grid command.Grid, args []command.Arg) error {
	op, err := s.begin(ctx)
	if err != nil {
		return err
	}
	err = op.Dispatch(seal.Open(function), seal.Open(&grid), seal.OpenAll(args))
	if !op.NeedsScratch() {
		s.dispatches++
		return s.end(err)
	}
	// Waiting for memory must hold up no other call, so the operation is built anew after that.
	name, size := op.Name(), op.ScratchBytes()
	s.mu.Unlock()
	return s.submitter.withScratch(ctx, name, size, func(scratch core.Span) error {
		op, err := s.begin(ctx)
		if err != nil {
			return err
		}
		s.dispatches++
		if err = op.Dispatch(seal.Open(function), seal.Open(&grid), seal.OpenAll(args)); err == nil {
			op.BindScratch(scratch)
		}
		return s.end(err)
	})
}

// ReadFile is [Queue.ReadFile], in order.
func (s *Stream) ReadFile(ctx context.Context, target *buffer.Buffer, file io.ReaderAt, offset int64) error {
	op, err := s.begin(ctx)
	if err != nil {
		return err
	}
	return s.end(s.submitter.readFile(op, target, file, offset))
}

// WriteFile is [Queue.WriteFile], in order.
func (s *Stream) WriteFile(ctx context.Context, file io.WriterAt, offset int64, source *buffer.Buffer) error {
	op, err := s.begin(ctx)
	if err != nil {
		return err
	}
	return s.end(s.submitter.writeFile(op, file, offset, source))
}

// Call is [Queue.Call], in order. The function must not wait for this stream.
func (s *Stream) Call(ctx context.Context, f func(context.Context) error) error {
	op, err := s.begin(ctx)
	if err != nil {
		return err
	}
	return s.end(call(op, f))
}

// Alloca is [Queue.Alloca], in order.
func (s *Stream) Alloca(ctx context.Context, size int64, params buffer.Params) (*buffer.Buffer, error) {
	op, err := s.begin(ctx)
	if err != nil {
		return nil, err
	}
	return s.submitter.alloca(op, size, params, func(err error) error { return s.end(err) })
}

// Dealloca is [Queue.Dealloca], in order.
func (s *Stream) Dealloca(ctx context.Context, b *buffer.Buffer) error {
	op, err := s.begin(ctx)
	if err != nil {
		return err
	}
	return s.end(s.submitter.dealloca(op, b))
}
