package halmodule

import (
	"slices"

	"github.com/gohal/gohal/semaphore"
)

// A program's loop need not wait for the device, and every turn that is still queued
// holds memory of its own. So a session's work is cut into rounds, and the host stays
// at most two rounds ahead. The device then always has a round to work on.
//
// A round ends after so many operations, or allocated bytes. That also bounds what
// still runs after a deadline.
const (
	roundOperations, roundBytes = 64, 16 << 20
	// An asynchronous call should return at once, so its rounds hold any model without loops.
	asyncRoundOperations, asyncRoundBytes = 4096, 256 << 20
)

// round counts what a session has issued since the end of the round before.
type round struct {
	operations int
	bytes      int64
	previous   semaphore.Fence
}

func (r *round) isOver(async bool) bool {
	if async {
		return r.operations >= asyncRoundOperations || r.bytes >= asyncRoundBytes
	}
	return r.operations >= roundOperations || r.bytes >= roundBytes
}

// pace counts an operation. If that ends a round, it waits for the one before.
func (s *session) pace() error {
	r := &s.round
	if r.operations++; !r.isOver(s.mode.Async) {
		return nil
	}
	// The work may be waiting for a signal that comes only once the session has gone on.
	if started, _ := s.mode.After.Reached(); !started || len(s.awaited) > 0 {
		*r = round{}
		return nil
	}
	err := r.previous.Wait(s.ctx)
	s.forgetEnded()
	*r = round{previous: slices.Clone(s.end())}
	return err
}

// forgetEnded keeps a late round of a loop as cheap as the first.
func (s *session) forgetEnded() {
	s.after = slices.DeleteFunc(slices.Clone(s.after), isReached)
	for i := range s.detached {
		if l := &s.detached[i]; isReached(l.end) {
			s.closeStream(l)
		}
	}
	s.detached = slices.DeleteFunc(s.detached, func(l lane) bool { return l.stream == nil })
}

// isReached is false for a point that has failed.
func isReached(point semaphore.Point) bool {
	reached, _ := semaphore.Fence{point}.Reached()
	return reached
}
