package device

import (
	"context"
	"errors"
	"fmt"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/hostmem"
	"github.com/gohal/gohal/internal/base/raw"
	"github.com/gohal/gohal/internal/front/core"
	"github.com/gohal/gohal/internal/front/encode"
	"github.com/gohal/gohal/internal/front/sched"
	"github.com/gohal/gohal/internal/front/seal"
	"github.com/gohal/gohal/internal/front/transfer"
)

// Upload returns a new buffer on the first GPU that holds values. All work
// submitted afterwards sees them. For a buffer with other [buffer.Params], use
// [Device.Allocate] and [Write].
func Upload[T buffer.Element](ctx context.Context, d *Device, values []T) (*buffer.Buffer, error) {
	if d.isNil() {
		return nil, failed("upload", errNilDevice)
	}
	data := raw.Bytes(values)
	b, err := d.Allocate(ctx, int64(len(data)), buffer.Params{})
	if err != nil {
		return nil, err
	}
	if err := d.move(ctx, nil, b, data, encode.Write); err != nil {
		return nil, errors.Join(failed("upload", err), b.Close())
	}
	return b, nil
}

// Download returns the contents of source. It waits for no work: the caller has
// seen a signal after whatever wrote them. If ctx ends first, a copy may still be
// reading source; [Read] orders a stream's later work after it.
func Download[T buffer.Element](ctx context.Context, d *Device, source *buffer.Buffer) ([]T, error) {
	if d.isNil() {
		return nil, failed("download", errNilDevice)
	}
	values, err := sliceFor[T](d, source)
	if err == nil {
		err = d.move(ctx, nil, source, raw.Bytes(values), 0)
	}
	if err != nil {
		return nil, failed("download", err)
	}
	return values, nil
}

// sliceFor returns a slice with room for all of source.
func sliceFor[T buffer.Element](d *Device, source *buffer.Buffer) ([]T, error) {
	// Check before making a slice that may be as long as a whole reservation.
	builder := encode.Builder{Device: &d.core}
	if _, err := builder.Span(seal.Open(source), encode.Exact); err != nil {
		return nil, err
	}
	size := int64(raw.Size[T]())
	if source.Len()%size != 0 {
		return nil, fmt.Errorf("%w: %d bytes are no whole number of %T", hal.ErrInvalidArgument, source.Len(), *new(T))
	}
	return hostmem.Make[T](source.Len() / size)
}

// Write copies values to the start of target, after the stream's earlier work and
// before its later work. The caller may reuse values on return. Up to 64 KiB it
// does not wait; with more it blocks until they have arrived.
// [Stream.Update] never waits, but keeps a copy of all the data instead.
// If ctx ends first, pieces that are under way still arrive before the later work.
func Write[T buffer.Element](ctx context.Context, s *Stream, target *buffer.Buffer, values []T) error {
	data := raw.Bytes(values)
	if len(data) <= hal.MaxUpdateBytes {
		return s.Update(ctx, target, data)
	}
	return failed("write", s.move(ctx, target, data, encode.Write))
}

// Read waits for the stream's work, and fills values from the start of source.
// Once it has returned, even with an error, nothing writes to values.
func Read[T buffer.Element](ctx context.Context, s *Stream, source *buffer.Buffer, values []T) error {
	return failed("read", s.move(ctx, source, raw.Bytes(values), 0))
}

func (s *Stream) move(ctx context.Context, b *buffer.Buffer, data []byte, mode encode.Mode) error {
	if err := s.base().check(); err != nil {
		return err
	}
	d := s.submitter.device
	span, err := d.prefix(b, len(data), mode)
	if err != nil {
		return err
	}
	if moved, err := s.moveInline(ctx, span, data, mode); moved {
		return err
	}
	if err := s.Sync(ctx); err != nil {
		return err
	}
	err = d.move(ctx, &s.submitter.client, b, data, mode)
	if abandoned, ok := errors.AsType[*transfer.AbandonedError](err); ok {
		s.waitWithoutBlocking(abandoned.End)
	}
	return err
}

// moveInline puts a small transfer's copy where Sync would put its signal, which saves a
// round trip. If it reports false it has done nothing, and Sync tells of any failure.
func (s *Stream) moveInline(ctx context.Context, span core.Span, data []byte, mode encode.Mode) (moved bool, err error) {
	mover := s.submitter.device.mover
	if !mover.SuitsInline(span, s.submitter.gpu()) || !s.expectCopy() {
		return false, nil
	}
	inline := mover.NewInline(ctx, span, data, mode&encode.Write != 0)
	if inline == nil {
		return false, nil
	}
	defer inline.Close()
	if submitted := s.submitInline(ctx, inline); !submitted {
		return false, nil
	}
	return true, inline.Wait(ctx)
}

// expectCopy reports whether the stream's last work has yet to be given a signal. It also
// keeps the last dispatch of a loop's next turn from signalling, since the copy will.
func (s *Stream) expectCopy() (needsSignal bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.dispatches > 0 {
		s.dispatches, s.expectedDispatches = 0, 0
	}
	return s.hasUnsignalled
}

func (s *Stream) submitInline(ctx context.Context, inline *transfer.Inline) (submitted bool) {
	op, err := s.begin(ctx)
	if err != nil {
		return false
	}
	// With no need for a signal, the copy could end up behind another stream's work for nothing.
	if !s.hasUnsignalled {
		s.mu.Unlock()
		return false
	}
	inline.Build(op)
	return s.end(nil) == nil
}

func (d *Device) prefix(b *buffer.Buffer, length int, mode encode.Mode) (core.Span, error) {
	builder := encode.Builder{Device: &d.core}
	return builder.Prefix(seal.Open(b), length, mode)
}

// move copies data to the start of b if mode says to write, and from there
// otherwise. The client may be nil.
func (d *Device) move(ctx context.Context, client *sched.Client, b *buffer.Buffer, data []byte, mode encode.Mode) error {
	span, err := d.prefix(b, len(data), mode)
	if err != nil {
		return err
	}
	if err := errors.Join(d.usable(ctx), span.Memory.UseOnHost()); err != nil {
		return err
	}
	if err := span.Memory.Retain(); err != nil {
		return err
	}
	defer span.Memory.Release()
	if mode&encode.Write != 0 {
		return d.mover.Upload(ctx, client, span, transfer.Slice(data), 0)
	}
	return d.mover.Download(ctx, client, transfer.Slice(data), 0, span)
}
