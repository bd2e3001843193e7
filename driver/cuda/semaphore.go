package cuda

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/ffi"
)

// semaphore counts a stream's signals. For each, the stream writes a counter in
// pinned memory, which the host polls, and then records an event, on which the
// host sleeps and other streams wait.
type semaphore struct {
	primary *primary
	counter *atomic.Uint64
	// closed is set before the counter goes to another semaphore.
	closed atomic.Bool
	// sleepers counts the goroutines that are blocked in CUDA.
	sleepers sync.WaitGroup

	// mu guards the rest.
	mu sync.Mutex
	// asked counts the signals that were asked for. The events of the latest
	// are in pending, oldest first, and spare holds those to record again.
	asked          uint64
	pending, spare []uintptr
	// awaited is the event that Wait sleeps on, which must keep its meaning.
	awaited uintptr
}

// signal is a value that a semaphore will reach. The zero signal has been reached.
type signal struct {
	semaphore *semaphore
	value     uint64
}

func (s signal) reached() bool {
	return s.semaphore == nil || s.semaphore.counter.Load() >= s.value || s.semaphore.closed.Load()
}

// next returns the signal that will follow what is in the stream now.
func (s *semaphore) next() signal {
	s.mu.Lock()
	defer s.mu.Unlock()
	return signal{s, s.asked + 1}
}

// Value implements [hal.Semaphore]. A fault shows once some call has met it, as Wait does.
func (s *semaphore) Value() (uint64, error) {
	err := s.primary.err()
	return s.counter.Load(), err
}

// Wait implements [hal.Semaphore]. Nothing interrupts a wait in CUDA, so a
// goroutine of its own does that, and stays behind if ctx ends first.
func (s *semaphore) Wait(ctx context.Context, value uint64) error {
	if reached, err := s.Value(); reached >= value || err != nil {
		return err
	}
	s.mu.Lock()
	event := s.event(value)
	s.awaited = event
	s.mu.Unlock()
	if event == 0 {
		return nil
	}
	woken := make(chan error, 1)
	s.sleepers.Go(func() { woken <- s.primary.call(&s.primary.api.eventSynchronize, ffi.Int(event)) })
	select {
	case <-ctx.Done():
		return ctx.Err()
	case err := <-woken:
		if err != nil {
			return s.primary.lose(err)
		}
		return nil
	}
}

// event returns the event of a signal that was asked for, or null if that has
// been reached. mu is held.
func (s *semaphore) event(value uint64) uintptr {
	if value <= s.counter.Load() {
		return 0
	}
	return s.pending[len(s.pending)-1-int(s.asked-value)]
}

// signal appends the next signal to the stream.
func (s *semaphore) signal(f *frame, stream uintptr) error {
	a := s.primary.api
	s.mu.Lock()
	defer s.mu.Unlock()
	reached := len(s.pending) - int(s.asked-s.counter.Load())
	s.spare = append(s.spare, s.pending[:reached]...)
	s.pending = s.pending[:copy(s.pending, s.pending[reached:])]

	// The write goes first: whoever is woken by the event must find it done.
	if err := f.call(&a.streamWriteValue64, stream, ffi.AddressOf(s.counter), uintptr(s.asked+1), 0); err != nil {
		return err
	}
	event, err := s.takeEvent()
	s.asked, s.pending = s.asked+1, append(s.pending, event)
	if err != nil {
		return err
	}
	return f.call(&a.eventRecord, event, stream)
}

// takeEvent returns an event that is free to be recorded. mu is held.
func (s *semaphore) takeEvent() (uintptr, error) {
	for i, event := range slices.Backward(s.spare) {
		if event != s.awaited {
			s.spare = slices.Delete(s.spare, i, i+1)
			return event, nil
		}
	}
	return s.primary.api.newEvent(eventBlocking | eventUntimed)
}

func (a *api) newEvent(flags int) (event uintptr, err error) {
	err = a.eventCreate.call(ffi.Ref(&event), ffi.Int(flags))
	return event, err
}

// holdBack makes another stream wait until the count has reached value.
func (s *semaphore) holdBack(f *frame, stream uintptr, value uint64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if event := s.event(value); event != 0 {
		return f.call(&s.primary.api.streamWaitEvent, stream, event, 0)
	}
	return nil
}

// close releases the semaphore of a stream that has ended.
func (s *semaphore) close() error {
	s.sleepers.Wait()
	s.closed.Store(true)
	s.primary.counters.put(s.counter)
	return destroy(&s.primary.api.eventDestroy, append(s.spare, s.pending...)...)
}

// counters hands out words of pinned memory. They are never freed: that would
// wait for every kernel, even another device's.
type counters struct {
	mu   sync.Mutex
	idle []*atomic.Uint64
}

func (c *counters) get(p *primary) (*atomic.Uint64, error) {
	const pageBytes, lineBytes = 4 << 10, 128
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.idle) == 0 {
		page, err := p.Allocate(hal.Allocation{Size: pageBytes, Type: hal.HostPinned})
		if err != nil {
			return nil, err
		}
		for offset := uint64(0); offset < pageBytes; offset += lineBytes {
			c.idle = append(c.idle, ffi.At[atomic.Uint64](uintptr(page.Address()+offset)))
		}
	}
	counter := c.idle[len(c.idle)-1]
	c.idle = c.idle[:len(c.idle)-1]
	counter.Store(0)
	return counter, nil
}

func (c *counters) put(counter *atomic.Uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.idle = append(c.idle, counter)
}
