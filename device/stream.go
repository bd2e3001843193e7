package device

import (
	"cmp"
	"context"
	"io"
	"sync"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/internal/front/encode"
	"github.com/gohal/gohal/internal/front/sched"
	"github.com/gohal/gohal/internal/front/seal"
	"github.com/gohal/gohal/internal/front/timeline"
	"github.com/gohal/gohal/semaphore"
)

// Stream runs operations one after another, each seeing what those before it
// wrote. Its methods are those of a [Queue] without the [Order].
//
// Once an operation has failed, no later one runs, and every call returns the
// cause. Earlier ones still run, though all of the stream's marks fail. A call
// that is refused leaves the stream as it was.
type Stream struct {
	submitter submitter

	// mu guards the rest. The hardware queue keeps most operations in order
	// by itself, so only some signal the stream's timeline.
	mu       sync.Mutex
	timeline timeline.Timeline
	// signalled is the latest value that an operation was told to signal, and
	// hasUnsignalled is set if one that signals nothing has been issued since.
	signalled      uint64
	hasUnsignalled bool
	// allIssued is set if none of the stream's work is parked or on the host. The next
	// operation then needs no wait, since the hardware queue runs in order.
	allIssued bool
	// dispatches counts those since the last Mark, and expectedDispatches those between
	// the two Marks before. A loop repeats that number, so the dispatch that reaches it
	// signals, and the next Mark needs no packet of its own.
	dispatches, expectedDispatches int
	op, marker                     sched.Op
	groups                         encode.Groups
}

var _ command.Encoder = (*Stream)(nil)

// NewStream returns a stream on the least used of a GPU's hardware queues.
func (d *Device) NewStream(options ...QueueOption) (*Stream, error) {
	s := new(Stream)
	s.op.Device, s.marker.Device = &d.core, &d.core
	if err := s.submitter.open(d, "stream", options); err != nil {
		return nil, err
	}
	return s, nil
}

// Close ends the use of the stream, without waiting. What was submitted still
// runs. It is safe twice.
func (s *Stream) Close() error {
	if s == nil {
		return nil
	}
	return s.submitter.resource.Close()
}

// base returns nil for a nil stream.
func (s *Stream) base() *submitter {
	if s == nil {
		return nil
	}
	return &s.submitter
}

// begin locks the stream and returns an empty operation for end to submit.
func (s *Stream) begin(ctx context.Context) (*sched.Op, error) {
	if err := s.base().admit(ctx); err != nil {
		return nil, err
	}
	if _, err := s.timeline.Load(); err != nil {
		return nil, err
	}
	s.mu.Lock()
	s.op.Reset()
	s.op.Group = s.groups.Path()
	return &s.op, nil
}

// end submits the operation, unless building it failed with err, and unlocks the stream.
func (s *Stream) end(ctx context.Context, err error) error {
	op, issued := &s.op, false
	if err == nil {
		s.submitter.log(op)
		if !s.allIssued || op.Host != nil {
			err = s.waitForTail(ctx, op)
		}
	}
	if err == nil && !s.mustSignal(op) {
		issued, err = s.submitter.hardware.TryIssue(ctx, op)
	}
	switch {
	case issued:
		s.hasUnsignalled, s.allIssued = true, true
	case err == nil:
		err = s.submitSignalling(ctx, op)
	}
	s.mu.Unlock()
	return err
}

// tail returns the latest point that the stream's work will signal.
func (s *Stream) tail() timeline.Point {
	return timeline.Point{Timeline: &s.timeline, Value: s.signalled}
}

// waitForTail makes op wait for all earlier work, where the hardware queue's order would not.
func (s *Stream) waitForTail(ctx context.Context, op *sched.Op) error {
	err := s.mark(ctx)
	op.Waits = append(op.Waits, s.tail())
	return err
}

// mustSignal reports whether op signals the stream's timeline even if it is issued at once.
func (s *Stream) mustSignal(op *sched.Op) bool {
	markExpected := op.Function != nil && s.dispatches == s.expectedDispatches
	return markExpected || op.Host != nil || len(op.Signals) > 0 || s.submitter.hardware.Isolating()
}

// submitSignalling issues or parks op, with a signal that becomes the tail.
func (s *Stream) submitSignalling(ctx context.Context, op *sched.Op) error {
	hardware := s.submitter.hardware
	op.Predecessor = s.tail()
	op.Signals = append(op.Signals, timeline.Point{Timeline: &s.timeline, Value: s.signalled + 1})
	issued, err := hardware.TryIssue(ctx, op)
	if !issued && err == nil {
		err = hardware.Park(op)
	}
	if err == nil {
		s.signalled, s.hasUnsignalled, s.allIssued = s.signalled+1, false, issued && !hardware.Isolating()
	}
	return err
}

// mark submits a signal, if need be, so that the tail comes after all work so far.
func (s *Stream) mark(ctx context.Context) error {
	if !s.hasUnsignalled {
		return nil
	}
	s.marker.Reset()
	return s.submitSignalling(ctx, &s.marker)
}

