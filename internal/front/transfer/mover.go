// Package transfer moves data where a single device command cannot: to and from
// ordinary memory and files, between GPUs that cannot reach each other, and by
// DMA engine.
package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/alloc"
	"github.com/gohal/gohal/internal/front/core"
	"github.com/gohal/gohal/internal/front/debuglog"
	"github.com/gohal/gohal/internal/front/sched"
	"github.com/gohal/gohal/internal/front/timeline"
)

// Config sizes a mover.
type Config struct {
	// Slots and SlotBytes bound the pinned staging memory of each GPU.
	Slots     int
	SlotBytes int64
	// DMAThreshold is the least size that DMA engines copy, or zero for none.
	DMAThreshold int64
	// PinThreshold is the least size of a slice that is pinned in place, or zero for none.
	PinThreshold int64
}

// Mover does the transfers of one device. It is safe for concurrent use. The
// caller of each method keeps its spans alive and allocated.
type Mover struct {
	device    *core.Device
	allocator *alloc.Allocator
	scheduler *sched.Scheduler
	config    Config
	dma       hal.DMACopier // nil if it is not to be used
	// These have an entry for each GPU.
	staging   []staging
	stoppable []stoppable
}

// New returns a mover that holds no memory yet.
func New(device *core.Device, allocator *alloc.Allocator, scheduler *sched.Scheduler, config Config) *Mover {
	m := &Mover{device: device, allocator: allocator, scheduler: scheduler, config: config}
	if config.DMAThreshold > 0 && device.Info.Capabilities.Has(hal.CapDMA) {
		m.dma, _ = hal.Extension[hal.DMACopier](device.HAL)
	}
	m.staging, m.stoppable = make([]staging, len(device.Info.GPUs)), make([]stoppable, len(device.Info.GPUs))
	for gpu := range m.staging {
		m.staging[gpu].init(config.Slots)
	}
	return m
}

func (m *Mover) log(message, route string, length int64) {
	if log := &m.device.Log; log.On(debuglog.Copy) {
		log.Print(debuglog.Copy, message, slog.String("route", route), slog.Int64("bytes", length))
	}
}

// Slice is ordinary memory as the host's side of a transfer. It is long enough.
type Slice []byte

// ReadAt implements [io.ReaderAt].
func (s Slice) ReadAt(p []byte, offset int64) (int, error) { return copy(p, s[offset:]), nil }

// WriteAt implements [io.WriterAt].
func (s Slice) WriteAt(p []byte, offset int64) (int, error) { return copy(s[offset:], p), nil }

// Upload fills target from r at offset. The client may be nil.
func (m *Mover) Upload(ctx context.Context, client *sched.Client, target core.Span, r io.ReaderAt, offset int64) error {
	read := func(into core.Span, at int64) error {
		n, err := r.ReadAt(into.Bytes(), offset+at)
		switch {
		case int64(n) == into.Length:
			return nil
		case err == nil || errors.Is(err, io.EOF):
			return fmt.Errorf("%w: %d bytes were wanted at offset %d, and the source ends %d bytes in: %w",
				hal.ErrOutOfRange, target.Length, offset, at+int64(n), io.ErrUnexpectedEOF)
		}
		return err
	}
	if target.Memory.Type != hal.DeviceLocal {
		m.log("upload", "direct", target.Length)
		defer target.Memory.HostWrote()
		return m.direct(ctx, target, read)
	}
	j := job{name: "upload", client: client, to: target, forFile: true, start: func(s *slot) error {
		if err := read(s.span, s.at); err != nil {
			return err
		}
		return m.copy(ctx, client, s, target.Part(s.at, s.span.Length), s.span)
	}}
	if slice, ok := r.(Slice); ok {
		j.slice, j.forFile = slice[offset:][:target.Length], false
	}
	return m.pipeline(ctx, &j)
}

// Download writes source to w at offset. The client may be nil.
func (m *Mover) Download(ctx context.Context, client *sched.Client, w io.WriterAt, offset int64, source core.Span) error {
	write := func(from core.Span, at int64) error {
		n, err := w.WriteAt(from.Bytes(), offset+at)
		if err == nil && int64(n) < from.Length {
			return io.ErrShortWrite
		}
		return err
	}
	if source.Memory.Type == hal.HostPinned {
		m.log("download", "direct", source.Length)
		return m.direct(ctx, source, write)
	}
	// Host-visible memory is staged too: reading across the bus is very slow.
	j := job{
		name: "download", client: client, from: source, forFile: true,
		start:  func(s *slot) error { return m.copy(ctx, client, s, s.span, source.Part(s.at, s.span.Length)) },
		finish: func(s *slot) error { return write(s.span, s.at) },
	}
	if slice, ok := w.(Slice); ok {
		j.slice, j.forFile = slice[offset:][:source.Length], false
	}
	return m.pipeline(ctx, &j)
}

// direct calls move for each piece of memory that the host can address.
func (m *Mover) direct(ctx context.Context, span core.Span, move func(piece core.Span, at int64) error) error {
	for at := int64(0); at < span.Length; at += m.config.SlotBytes {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := move(span.Part(at, min(m.config.SlotBytes, span.Length-at)), at); err != nil {
			return err
		}
	}
	return nil
}

// copyThroughHost copies between two GPUs by way of staging memory.
func (m *Mover) copyThroughHost(ctx context.Context, client *sched.Client, to, from core.Span) error {
	return m.pipeline(ctx, &job{name: "copy", client: client, to: to, from: from, start: func(s *slot) error {
		if err := m.copy(ctx, client, s, s.span, from.Part(s.at, s.span.Length)); err != nil {
			return err
		}
		return m.copy(ctx, client, s, to.Part(s.at, s.span.Length), s.span)
	}})
}

// copierOf returns the GPU whose kernel copies to or from m: the client's, if there
// is a client and that can access m.
func copierOf(client *sched.Client, m *core.Memory) int {
	if client != nil && m.AccessibleBy&(1<<client.Queue().GPU()) != 0 {
		return client.Queue().GPU()
	}
	return m.GPU
}

func newPoint() timeline.Point { return timeline.Point{Timeline: new(timeline.Timeline), Value: 1} }

// copy submits a copy to or from s, after the slot's previous one.
func (m *Mover) copy(ctx context.Context, client *sched.Client, s *slot, to, from core.Span) error {
	deviceSide := to.Memory
	if deviceSide == s.span.Memory {
		deviceSide = from.Memory
	}
	gpu, done := copierOf(client, deviceSide), newPoint()
	op := &s.op
	op.Reset()
	op.Device, op.Client, op.Signals = m.device, client, append(op.Signals, done)
	if s.copied.Timeline != nil {
		op.Waits = append(op.Waits, s.copied)
	}
	op.CopySpans(to, from)
	m.routeByHost(op, gpu)
	if err := m.scheduler.SubmitTransfer(ctx, gpu, op); err != nil {
		return err
	}
	s.copied = done
	return nil
}
