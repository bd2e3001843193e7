package weights

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
)

func checkTarget(ctx context.Context, s *device.Stream) error {
	switch {
	case s.Device() == nil:
		return fmt.Errorf("%w: the stream is nil", hal.ErrInvalidArgument)
	case ctx == nil:
		return fmt.Errorf("%w: the context is nil", hal.ErrInvalidArgument)
	}
	return nil
}

// Load returns a new tensor on the stream's GPU, which the stream fills in its turn.
// It does not wait: as with [device.Stream.ReadFile], ctx governs only the call, and a
// file that can no longer be read fails the stream. The caller closes the tensor.
func (f *File) Load(ctx context.Context, s *device.Stream, name string) (*buffer.Tensor, error) {
	if err := f.retain(); err != nil {
		return nil, fmt.Errorf("load: %w", err)
	}
	defer f.release()
	e, err := f.find(name)
	if err != nil {
		return nil, fmt.Errorf("load: %w", err)
	}
	t, err := e.allocate(ctx, s)
	if err == nil {
		err = f.submit(ctx, s, t.Buffer(), e)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("load %.200q: %w", name, err), t.Close())
	}
	return t, nil
}

// submit has s fill target, and keeps the files open until it has.
func (f *File) submit(ctx context.Context, s *device.Stream, target *buffer.Buffer, e *entry) error {
	if pattern, ok := e.pattern(); ok {
		return s.Fill(ctx, target, pattern)
	}
	if err := s.ReadFile(ctx, target, e.source, e.offset); err != nil {
		return err
	}
	// The read has been submitted, so it needs the files whatever becomes of ctx.
	end, err := s.Mark(context.WithoutCancel(ctx))
	if err == nil {
		f.retainUntil(end)
	}
	return err
}

func (e *entry) allocate(ctx context.Context, s *device.Stream) (*buffer.Tensor, error) {
	if err := checkTarget(ctx, s); err != nil {
		return nil, err
	}
	b, err := s.Device().Allocate(ctx, e.Size, buffer.Params{GPU: s.GPU(), Name: e.Name})
	if err != nil {
		return nil, err
	}
	t, err := buffer.NewTensor(b, e.Type, e.Shape...)
	if err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return t, nil
}

// pattern returns the fill that makes a splat, if it repeats within the 4 bytes
// that a fill can have. Other splats are read as data is.
func (e *entry) pattern() (pattern command.Pattern, ok bool) {
	p := e.Splat
	for len(p) > 4 && bytes.Equal(p[:len(p)/2], p[len(p)/2:]) {
		p = p[:len(p)/2]
	}
	switch len(p) {
	case 1:
		return command.Repeat(p[0]), true
	case 2:
		return command.Repeat(binary.LittleEndian.Uint16(p)), true
	case 4:
		return command.Repeat(binary.LittleEndian.Uint32(p)), true
	}
	return pattern, false
}
