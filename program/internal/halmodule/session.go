package halmodule

import (
	"context"
	"slices"

	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/semaphore"
)

// maxIdleSessions bounds the streams that a burst of calls leaves open.
const maxIdleSessions = 16

// Mode says how a session runs.
type Mode struct {
	// After is reached before any of the session's work starts.
	After semaphore.Fence
	// Async puts off the program's waits until it needs a value on the host, and does
	// not wait at the end.
	Async bool
	// Initializer is set for the session that runs a program's initializers.
	Initializer bool
	// KeepsFences is set if the program may store a fence for a later session.
	KeepsFences bool
}

// session is one call of a program. One goroutine uses it.
type session struct {
	module *Module
	ctx    context.Context
	mode   Mode
	// lanes has an entry for each GPU.
	lanes []lane
	// after is what the program takes to be over: mode.After, and the waits that were put off.
	after semaphore.Fence
	// detached holds the ends of the streams that were closed during the session.
	detached semaphore.Fence
	// awaited holds the fences that something waited for before anything was to signal them.
	awaited semaphore.Fence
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
// returns follows all work that was issued, also after an error, when it is nil if
// there was none. Unless mode is asynchronous, success means that it has been reached.
func (m *Module) Run(ctx context.Context, mode Mode, f func(context.Context) error) (semaphore.Fence, error) {
	s := m.takeSession()
	s.ctx, s.mode, s.after = ctx, mode, mode.After
	err := f(context.WithValue(ctx, sessionKey{}, s))
	if err != nil {
		s.abandon(err)
	}
	done := s.end()
	if err == nil && !mode.Async {
		if err = done.Wait(ctx); err == nil {
			done = nil
		}
	}
	if err != nil && len(done) == len(s.after) {
		done = nil
	}
	done = slices.Clone(done)
	// A stream's failure spreads to all of its marks, even old ones. So a stream
	// serves another call only if nobody holds any of them.
	if err != nil || mode.Async || mode.KeepsFences {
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
	return &session{module: m, lanes: make([]lane, len(m.gpus))}
}

func (m *Module) putSession(s *session) {
	s.ctx, s.mode, s.call, s.after, s.detached, s.awaited, s.round = nil, Mode{}, call{}, nil, nil, nil, round{}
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

// end returns a fence after all of the session's work. It is valid until the session is used again.
func (s *session) end() semaphore.Fence {
	s.pending = append(append(s.pending[:0], s.after...), s.detached...)
	for i := range s.lanes {
		if l := &s.lanes[i]; l.started && l.end.Semaphore != nil {
			s.pending = append(s.pending, l.end)
		}
	}
	return s.pending
}

// abandon lets the work of a failed session end.
func (s *session) abandon(cause error) {
	for _, point := range s.awaited {
		if reached, _ := (semaphore.Fence{point}).Reached(); !reached {
			point.Semaphore.Fail(cause)
		}
	}
	for i := range s.lanes {
		l := &s.lanes[i]
		if !l.unmarked {
			continue
		}
		s.detached = append(s.detached, s.module.retire(context.WithoutCancel(s.ctx), l.stream))
		*l = lane{}
	}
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
		if l.stream, err = s.module.config.Device.NewStream(device.OnGPU(index)); err != nil {
			return nil, err
		}
	}
	l.started = true
	return l, s.wait(l, s.after)
}

// wait orders a lane's later work after a fence.
func (s *session) wait(l *lane, fence semaphore.Fence) error {
	for i, point := range fence {
		if point.Semaphore == l.end.Semaphore {
			continue
		}
		if reached, err := fence[i : i+1].Reached(); reached && err == nil {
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
	s.after = semaphore.Join(s.after, fence)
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
		s.after = nil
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
		s.detached = append(s.detached, l.end)
		s.closeStream(l)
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
	l.end, l.unmarked = end, false
	switch {
	case f.isUnused():
		f.promise(end)
	case f.state == awaited:
		f.state = promised
	default:
		return errSignalledTwice
	}
	return nil
}
