package halmodule

import (
	"context"
	"fmt"
	"slices"

	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/semaphore"
)

// maxIdleSessions bounds the streams that a burst of calls leaves open.
const maxIdleSessions = 16

// maxUnmarkedWaits bounds the points that a session passes on from its waits to its result.
const maxUnmarkedWaits = 8

// Mode says how a session runs.
type Mode struct {
	// After is reached before any of the session's work starts.
	After semaphore.Fence
	// Async puts off the program's waits until it needs a value on the host, and does
	// not wait at the end.
	Async bool
	// Initializer is set for the session that runs a program's initializers.
	Initializer bool
	// HasState is set if later sessions may read what this one writes. Its work then
	// runs even if it fails, since the program's globals may already refer to the results.
	HasState bool
}

// session is one call of a program. One goroutine uses it.
type session struct {
	module *Module
	// name is that of its streams.
	name string
	ctx  context.Context
	mode Mode
	// lanes has an entry for each GPU.
	lanes []lane
	// after is what the program takes to be over: mode.After, and the waits that were put off.
	after semaphore.Fence
	// unmarkedWaits is the part of after that no lane's end follows.
	unmarkedWaits semaphore.Fence
	// detached holds the lanes that take no more work.
	detached []lane
	// awaited holds the semaphores that something waits for, and nothing is to signal yet.
	awaited map[*semaphore.Semaphore]bool
	round   round

	// These are reused, so that a call allocates little.
	call     call
	args     []command.Arg
	table    []operand
	bindings bindings
	pending  semaphore.Fence
}

type sessionKey struct{}

// lane is a session's stream on one GPU.
type lane struct {
	stream *device.Stream
	// started is set once the stream waits for the session's after.
	started bool
	// end follows all of the session's work on the stream, unless unmarked is set.
	end      semaphore.Point
	unmarked bool
}

// Run calls f with a context under which the VM can use [Modules]. The fence that it
// returns follows mode.After and all work that was issued. It is nil if that has ended,
// as it has after success unless mode is asynchronous.
//
// After an error, work that the device does not have yet is dropped, and the fence is
// nil. A session with state keeps its work, and the fence is nil only if it issued none.
func (m *Module) Run(ctx context.Context, mode Mode, f func(context.Context) error) (done semaphore.Fence, err error) {
	s := m.takeSession()
	s.ctx, s.mode, s.after, s.unmarkedWaits = ctx, mode, mode.After, mode.After
	if err = f(context.WithValue(ctx, sessionKey{}, s)); err == nil {
		done, err = s.finish()
	}
	if err != nil {
		done = s.abandon(err)
	}
	for i := range s.detached {
		s.closeStream(&s.detached[i])
	}
	// A stream's failure spreads to all of its marks, even old ones. So a stream serves
	// another call only if none of them is held, by the caller or in a global.
	if err != nil || mode.Async || mode.Initializer || mode.HasState {
		s.closeStreams()
	}
	m.putSession(s)
	return done, err
}

func (m *Module) takeSession() *session {
	m.mu.Lock()
	defer m.mu.Unlock()
	if last := len(m.idle) - 1; last >= 0 {
		s := m.idle[last]
		m.idle = slices.Delete(m.idle, last, last+1)
		return s
	}
	m.sessions++
	return &session{
		module: m, name: fmt.Sprintf("%s #%d", m.config.Name, m.sessions),
		lanes: make([]lane, len(m.gpus)), awaited: make(map[*semaphore.Semaphore]bool),
	}
}

func (m *Module) putSession(s *session) {
	s.ctx, s.mode, s.call, s.after, s.unmarkedWaits, s.detached, s.round = nil, Mode{}, call{}, nil, nil, nil, round{}
	clear(s.awaited)
	for i := range s.lanes {
		s.lanes[i].started = false
	}
	m.mu.Lock()
	hasRoom := len(m.idle) < maxIdleSessions
	if hasRoom {
		m.idle = append(m.idle, s)
	}
	m.mu.Unlock()
	if !hasRoom {
		s.closeStreams()
	}
}

// end returns a fence after all of the session's waits and work. It is valid until the next call of end.
func (s *session) end() semaphore.Fence {
	s.pending = s.appendMarks(append(s.pending[:0], s.unmarkedWaits...))
	return s.pending
}

func (s *session) appendMarks(marks semaphore.Fence) semaphore.Fence {
	for _, lanes := range [...][]lane{s.detached, s.lanes} {
		for i := range lanes {
			if l := &lanes[i]; l.started && l.end.Semaphore != nil {
				marks = append(marks, l.end)
			}
		}
	}
	return marks
}

