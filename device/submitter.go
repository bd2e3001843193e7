package device

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"math"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/hostmem"
	"github.com/gohal/gohal/internal/front/alloc"
	"github.com/gohal/gohal/internal/front/core"
	"github.com/gohal/gohal/internal/front/debuglog"
	"github.com/gohal/gohal/internal/front/encode"
	"github.com/gohal/gohal/internal/front/sched"
	"github.com/gohal/gohal/internal/front/seal"
	"github.com/gohal/gohal/internal/front/transfer"
)

// submitter is what queues and streams have in common: a share of a hardware queue,
// and the building of operations for it. They differ in how operations are ordered.
type submitter struct {
	resource core.Resource
	// description is for errors and leaks.
	description string
	device      *Device
	client      sched.Client
	budget      *alloc.Budget
}

func (s *submitter) open(d *Device, kind string, options []QueueOption) error {
	if d.isNil() {
		return failed("new "+kind, errNilDevice)
	}
	config, err := d.queueConfig(options)
	if err == nil {
		err = d.Err()
	}
	if err != nil {
		return failed("new "+kind, err)
	}
	s.device, s.budget = d, config.budget
	s.description, s.client.Name = "the "+kind, fmt.Sprint(kind, " ", d.submitters.Add(1))
	if config.name != "" {
		s.description, s.client.Name = fmt.Sprintf("the %s %q", kind, config.name), config.name
	}
	if err := d.core.Register(&s.resource, s, core.Owned); err != nil {
		return err
	}
	if err := d.scheduler.Acquire(&s.client, config.QueueConfig); err != nil {
		return s.resource.Abandon(failed("new "+kind, err))
	}
	s.resource.Release()
	return nil
}

// String implements [core.Object].
func (s *submitter) String() string { return s.description }

// Destroy implements [core.Object].
func (s *submitter) Destroy() error {
	s.client.Release()
	return nil
}

var errNotMade = fmt.Errorf("%w: the queue or stream is nil, or was not made by a device", hal.ErrInvalidArgument)

// isOpen is check without the error, and is inlined.
func (s *submitter) isOpen() bool { return s != nil && s.device != nil && !s.resource.Closed() }

// check returns an error unless s, which may be nil, is open.
func (s *submitter) check() error {
	switch {
	case s == nil || s.device == nil:
		return errNotMade
	case s.resource.Closed():
		return s.resource.ClosedError()
	}
	return nil
}

func (s *submitter) close() error {
	if s == nil || s.device == nil {
		return nil
	}
	return s.resource.Close()
}

func (s *submitter) gpu() int { return s.client.Queue().GPU() }

func (s *submitter) log(op *sched.Op) {
	if s.device.core.Log.On(debuglog.API) {
		s.print(op)
	}
}

// print is apart from log so that log is inlined.
func (s *submitter) print(op *sched.Op) {
	s.device.core.Log.Print(debuglog.API, op.Name(), slog.String("on", s.client.Name), slog.Int("queue", int(s.client.Queue().ID())),
		slog.Int("waits", len(op.Waits)), slog.Int("signals", len(op.Signals)))
}

func (s *submitter) update(op *sched.Op, target *buffer.Buffer, data []byte) error {
	span, err := op.Prefix(seal.Open(target), len(data), encode.Write)
	switch {
	case err != nil:
		return failed("update", err)
	case len(data) <= hal.MaxUpdateBytes && span.Memory.AccessibleBy&(1<<s.gpu()) != 0:
		op.Update(span, data)
	default:
		if data, err = hostmem.Clone(data); err != nil {
			return failed("update", err)
		}
		s.upload(op, "update", span, transfer.Slice(data), 0)
	}
	return nil
}

func (s *submitter) upload(op *sched.Op, name string, target core.Span, r io.ReaderAt, offset int64) {
	op.Use(target, encode.Write)
	op.HostName, op.Host = name, func(ctx context.Context) error {
		if _, isClone := r.(transfer.Slice); isClone {
			ctx = context.WithoutCancel(ctx) // Nobody wants it back, so a DMA engine may read it in place.
		}
		return failed(name, s.device.mover.Upload(ctx, &s.client, target, r, offset))
	}
}

