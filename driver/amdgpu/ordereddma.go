package amdgpu

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/aql"
)

// engineRingShare is how many bytes of an engine's ring one queue may fill. ROCr's
// rings have 1 MiB, and its call blocks while one is full.
const engineRingShare = 256 << 10

// engineRingBytes bounds the commands of a copy: its waits and signal, and one for each 4 MiB.
func engineRingBytes(size int64) int64 { return 256 + size>>17 }

// orderedDMA is the copies that DMA engines do in a queue's order.
type orderedDMA struct {
	// copies holds those that may be unfinished, oldest first, of ringBytes together.
	copies    []orderedCopy
	ringBytes int64
	// ready is the latest gate that lets one of them start.
	ready *gate
	// unawaited is the gate of the latest copy, until a packet waits for it. That packet is
	// written with the next submission: a signal can share it, and another copy needs none.
	unawaited *gate
}

type orderedCopy struct {
	// The queue opens ready, and the engine done. ready is nil if the copy waits for no packet.
	ready, done *gate
	ringBytes   int64
	// until is the number of the queue's signal by which the copy has ended.
	until uint64
}

// submitDMA gives a submission's copy to an engine, whose barriers have been gathered. It does
// nothing, and reports false, if a kernel should copy instead.
func (q *queue) submitDMA(s *hal.Submission) (submitted bool, err error) {
	reached := q.epoch.count()
	q.dropCopies(reached)
	c := orderedCopy{ringBytes: engineRingBytes(s.Command.Target.Length), until: q.signals + 1}
	if len(q.dma.copies) > 0 && q.dma.ringBytes+c.ringBytes > engineRingShare {
		return false, nil
	}
	const mostOwnPackets = 4
	if !q.hasRoom(uint64(len(q.barriers))+mostOwnPackets, s.Signal) {
		return false, hal.ErrQueueFull
	}
	if s.Timed {
		if err := q.timer.reserve(q.device.runtime, 2); err != nil {
			return false, err
		}
	}
	idle := q.endsWithSignal() && reached == q.signals
	needsPacket := s.Timed || len(s.Waits) > 0 || !idle && q.dma.unawaited == nil
	if err := q.startCopy(&c, s.Command, needsPacket); err != nil {
		q.device.gates.drop(c.ready)
		q.device.gates.drop(c.done)
		if errors.Is(err, errEngineHeld) {
			return false, nil
		}
		return false, err
	}
	q.dma.copies, q.dma.ringBytes = append(q.dma.copies, c), q.dma.ringBytes+c.ringBytes
	q.dma.ready = cmp.Or(c.ready, q.dma.ready)
	q.writeAround(&c, s)
	return true, nil
}

// startCopy gives c its gates, and the engine the command. The engine waits for a packet if it
// needs one, and otherwise for the copy before, if the queue ends with one. mu is not held:
// the runtime may wait for the engine, and that for packets which the queue has yet to publish.
func (q *queue) startCopy(c *orderedCopy, command *hal.Command, needsPacket bool) (err error) {
	d, gpu := q.device, q.single.gpu
	if c.done, err = d.gates.take(d.runtime); err != nil {
		return err
	}
	if needsPacket {
		if c.ready, err = d.gates.take(d.runtime); err != nil {
			return err
		}
	}
	request := d.newCopy(gpu, command.Target, command.Source, c.done.Signal)
	if after := cmp.Or(c.ready, q.dma.unawaited); after != nil {
		request.After = after.Signal
	}
	return d.gpus[gpu].dma.engineFor(command.Target, command.Source).start(d.runtime, request, q, cmp.Or(c.ready, q.dma.ready))
}

// writeAround writes the packets that come before and after a copy. An engine is outside the
// GPU's caches, so the fences on both sides have system scope.
func (q *queue) writeAround(c *orderedCopy, s *hal.Submission) {
	q.mu.Lock()
	defer q.mu.Unlock()
	b := &q.barriers
	var start, end *aql.Signal
	if s.Timed {
		start, end = q.timer.span()
		b.signal(start, aql.ScopeNone)
	}
	if c.ready != nil {
		b.signal(c.ready.Cell(), aql.ScopeSystem)
	} else {
		*b = (*b)[:0] // The engine waits for the copy before, so the queue need not.
	}
	if s.Signal {
		b.awaitGate(c.done)
		if s.Timed {
			b.signal(end, aql.ScopeNone)
		}
		b.signal(q.epoch.cell, aql.ScopeSystem)
	}
	if len(*b) > 0 {
		q.writeBarriers()
		q.announce(s.Signal)
	}
	if !s.Signal {
		q.dma.unawaited = c.done
	}
	q.stale = true
}

// dropCopies forgets those that have ended by the signal that was reached.
func (q *queue) dropCopies(reached uint64) {
	d, n := q.device, 0
	for ; n < len(q.dma.copies) && q.dma.copies[n].until <= reached; n++ {
		c := &q.dma.copies[n]
		if c.ready != nil {
			engines := d.gpus[q.single.gpu].dma
			engines.toDevice.forget(c.ready)
			engines.toHost.forget(c.ready)
		}
		if c.ready == q.dma.ready {
			q.dma.ready = nil
		}
		d.gates.drop(c.ready)
		d.gates.drop(c.done)
		q.dma.ringBytes -= c.ringBytes
	}
	q.dma.copies = slices.Delete(q.dma.copies, 0, n)
}

// finishCopies lets the copies of a destroyed queue run, and waits for them. An engine cannot give
// a copy back: it would wait for ever, or use the memory after that has been freed.
func (q *queue) finishCopies() {
	for _, c := range q.dma.copies {
		if c.ready != nil {
			c.ready.Store(0)
		}
	}
	for _, c := range q.dma.copies {
		for !c.done.isOpen() && !q.device.halted.Load() {
			time.Sleep(time.Millisecond) // A gate raises no interrupt.
		}
	}
	q.dropCopies(q.signals + 1)
}
