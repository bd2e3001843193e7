package device

import (
	"cmp"
	"context"
	"math"
	"sync"

	"github.com/gohal/gohal/command"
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
	// run is the parked work that will signal the tail, while later operations may join it.
	run *sched.Run
	// dispatches counts those since the last Mark, and expectedDispatches those between
	// the two Marks before. A loop repeats that number, so the dispatch that reaches it
	// signals, and the next Mark needs no packet of its own.
	dispatches, expectedDispatches int
	op, marker                     sched.Op
	groups                         encode.Groups
}

var _ command.Encoder = (*Stream)(nil)

// NewStream returns a stream on the least busy of a GPU's hardware queues. While it has no
// unfinished work, it leaves that one if it is busy with another's.
func (d *Device) NewStream(options ...QueueOption) (*Stream, error) {
	s := new(Stream)
	s.submitter.client.Timeline = &s.timeline
	if err := s.submitter.open(d, "stream", options); err != nil {
		return nil, err
	}
	s.op.Device, s.op.Client = &d.core, &s.submitter.client
	s.marker.Device, s.marker.Client = s.op.Device, s.op.Client
	return s, nil
}

// Close ends the use of the stream, without waiting. What was submitted still
// runs. It is safe twice.
func (s *Stream) Close() error { return s.base().close() }

// Cancel drops the stream's work that the device does not have yet: all from the first
// operation that is still waiting. It ends the context of a host call that is running.
// It does not block, and suits [context.AfterFunc].
//
// What the device has still runs, and the marks within that are still reached. Then
// the later marks and signals fail with cause, or [context.Canceled] if that is nil,
// and Sync returns. All other calls return the cause at once. The buffers of dropped
// allocas and deallocas are left to be closed.
func (s *Stream) Cancel(cause error) {
	if s.Device() == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if client := &s.submitter.client; client.Err() == nil {
		client.Cancel(cmp.Or(cause, context.Canceled))
		// This fails the timeline in its turn, even if nothing else is parked.
		s.marker.Reset()
		s.addSignal(&s.marker)
		_ = s.park(&s.marker) // It fails only if what the operation uses is closed.
	}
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
	if !s.base().isOpen() {
		return nil, s.base().check()
	}
	client := &s.submitter.client
	if err := client.Err(); err != nil {
		return nil, err
	}
	if client.MayBeBehindOthers() {
		s.moveIfIdle()
	}
	if err := client.Queue().Admit(ctx); err != nil {
		return nil, err
	}
	if err := s.timeline.Err(); err != nil {
		return nil, err
	}
	s.mu.Lock()
	s.op.Reset()
	s.op.Group = s.groups.Path()
	return &s.op, nil
}

// moveIfIdle looks for a better hardware queue, if no work relies on the order of this one.
func (s *Stream) moveIfIdle() {
	s.mu.Lock()
	defer s.mu.Unlock()
	client := &s.submitter.client
	if ended, _ := s.tail().Poll(); (ended || s.allIssued) && client.IssuedWorkHasEnded() {
		client.Move()
	}
}

// end submits the operation, unless building it failed with err, and unlocks the stream.
func (s *Stream) end(err error) error {
	if err == nil {
		s.submitter.log(&s.op)
		err = s.submit(&s.op)
	}
	s.mu.Unlock()
	return err
}

func (s *Stream) submit(op *sched.Op) error {
	if s.run != nil {
		if joined, err := s.run.Join(op); joined || err != nil {
			return err
		}
	}
	if !s.allIssued || op.Host != nil {
		if err := s.waitForTail(op); err != nil {
			return err
		}
	}
	if !s.mustSignal(op) {
		switch issued, err := s.submitter.client.Queue().TryIssue(op); {
		case err != nil:
			return err
		case issued:
			s.hasUnsignalled, s.allIssued = true, true
			return nil
		}
	}
	return s.submitSignalling(op)
}

// tail returns the latest point that the stream's work will signal.
func (s *Stream) tail() timeline.Point {
	return timeline.Point{Timeline: &s.timeline, Value: s.signalled}
}

// waitForTail makes op wait for all earlier work, where the hardware queue's order would not.
func (s *Stream) waitForTail(op *sched.Op) error {
	err := s.mark()
	op.Waits = append(op.Waits, s.tail())
	return err
}