func (s *submitter) copy(op *sched.Op, target, source *buffer.Buffer) error {
	err := op.Copy(seal.Open(target), seal.Open(source))
	if err == nil {
		s.device.mover.Route(op, s.gpu())
	}
	return err
}

func fileSpan(op *sched.Op, b *buffer.Buffer, mode encode.Mode, hasFile bool, offset int64) (core.Span, error) {
	span, err := op.Span(seal.Open(b), mode|encode.Exact)
	switch {
	case err != nil:
	case !hasFile:
		err = fmt.Errorf("%w: the file is nil", hal.ErrInvalidArgument)
	case offset < 0 || offset > math.MaxInt64-span.Length:
		err = fmt.Errorf("%w: the file offset %d", hal.ErrOutOfRange, offset)
	}
	return span, err
}

func (s *submitter) readFile(op *sched.Op, target *buffer.Buffer, file io.ReaderAt, offset int64) error {
	span, err := fileSpan(op, target, encode.Write, file != nil, offset)
	if err == nil {
		s.upload(op, "read file", span, file, offset)
	}
	return failed("read file", err)
}

func (s *submitter) writeFile(op *sched.Op, file io.WriterAt, offset int64, source *buffer.Buffer) error {
	const name = "write file"
	span, err := fileSpan(op, source, 0, file != nil, offset)
	if err != nil {
		return failed(name, err)
	}
	op.Use(span, 0)
	op.HostName, op.Host = name, func(ctx context.Context) error {
		return failed(name, s.device.mover.Download(ctx, &s.client, file, offset, span))
	}
	return nil
}

func call(op *sched.Op, f func(context.Context) error) error {
	if f == nil {
		return fmt.Errorf("call: %w: the function is nil", hal.ErrInvalidArgument)
	}
	op.HostName, op.Host, op.Cancellable = "host call", f, true
	return nil
}

// newScratch allocates the scratch memory of one operation. The caller closes it once
// that is submitted, so it is freed when the operation ends.
func (s *submitter) newScratch(ctx context.Context, size int64) (*core.Memory, error) {
	const name = "scratch memory"
	m, err := s.device.allocator.Allocate(ctx, hal.Allocation{Size: size, GPU: s.gpu()}, name, core.Internal)
	return m, failed(name, err)
}

// withScratch calls submit with scratch memory for a dispatch. No lock is held, since it may wait for that.
func (s *submitter) withScratch(ctx context.Context, kernel string, size int64, submit func(core.Span) error) error {
	scratch, err := s.newScratch(ctx, size)
	if err != nil {
		return failed("dispatch "+kernel, err)
	}
	defer func() { s.device.core.DeferError(scratch.Close()) }()
	return submit(scratch.Whole.Span)
}

// alloca builds an alloca, and hands the outcome to submit.
func (s *submitter) alloca(op *sched.Op, size int64, params buffer.Params, submit func(error) error) (*buffer.Buffer, error) {
	t, err := s.device.allocator.Alloca(request(size, params), params.Name, s.budget)
	if err != nil {
		return nil, submit(failed("alloca", err))
	}
	op.Alloca = t
	if err := submit(nil); err != nil {
		return nil, t.Abandon(err)
	}
	t.Release()
	return owner(&t.Memory), nil
}

func (s *submitter) dealloca(op *sched.Op, b *buffer.Buffer) error {
	span, err := op.Span(seal.Open(b), 0)
	if err != nil {
		return failed("dealloca", err)
	}
	m := span.Memory
	if seal.Open(b) != &m.Whole {
		return fmt.Errorf("dealloca: %w: this is a view of %v, not the buffer itself", hal.ErrInvalidArgument, m)
	}
	op.Use(span, 0)
	op.Dealloca = true
	return nil
}