// Mark returns a point that is reached when all that has been submitted so far
// has ended, for the host, other streams and queues to wait for. Its semaphore is
// the stream's own: do not signal it.
func (s *Stream) Mark(ctx context.Context) (semaphore.Point, error) {
	if _, err := s.begin(ctx); err != nil {
		return semaphore.Point{}, err
	}
	defer s.mu.Unlock()
	if s.dispatches > 0 {
		s.dispatches, s.expectedDispatches = 0, s.dispatches
	}
	if err := s.mark(ctx); err != nil {
		return semaphore.Point{}, err
	}
	return seal.As[semaphore.Semaphore](&s.timeline).At(s.signalled), nil
}

// Sync waits until all that has been submitted so far has ended, and returns the
// stream's failure, if any.
func (s *Stream) Sync(ctx context.Context) error {
	point, err := s.Mark(ctx)
	if err != nil {
		return err
	}
	return point.Wait(ctx)
}

// Wait makes later operations wait for points. It does not block the caller.
func (s *Stream) Wait(ctx context.Context, points ...semaphore.Point) error {
	op, err := s.begin(ctx)
	if err != nil {
		return err
	}
	return s.end(ctx, setOrder(op, Order{Wait: points}))
}

// waitWithoutBlocking is Wait with no back-pressure, for a call whose context has ended.
func (s *Stream) waitWithoutBlocking(ctx context.Context, point timeline.Point) {
	s.mu.Lock()
	s.op.Reset()
	s.op.Waits = append(s.op.Waits, point)
	_ = s.end(ctx, nil) // It fails only if the stream has, or the device.
}

// Signal signals points when all that has been submitted so far has ended. If
// the stream fails or has failed, so do they.
func (s *Stream) Signal(ctx context.Context, points ...semaphore.Point) error {
	op, err := s.begin(ctx)
	if err == nil {
		err = s.end(ctx, setOrder(op, Order{Signal: points}))
	}
	if err != nil {
		// A fault fails the timeline only if a signal was pending, so check the device's error too.
		_, failure := s.timeline.Load()
		failure = cmp.Or(failure, s.submitter.device.Err())
		if failure != nil {
			semaphore.Fence(points).Fail(failure)
		}
	}
	return err
}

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
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.groups.Push(name)
}

// PopGroup implements [command.Encoder].
func (s *Stream) PopGroup() error {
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
	return s.end(ctx, op.Fill(seal.Open(target), *seal.Open(&pattern)))
}

// Update is [Queue.Update], in order.
func (s *Stream) Update(ctx context.Context, target *buffer.Buffer, data []byte) error {
	op, err := s.begin(ctx)
	if err != nil {
		return err
	}
	return s.end(ctx, s.submitter.update(op, target, data))
}

// Copy is [Queue.Copy], in order.
func (s *Stream) Copy(ctx context.Context, target, source *buffer.Buffer) error {
	op, err := s.begin(ctx)
	if err != nil {
		return err
	}
	return s.end(ctx, s.submitter.copy(op, target, source))
}

// CopyRect is [Queue.CopyRect], in order.
func (s *Stream) CopyRect(ctx context.Context, target, source *buffer.Buffer, rect command.Rect) error {
	op, err := s.begin(ctx)
	if err != nil {
		return err
	}
	return s.end(ctx, op.CopyRect(seal.Open(target), seal.Open(source), rect))
}

// Dispatch is [Queue.Dispatch], in order. It allocates nothing, but for the scratch
// memory that a Triton kernel may need.
func (s *Stream) Dispatch(ctx context.Context, function *executable.Function, grid command.Grid, args ...command.Arg) error {
	op, err := s.begin(ctx)
	if err != nil {
		return err
	}
	s.dispatches++
	err = op.Dispatch(seal.Open(function), seal.Open(&grid), seal.OpenAll(args))
	if op.NeedsScratch() {
		return s.submitter.withScratch(ctx, op, func(err error) error { return s.end(ctx, err) })
	}
	return s.end(ctx, err)
}

// ReadFile is [Queue.ReadFile], in order.
func (s *Stream) ReadFile(ctx context.Context, target *buffer.Buffer, file io.ReaderAt, offset int64) error {
	op, err := s.begin(ctx)
	if err != nil {
		return err
	}
	return s.end(ctx, s.submitter.readFile(op, target, file, offset))
}

// WriteFile is [Queue.WriteFile], in order.
func (s *Stream) WriteFile(ctx context.Context, file io.WriterAt, offset int64, source *buffer.Buffer) error {
	op, err := s.begin(ctx)
	if err != nil {
		return err
	}
	return s.end(ctx, s.submitter.writeFile(op, file, offset, source))
}

// Call is [Queue.Call], in order. The function must not wait for this stream.
func (s *Stream) Call(ctx context.Context, f func(context.Context) error) error {
	op, err := s.begin(ctx)
	if err != nil {
		return err
	}
	return s.end(ctx, call(op, f))
}

// Alloca is [Queue.Alloca], in order.
func (s *Stream) Alloca(ctx context.Context, size int64, params buffer.Params) (*buffer.Buffer, error) {
	op, err := s.begin(ctx)
	if err != nil {
		return nil, err
	}
	return s.submitter.alloca(op, size, params, func(err error) error { return s.end(ctx, err) })
}

// Dealloca is [Queue.Dealloca], in order.
func (s *Stream) Dealloca(ctx context.Context, b *buffer.Buffer) error {
	op, err := s.begin(ctx)
	if err != nil {
		return err
	}
	return s.end(ctx, s.submitter.dealloca(op, b))
}