// finish waits for the session's end or, if it is asynchronous, returns that.
func (s *session) finish() (semaphore.Fence, error) {
	if !s.mode.Async {
		return nil, s.end().Wait(s.ctx)
	}
	// In a chain of calls that issue no work, each fence would be longer than the one before.
	if len(s.unmarkedWaits) > maxUnmarkedWaits {
		if err := s.submit(order{gpu: &s.module.gpus[0]}, func(*device.Stream) error { return nil }); err != nil {
			return nil, err
		}
	}
	return slices.Clone(s.end()), nil
}

// abandon brings the work of a failed session to an end. It returns what [Module.Run] does.
func (s *session) abandon(cause error) semaphore.Fence {
	for unsignalled := range s.awaited {
		unsignalled.Fail(cause)
	}
	if !s.mode.HasState {
		for _, l := range slices.Concat(s.detached, s.lanes) {
			l.stream.Cancel(cause)
		}
		return nil
	}
	for i := range s.lanes {
		if l := &s.lanes[i]; l.unmarked {
			*l = lane{started: true, end: s.module.retire(context.WithoutCancel(s.ctx), l.stream)}
		}
	}
	return s.appendMarks(nil)
}

// retire marks a stream's end and closes it, in the background: a mark may block
// while the hardware's queue is full, and the caller's time may be up.
func (m *Module) retire(ctx context.Context, stream *device.Stream) semaphore.Point {
	end := semaphore.New(0).At(1)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.retiring[stream] = true
	go func() {
		if err := stream.Signal(ctx, end); err != nil {
			end.Semaphore.Fail(err)
		}
		m.close(stream)
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.retiring, stream)
	}()
	return end
}

func (s *session) closeStreams() {
	for i := range s.lanes {
		s.closeStream(&s.lanes[i])
	}
}

func (s *session) closeStream(l *lane) {
	if l.stream != nil {
		s.module.close(l.stream)
	}
	*l = lane{}
}

// lane returns a GPU's lane, ready for work.
func (s *session) lane(index int) (l *lane, err error) {
	l = &s.lanes[index]
	if l.started {
		return l, nil
	}
	if l.stream == nil {
		if l.stream, err = s.module.config.Device.NewStream(device.OnGPU(index), device.WithName(s.name)); err != nil {
			return nil, err
		}
	}
	l.started = true
	return l, s.wait(l, s.after)
}

// wait orders a lane's later work after a fence.
func (s *session) wait(l *lane, fence semaphore.Fence) error {
	for _, point := range fence {
		if point.Semaphore == l.end.Semaphore || isReached(point) {
			continue
		}
		if err := l.stream.Wait(s.ctx, point); err != nil {
			return err
		}
	}
	return nil
}

// putOff makes all later work wait for a fence, in place of the host.
func (s *session) putOff(fence semaphore.Fence) error {
	s.after, s.unmarkedWaits = semaphore.Join(s.after, fence), semaphore.Join(s.unmarkedWaits, fence)
	for i := range s.lanes {
		if l := &s.lanes[i]; l.started {
			if err := s.wait(l, fence); err != nil {
				return err
			}
		}
	}
	return nil
}

// catchUp does the waiting that was put off.
func (s *session) catchUp() error {
	err := s.after.Wait(s.ctx)
	if err == nil {
		s.after, s.unmarkedWaits = nil, nil
	}
	return err
}

// order is the first four arguments of every queue operation.
type order struct {
	gpu          *gpu
	wait, signal *fence
}

func (c *call) order() order {
	g, _ := required[*gpu](c), c.I64() // A GPU has one queue, so the affinity says nothing.
	return order{gpu: g, wait: optional[*fence](c), signal: optional[*fence](c)}
}

// submit runs issue, if there is one, on the GPU's stream and between the fences.
func (s *session) submit(o order, issue func(*device.Stream) error) error {
	if err := s.pace(); err != nil {
		return err
	}
	promised := o.wait.isPromised()
	if issue == nil && promised && o.signal.isUnused() {
		o.signal.promise(s.points(o.wait)...)
		return nil
	}
	l, err := s.lane(o.gpu.allocator.index)
	if err != nil {
		return err
	}
	l.unmarked = true
	err = s.wait(l, s.points(o.wait))
	if err == nil && issue != nil {
		err = issue(l.stream)
	}
	if err == nil {
		err = s.signal(l, o.signal)
	}
	if err == nil && !promised {
		// Later work may be what signals that fence, so it must not queue behind the wait.
		s.detached = append(s.detached, *l)
		*l = lane{}
	}
	return err
}

// signal marks the end of a lane's work so far, and has that signal f.
func (s *session) signal(l *lane, f *fence) error {
	if f != nil && f.state == awaited {
		if err := l.stream.Signal(s.ctx, f.points...); err != nil {
			return err
		}
	}
	end, err := l.stream.Mark(s.ctx)
	if err != nil {
		return err
	}
	l.end, l.unmarked, s.unmarkedWaits = end, false, nil
	switch {
	case f.isUnused():
		f.promise(end)
	case f.state == awaited:
		s.promiseAwaited(f)
	default:
		return errSignalledTwice
	}
	return nil
}
