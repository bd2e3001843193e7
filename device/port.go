package device

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"math"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/alloc"
	"github.com/gohal/gohal/internal/front/core"
	"github.com/gohal/gohal/internal/front/debuglog"
	"github.com/gohal/gohal/internal/front/encode"
	"github.com/gohal/gohal/internal/front/sched"
	"github.com/gohal/gohal/internal/front/seal"
)

// port is what queues and streams have in common: a share of a lane, and the
// building of operations for it. They differ in how operations are ordered.
type port struct {
	resource core.Resource
	kind     string
	device   *Device
	lane     *sched.Lane
	budget   *alloc.Budget
}

func (p *port) open(d *Device, kind string, options []QueueOption) error {
	config, err := d.queueConfig(options)
	if err == nil {
		err = d.Err()
	}
	if err != nil {
		return failed("new "+kind, err)
	}
	p.kind, p.device, p.budget = kind, d, config.budget
	if err := d.core.Adopt(&p.resource, p, core.Owned); err != nil {
		return err
	}
	if p.lane, err = d.scheduler.Join(config.QueueConfig); err != nil {
		return p.resource.Abandon(failed("new "+kind, err))
	}
	p.resource.Release()
	return nil
}

// String implements [core.Object].
func (p *port) String() string { return "the " + p.kind }

// Destroy implements [core.Object].
func (p *port) Destroy() error {
	if p.lane != nil {
		p.lane.Leave()
	}
	return nil
}

// admit comes before each operation, with no lock held.
func (p *port) admit(ctx context.Context) error {
	if p.resource.Closed() {
		return p.resource.ClosedError()
	}
	return p.lane.Admit(ctx)
}

func (p *port) logs() bool { return p.device.core.Log.On(debuglog.API) }

func (p *port) log(op *sched.Op) {
	if p.logs() {
		p.device.core.Log.Print(debuglog.API, op.Name(), slog.String("on", p.kind), slog.Int("queue", int(p.lane.ID())),
			slog.Int("waits", len(op.Waits)), slog.Int("signals", len(op.Signals)))
	}
}

func (p *port) update(op *sched.Op, target *buffer.Buffer, data []byte) error {
	span, err := op.Prefix(seal.Open(target), len(data), encode.Write)
	switch {
	case err != nil:
		return failed("update", err)
	case len(data) <= hal.MaxUpdateBytes && span.Memory.Reach&(1<<p.lane.GPU()) != 0:
		op.Update(span, data)
	default:
		p.upload(op, "update", span, bytes.NewReader(bytes.Clone(data)), 0)
	}
	return nil
}

func (p *port) upload(op *sched.Op, name string, target core.Span, r io.ReaderAt, offset int64) {
	op.Use(target, encode.Write)
	op.HostName, op.Host = name, func(ctx context.Context) error {
		return failed(name, p.device.mover.Upload(ctx, p.lane, target, r, offset))
	}
}

func (p *port) copy(op *sched.Op, target, source *buffer.Buffer) error {
	err := op.Copy(seal.Open(target), seal.Open(source))
	if err == nil {
		p.device.mover.Route(op, p.lane)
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

func (p *port) readFile(op *sched.Op, target *buffer.Buffer, file io.ReaderAt, offset int64) error {
	span, err := fileSpan(op, target, encode.Write, file != nil, offset)
	if err == nil {
		p.upload(op, "read file", span, file, offset)
	}
	return failed("read file", err)
}

func (p *port) writeFile(op *sched.Op, file io.WriterAt, offset int64, source *buffer.Buffer) error {
	const name = "write file"
	span, err := fileSpan(op, source, 0, file != nil, offset)
	if err != nil {
		return failed(name, err)
	}
	op.Use(span, 0)
	op.HostName, op.Host = name, func(ctx context.Context) error {
		return failed(name, p.device.mover.Download(ctx, p.lane, file, offset, span))
	}
	return nil
}

func call(op *sched.Op, f func(context.Context) error) error {
	if f == nil {
		return fmt.Errorf("call: %w: the function is nil", hal.ErrInvalidArgument)
	}
	op.HostName, op.Host = "host call", f
	return nil
}

// execute builds an execution, and hands the outcome to submit.
func (p *port) execute(op *sched.Op, list *command.List, bindings []*buffer.Buffer, submit func(error) error) error {
	recording := seal.Open(list)
	if recording == nil {
		return submit(fmt.Errorf("execute: %w: the list is nil", hal.ErrInvalidArgument))
	}
	if recording.OneShot && recording.Submitted.Swap(true) {
		return submit(fmt.Errorf("execute: %w: the one-shot list has been executed, and is %w", hal.ErrState, hal.ErrClosed))
	}
	err := p.device.core.Owns(&recording.Resource)
	if err == nil {
		op.Recording = recording
		err = op.Bind(recording, len(bindings), func(i int) *core.Buffer { return seal.Open(bindings[i]) })
	}
	switch err = submit(failed("execute", err)); {
	case !recording.OneShot:
	case err != nil:
		recording.Submitted.Store(false)
	default:
		p.device.core.Defer(list.Close())
	}
	return err
}

// alloca builds an alloca, and hands the outcome to submit.
func (p *port) alloca(op *sched.Op, size int64, params buffer.Params, submit func(error) error) (*buffer.Buffer, error) {
	t, err := p.device.allocator.Alloca(request(size, params), params.Name, p.lane.ID(), p.budget)
	if err != nil {
		return nil, submit(failed("alloca", err))
	}
	op.Hold, op.Before = &t.Resource, t
	if err := submit(nil); err != nil {
		return nil, t.Abandon(err)
	}
	t.Release()
	return owner(&t.Memory), nil
}

func (p *port) dealloca(op *sched.Op, b *buffer.Buffer) error {
	span, err := op.Span(seal.Open(b), 0)
	if err != nil {
		return failed("dealloca", err)
	}
	m := span.Memory
	if seal.Open(b) != &m.Whole {
		return fmt.Errorf("dealloca: %w: this is a view of %v, not the buffer itself", hal.ErrInvalidArgument, m)
	}
	op.Use(span, 0)
	op.After = alloc.Dealloca
	return nil
}
