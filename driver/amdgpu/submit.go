package amdgpu

import (
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/amd/hsa"
)

// Submit implements [hal.Queue]. All that can fail comes before the first packet,
// because a slot that is claimed and never filled stalls the queue for good.
func (q *queue) Submit(s *hal.Submission) error {
	if err := q.epoch.err(); err != nil {
		return err
	}
	if err := q.gatherWaits(s.Waits); err != nil {
		return err
	}
	if s.DMA {
		if submitted, err := q.submitDMA(s); submitted || err != nil {
			return err
		}
	}
	p, err := q.programOf(s)
	if err != nil {
		return err
	}
	// Packets can end in any order, so the signal needs one with the barrier bit.
	ownPacket := s.Signal && (s.Timed || len(p.packets) == 0 || len(p.prints) > 0 || !endsInOrder(p.packets[len(p.packets)-1].Header))
	if ownPacket && len(p.packets) == 0 && !s.Stamp {
		q.barriers.signal(q.epoch.cell, aql.ScopeSystem) // It can share the packet of a wait.
		ownPacket = false
	}
	first := q.written + uint64(len(q.barriers))
	if s.Stamp {
		first++
	}
	packets := first - q.written + p.place(len(p.packets))
	if ownPacket {
		packets++
	}
	if !q.hasRoom(packets, s.Signal) {
		return hal.ErrQueueFull
	}
	if s.Timed || s.Stamp || len(p.scratch) > 0 || p.callsHost || !p.isOneToOne() {
		if err := q.provide(s, p); err != nil {
			return err
		}
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	kernargs, err := q.placeArguments(p, s, first)
	if err != nil {
		return err
	}

	q.writeBarriers()
	if s.Stamp {
		q.writeStamp()
	}
	if s.CommandBuffer != nil {
		q.noteList(p)
	}
	if len(p.packets) > 0 {
		q.writeProgram(p, s, kernargs, s.Signal && !ownPacket)
	} else if s.Timed {
		q.timer.start(0)
	}
	if ownPacket {
		q.writeSignal()
	}
	if packets > 0 {
		q.announce(s.Signal)
	}
	return nil
}

// provide gets what a submission needs beside room in the rings.
func (q *queue) provide(s *hal.Submission, p *program) error {
	if err := q.startServices(p); err != nil {
		return err
	}
	if len(p.cooperative) > 0 {
		if err := q.startForwarder(); err != nil {
			return err
		}
	}
	stopwatches := 0
	if s.Timed {
		stopwatches = p.commands()
	}
	if s.Stamp {
		stopwatches++
	}
	if err := q.timer.reserve(q.device.runtime, stopwatches); err != nil || len(p.scratch) == 0 {
		return err
	}
	return q.scratch.Promise(p.scratch, q.nextSignal())
}

// nextSignal returns what the queue's signal is less than once all that is submitted now has ended.
func (q *queue) nextSignal() int64 { return below(q.signals + 1) }

// announce ends a submission.
func (q *queue) announce(signal bool) {
	q.publishOrHold()
	if signal {
		q.signals, q.signalledAt = q.signals+1, q.written
		q.kernargs.makeRoomForMark(q.epoch.counter)
		q.kernargs.mark(q.signals)
	}
}

// acquiring returns the header for the first packet of some work. Packets start in order,
// so the later ones have the benefit of its acquire.
func (q *queue) acquiring(header aql.Header, private bool) aql.Header {
	if private && !q.stale {
		return header
	}
	q.stale = q.device.chip.SystemAcquire
	return header.WithAcquire(aql.ScopeSystem)
}

// signalling returns the header and the completion signal for a packet with the
// barrier bit to raise the queue's count.
func (q *queue) signalling(header aql.Header) (aql.Header, uint64) {
	return header.WithRelease(aql.ScopeSystem), q.epoch.cell.Handle()
}

func (q *queue) programOf(s *hal.Submission) (*program, error) {
	if s.CommandBuffer != nil {
		return own[*program](s.CommandBuffer)
	}
	q.single.reset()
	if s.Command == nil {
		return &q.single, nil
	}
	return &q.single, q.single.add(s.Command)
}

func endsInOrder(h aql.Header) bool { return h&aql.Barrier != 0 }

func (q *queue) hasRoom(packets uint64, signal bool) bool {
	if !signal {
		packets++ // for the signal that must follow
	}
	if q.written+packets-q.read > ringPackets {
		q.read = q.descriptor.ReadIndex.Load()
	}
	return q.written+packets-q.read <= ringPackets
}

func (q *queue) nextSlot() *aql.Packet {
	q.written++
	return &q.ring[(q.written-1)%ringPackets]
}

// write fills the next slot.
func (q *queue) write(header aql.Header, body *aql.Packet, kernargs, completion uint64) {
	slot := q.nextSlot()
	slot.Body, slot.Completion = body.Body, completion
	slot.Dispatch().KernargAddress = body.Dispatch().KernargAddress + kernargs
	q.commit(slot, header)
}

// writeProgram writes p's packets. If s is timed, each command has a signal of its own.
// Otherwise the last one raises the queue's count, if asked to.
func (q *queue) writeProgram(p *program, s *hal.Submission, kernargs uint64, signal bool) {
	if !s.Private {
		q.unflushed |= q.device.withHostVisible(^s.Unread, p.gpu)
	}
	var stopwatches []hsa.Signal
	if s.Timed {
		stopwatches = q.timer.start(p.commands())
	}
	isOneToOne := p.isOneToOne()
	for i := range p.packets {
		packet := &p.packets[i]
		header, completion := packet.Header, uint64(0)
		if i == 0 {
			header = q.acquiring(header, s.Private)
		}
		switch last := i == len(p.packets)-1; {
		case p.hasIndirect && !last && isIndirect(&p.packets[i+1]):
			if q.relay != nil {
				completion = q.relay.expect()
			}
		case len(stopwatches) > 0:
			completion, stopwatches = stopwatches[0].Cell().Handle(), stopwatches[1:]
		case last && signal:
			header, completion = q.signalling(header)
		}
		if isOneToOne {
			q.write(header, packet, kernargs, completion)
		} else {
			q.writeExpanded(p, i, header, kernargs, completion, s.Timed)
		}
	}
}

// writeExpanded is write for a packet of p that may take more slots than one.
func (q *queue) writeExpanded(p *program, packet int, header aql.Header, kernargs, completion uint64, timed bool) {
	if i, found := p.findCooperative(packet); found {
		q.writeCooperative(header, gridLaunch{start: p.cooperative[i].start, dispatch: p.packets[packet]}, kernargs, completion, timed)
	} else {
		q.write(header, &p.packets[packet], kernargs, completion)
	}
	if i, found := p.findPrinting(packet); found {
		q.writeDrain(p.prints[i].formats)
	}
}

// isIndirect reports whether the kernel of the packet before p completes it.
func isIndirect(p *aql.Packet) bool { return p.Header.Type() == aql.TypeInvalid }

// writeStamp notes the time once all earlier packets have ended. It moves no data, so it has no fence.
func (q *queue) writeStamp() {
	q.write(aql.NewHeader(aql.TypeBarrierAnd, 0)|aql.Barrier, &aql.Packet{}, 0, q.timer.stamp().Cell().Handle())
}

// writeSignal signals once all earlier packets have ended.
func (q *queue) writeSignal() {
	header, completion := q.signalling(aql.NewHeader(aql.TypeBarrierAnd, 0) | aql.Barrier)
	q.write(header, &aql.Packet{}, 0, completion)
}
