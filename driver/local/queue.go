package local

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gohal/gohal/hal"
)

// queueDepth bounds the submissions that a queue holds.
const queueDepth = 256

// queue is a ring of submissions. It has goroutines only while it has work, and
// briefly afterwards. Whichever finishes a phase last goes on to start the next.
type queue struct {
	phase     phase
	semaphore semaphore

	mu          sync.Mutex
	ring        [queueDepth]submission
	head, count int // a goroutine is draining the ring unless count is zero
	// failures and times are by signal value, until the front collects them.
	failures map[uint64]error
	times    map[uint64][]hal.Interval
	// stamps holds the times that were noted, of which the front has collected the first stampsRead.
	stamps     []time.Time
	stampsRead int
}

// submission is the queue's own copy of a [hal.Submission], and its progress.
type submission struct {
	commands             []hal.Command // those not yet started
	single               [1]hal.Command
	bindings             bindings
	signal, timed, stamp bool
	times                []hal.Interval
}

func newQueue(m *memory, cores int) *queue {
	q := &queue{failures: map[uint64]error{}, times: map[uint64][]hal.Interval{}}
	q.semaphore.raised = make(chan struct{}, 1)
	q.semaphore.phase = &q.phase
	q.phase.init(m, cores, q.drain)
	return q
}

func (q *queue) Submit(s *hal.Submission) error {
	if len(s.Waits) > 0 {
		return &hal.UnsupportedError{Feature: "waits between the CPU's queues"}
	}
	room := queueDepth - 1 // the last place is for a bare signal
	bare := s.Command == nil && s.CommandBuffer == nil
	if bare && !s.Stamp {
		if !s.Signal {
			return nil
		}
		room++
	}

	wasIdle, err := q.push(s, room)
	switch {
	case !wasIdle:
	case bare: // It runs no kernel, and nothing joins it meanwhile, so the caller can do it.
		q.advance()
	default:
		q.phase.unattended.Store(true)
		q.phase.helpers.call()
	}
	return err
}

// push appends s if fewer than room submissions are held. If the queue was idle,
// the caller must have it drained.
func (q *queue) push(s *hal.Submission, room int) (wasIdle bool, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.count >= room {
		return false, hal.ErrQueueFull
	}
	if err := q.ring[(q.head+q.count)%queueDepth].set(s); err != nil {
		return false, err
	}
	q.count++
	return q.count == 1, nil
}

func (s *submission) set(from *hal.Submission) error {
	s.commands, s.signal, s.timed, s.stamp, s.times = nil, from.Signal, from.Timed, from.Stamp, nil
	b := &s.bindings
	b.table, b.scalars, b.taken = append(b.table[:0], from.Table...), b.scalars[:0], 0
	switch {
	case from.Command != nil:
		copyCommand(&s.single[0], from.Command)
		s.commands = s.single[:]
	case from.CommandBuffer != nil:
		own, ok := hal.Extension[*commandBuffer](from.CommandBuffer)
		if !ok {
			return fmt.Errorf("%w: a %T is another driver's command buffer", hal.ErrInvalidArgument, from.CommandBuffer)
		}
		s.commands = own.commands
		for _, scalar := range own.scalars {
			b.scalars = append(b.scalars, from.Scalars[scalar.Slot])
		}
	}
	return nil
}

// drain works on the ring, and then helps, until no more work comes.
func (q *queue) drain() {
	for {
		q.advance()
		if !q.phase.help() {
			return
		}
	}
}

// advance runs phases until the ring is empty, or until one is
// left to other goroutines. The last of those goes on with the ring.
func (q *queue) advance() {
	q.mu.Lock()
	s := &q.ring[q.head]
	q.mu.Unlock()
	for s != nil {
		// A timed command has a phase to itself, which has just ended.
		if last := len(s.times) - 1; last >= 0 {
			s.times[last].End = time.Now()
		}
		if len(s.commands) == 0 {
			s = q.retire(s)
		} else if !q.phase.run(s.nextPhase(), &s.bindings) {
			return
		}
	}
}

// nextPhase takes the commands up to the next barrier.
func (s *submission) nextPhase() []hal.Command {
	n := 1
	if s.timed {
		s.times = append(s.times, hal.Interval{Start: time.Now()})
	}
	for !s.timed && n < len(s.commands) && !s.commands[n].Barrier {
		n++
	}
	commands := s.commands[:n]
	s.commands = s.commands[n:]
	return commands
}

// retire ends the submission at the head, and returns the next one or nil.
func (q *queue) retire(s *submission) *submission {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.phase.stop.Load() == queueClosed {
		return nil
	}
	value := q.semaphore.count.Load() + 1
	if failure := q.phase.stop.Swap(nil); failure != nil && q.failures[value] == nil {
		q.failures[value] = failure.cause
	}
	if s.timed {
		q.times[value] = s.times
	}
	if s.stamp {
		q.stamps = append(q.stamps, time.Now())
	}
	s.commands, s.single[0].Function = nil, nil // a kernel's closure may hold anything
	q.head, q.count = (q.head+1)%queueDepth, q.count-1
	if s.signal { // Last, since whoever sees it wants mu for the result.
		q.semaphore.raise()
	}
	if q.count == 0 {
		return nil
	}
	return &q.ring[q.head]
}

func (q *queue) Semaphore() hal.Semaphore { return &q.semaphore }

func (q *queue) Result(value uint64) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	err := q.failures[value]
	delete(q.failures, value)
	return err
}

func (q *queue) Times(value uint64) ([]hal.Interval, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	times, ok := q.times[value]
	if !ok {
		return nil, fmt.Errorf("times of signal %d %w", value, hal.ErrNotFound)
	}
	delete(q.times, value)
	return times, nil
}

func (q *queue) Stamp() (time.Time, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.stampsRead == len(q.stamps) {
		return time.Time{}, fmt.Errorf("%w: no stamp has been reached", hal.ErrState)
	}
	stamp := q.stamps[q.stampsRead]
	// Moving the rest down once half are read keeps the slice short, at a constant cost for each.
	if q.stampsRead++; 2*q.stampsRead >= len(q.stamps) {
		q.stamps, q.stampsRead = slices.Delete(q.stamps, 0, q.stampsRead), 0
	}
	return stamp, nil
}

func (q *queue) Close() error {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.phase.stop.Store(queueClosed)
	return nil
}

type semaphore struct {
	count atomic.Uint64
	// awaited is what the one waiter needs. It gets a token through raised.
	awaited atomic.Uint64
	raised  chan struct{}
	phase   *phase
}

func (s *semaphore) raise() {
	if s.count.Add(1) == s.awaited.Load() {
		select {
		case s.raised <- struct{}{}:
		default:
		}
	}
}

// Value gives its thread to work that has not started. Short work then ends
// sooner than another thread could wake, and a caller loses nothing but a poll.
func (s *semaphore) Value() (uint64, error) {
	if s.phase.unattended.Load() {
		s.phase.helpers.yield()
	}
	return s.count.Load(), nil
}

func (s *semaphore) Wait(ctx context.Context, value uint64) error {
	s.awaited.Store(value)
	for s.count.Load() < value {
		select {
		case <-s.raised:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
