package cuda

import (
	"sync/atomic"

	"github.com/gohal/gohal/hal"
)

// A call blocks when its stream is full, and CUDA does not say when that is. So
// a queue weighs what it has appended, in small launches, and stops well before.
// With driver 580 a stream holds 1021 such launches, and 56 events to sleep on.
const (
	streamCapacity = 768
	maxSignals     = 48
	signalWeight   = 2
	copyWeight     = 2
)

// launchWeight returns the room that a launch takes with so many bytes of arguments.
func launchWeight(bytes int) int { return 1 + bytes/1024 }

// weigh returns the room that the waits and the work of s take. g is its command buffer.
func weigh(s *hal.Submission, g *graph) int {
	weight := len(s.Waits)
	if s.Timed {
		weight += 2
	}
	if s.Stamp {
		weight++
	}
	switch c := s.Command; {
	case g != nil && s.Timed:
		weight += 2 * g.nodes
	case g != nil:
		weight += 2 + g.nodes/16
	case c == nil:
	case c.Op == hal.OpCopy:
		weight += copyWeight
	case c.Op == hal.OpUpdate:
		weight += parts(c) * launchWeight(updateBytes)
	case c.Op == hal.OpDispatch:
		weight += launchWeight(len(c.Data))
	default:
		weight++
	}
	return weight
}

// backlog is what a stream may still hold.
type backlog struct {
	// total is the weight that is not known to have ended, and open the part of
	// it after the last signal.
	total, open int
	// signalled holds the weight that each signal ends, after the first ended ones.
	signalled []int
	ended     uint64
}

// admits reports whether there is room for a submission. counter is the queue's.
func (b *backlog) admits(weight int, counter *atomic.Uint64) bool {
	// The counter is in memory that the GPU writes, so it is read only if need be.
	return b.fits(weight) || weight == 0 && b.open > 0 || b.idle(counter) || b.fits(weight)
}

func (b *backlog) fits(weight int) bool {
	return b.total+weight <= streamCapacity && len(b.signalled) < maxSignals
}

// idle drops what has ended, and reports whether that was everything.
func (b *backlog) idle(counter *atomic.Uint64) bool {
	count := int(counter.Load() - b.ended)
	for _, weight := range b.signalled[:count] {
		b.total -= weight
	}
	b.signalled, b.ended = b.signalled[:copy(b.signalled, b.signalled[count:])], b.ended+uint64(count)
	return b.total == 0
}

func (b *backlog) add(weight int, signal bool) {
	b.total, b.open = b.total+weight, b.open+weight
	if signal {
		b.total, b.open, b.signalled = b.total+signalWeight, 0, append(b.signalled, b.open+signalWeight)
	}
}