// mustSignal reports whether op signals the stream's timeline even if it is issued at once.
func (s *Stream) mustSignal(op *sched.Op) bool {
	markExpected := op.Function != nil && s.dispatches == s.expectedDispatches
	return markExpected || op.Host != nil || len(op.Signals) > 0 || s.submitter.client.Queue().Isolating()
}

// submitSignalling issues or parks op, with a signal that becomes the tail.
func (s *Stream) submitSignalling(op *sched.Op) error {
	hardware := s.submitter.client.Queue()
	s.addSignal(op)
	switch issued, err := hardware.TryIssue(op); {
	case err != nil:
		return err
	case !issued:
		return s.park(op)
	}
	s.signalled, s.hasUnsignalled, s.allIssued = s.signalled+1, false, !hardware.Isolating()
	return nil
}

func (s *Stream) addSignal(op *sched.Op) {
	op.Signals = append(op.Signals, timeline.Point{Timeline: &s.timeline, Value: s.signalled + 1})
}

// park parks op, whose signal becomes the tail. If nothing else needs to know when op ends,
// later operations may join it and put that signal off.
func (s *Stream) park(op *sched.Op) (err error) {
	hardware := s.submitter.client.Queue()
	if op.Predecessor = s.tail(); s.hasUnsignalled {
		op.Predecessor = hardware.Tail()
	}
	var run *sched.Run
	if op == &s.marker || op.Host != nil || op.Stamp != nil || len(op.Signals) > 1 || hardware.Isolating() {
		err = hardware.Park(op)
	} else {
		run, err = hardware.ParkRun(op)
	}
	if err == nil {
		s.signalled, s.hasUnsignalled, s.allIssued, s.run = s.signalled+1, false, false, run
	}
	return err
}

// mark submits a signal, if need be, so that the tail comes after all work so far.
func (s *Stream) mark() error {
	if !s.hasUnsignalled {
		s.run = nil // Whoever waits for the tail must not wait for later work.
		return nil
	}
	s.marker.Reset()
	return s.submitSignalling(&s.marker)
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
	if err := s.mark(); err != nil {
		return semaphore.Point{}, err
	}
	return seal.As[semaphore.Semaphore](&s.timeline).At(s.signalled), nil
}

// Sync waits until all that has been submitted so far has ended, and returns the
// stream's failure, if any.
func (s *Stream) Sync(ctx context.Context) error {
	point, err := s.Mark(ctx)
	if err == nil {
		return point.Wait(ctx)
	}
	if !s.base().isOpen() {
		return err
	}
	// A cancelled or lost stream refuses the mark while its kernels may still be running.
	switch client := &s.submitter.client; {
	case client.Err() != nil:
		return timeline.Point{Timeline: &s.timeline, Value: math.MaxUint64}.Wait(ctx)
	case client.Queue().Err() != nil:
		return client.Queue().Stop().Wait(ctx)
	}
	return err
}

// Wait makes later operations wait for points. It does not block the caller.
func (s *Stream) Wait(ctx context.Context, points ...semaphore.Point) error {
	op, err := s.begin(ctx)
	if err != nil {
		return err
	}
	return s.end(setOrder(op, Order{Wait: points}))
}

// waitWithoutBlocking is Wait with no back-pressure, for a call whose context has ended.
func (s *Stream) waitWithoutBlocking(point timeline.Point) {
	s.mu.Lock()
	s.op.Reset()
	s.op.Waits = append(s.op.Waits, point)
	_ = s.end(nil) // It fails only if the stream has, or the device.
}

// Signal signals points when all that has been submitted so far has ended. If
// the stream fails or has failed, so do they.
func (s *Stream) Signal(ctx context.Context, points ...semaphore.Point) error {
	op, err := s.begin(ctx)
	if err == nil {
		err = s.end(setOrder(op, Order{Signal: points}))
	}
	if err != nil && s.Device() != nil {
		// A fault fails the timeline only if a signal was pending, so check the queue's error too.
		failure := cmp.Or(s.timeline.Err(), s.submitter.client.Err(), s.submitter.client.Queue().Err())
		if failure != nil {
			semaphore.Fence(points).Fail(failure)
		}
	}
	return err
}
