package amdgpu

import (
	"fmt"
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/aql"
)

var _ hal.AwaitableQueue = (*queue)(nil)

// barriers are packets that do no work, gathered before they are written. A wait and
// the signal after it share one. None has a fence unless it is given one.
type barriers []aql.Packet

func (b *barriers) add(header aql.Header) *aql.Packet {
	*b = append(*b, aql.Packet{Header: header | aql.Barrier})
	return &(*b)[len(*b)-1]
}

// unsignalled returns the last packet, unless there is none or it signals.
func (b *barriers) unsignalled() *aql.Packet {
	if n := len(*b); n > 0 && (*b)[n-1].Completion == 0 {
		return &(*b)[n-1]
	}
	return nil
}

// awaitCount holds the queue until c has reached value. Few chips have the packet.
func (b *barriers) awaitCount(c *counter, value uint64) {
	p := b.add(aql.NewHeader(aql.TypeVendor, aql.FormatBarrierValue)).BarrierValue()
	p.Signal, p.Condition, p.Value, p.Mask = c.cell.Handle(), aql.Less, below(value), -1
}

// awaitGate holds the queue until g opens.
func (b *barriers) awaitGate(g *gate) {
	p := b.unsignalled()
	if p == nil || p.Header.Type() != aql.TypeBarrierAnd || !slices.Contains(p.BarrierSignals().Signals[:], 0) {
		p = b.add(aql.NewHeader(aql.TypeBarrierAnd, 0))
	}
	signals := p.BarrierSignals().Signals[:]
	signals[slices.Index(signals, 0)] = g.Cell().Handle()
}

// signal releases at a scope and decrements cell, once all earlier packets have ended.
func (b *barriers) signal(cell *aql.Signal, release aql.Scope) {
	p := b.unsignalled()
	if p == nil {
		p = b.add(aql.NewHeader(aql.TypeBarrierAnd, 0))
	}
	p.Header, p.Completion = p.Header.WithRelease(release), cell.Handle()
}

// gateUse is a gate that a queue's packets name. They have ended by signal number until.
type gateUse struct {
	gate  *gate
	until uint64
}

// gatherWaits starts the barriers of a submission, with its waits and the one for the latest
// DMA copy. They have no fence: the next work acquires what they made visible.
func (q *queue) gatherWaits(waits []hal.Wait) error {
	q.barriers = q.barriers[:0]
	if done := q.dma.unawaited; done != nil {
		q.barriers.awaitGate(done)
	}
	for _, wait := range waits {
		other, err := own[*epoch](wait.Semaphore)
		if err != nil {
			return err
		}
		q.stale = true // Even a wait that is already met needs its acquire.
		if q.device.chip.BarrierValue {
			if !other.watched.Load() {
				other.watched.Store(true)
			}
			q.barriers.awaitCount(other.counter, wait.Value)
		} else if g := q.device.gates.share(queueSignal{other, wait.Value}); g != nil {
			q.useGate(g)
			q.barriers.awaitGate(g)
		} else if other.count() < wait.Value { // Its gate stays until the signal has come.
			return fmt.Errorf("%w: a wait for signal %d of a queue, which was not made awaitable", hal.ErrInvalidArgument, wait.Value)
		}
	}
	return nil
}

// writeBarriers writes those that were gathered. mu is held.
func (q *queue) writeBarriers() {
	for i := range q.barriers {
		p := &q.barriers[i]
		q.write(p.Header, p, 0, p.Completion)
	}
	q.dma.unawaited = nil
}

// MakeAwaitable implements [hal.AwaitableQueue], with a packet that opens a gate. That packet can
// only go at the end of the queue, so with work after the signal it would wait for that too.
func (q *queue) MakeAwaitable(value uint64) bool {
	pool, signal := &q.device.gates, queueSignal{q.epoch, value}
	if g := pool.share(signal); g != nil {
		pool.drop(g)
		return true
	}
	if q.epoch.count() >= value {
		return true
	}
	if value != q.signals || !q.endsWithSignal() || !q.hasRoom(1, false) {
		return false
	}
	g, err := pool.take(q.device.runtime)
	if err != nil {
		return false // The host can still wait.
	}
	pool.publish(g, signal)
	q.useGate(g)
	q.mu.Lock()
	defer q.mu.Unlock()
	// The signal's packet has made the release.
	q.write(aql.NewHeader(aql.TypeBarrierAnd, 0)|aql.Barrier, &aql.Packet{}, 0, g.Cell().Handle())
	q.announce(false)
	q.signalledAt = q.written
	return true
}

// endsWithSignal reports whether the queue was given no wait or work after its latest signal.
func (q *queue) endsWithSignal() bool { return q.written == q.signalledAt && q.dma.unawaited == nil }

// useGate takes over one user of g, for a packet that comes before the queue's next signal.
func (q *queue) useGate(g *gate) {
	q.dropGates(q.epoch.count())
	q.gates = append(q.gates, gateUse{gate: g, until: q.signals + 1})
}

// dropGates ends the uses that lasted until a signal up to reached.
func (q *queue) dropGates(reached uint64) {
	n := 0
	for ; n < len(q.gates) && q.gates[n].until <= reached; n++ {
		q.device.gates.drop(q.gates[n].gate)
	}
	if n > 0 {
		q.gates = slices.Delete(q.gates, 0, n)
	}
}
