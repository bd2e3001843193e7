package amdgpu

import (
	"encoding/binary"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/base/fastpath"
)

var _ fastpath.Queue = (*queue)(nil)

// SubmitDispatch implements [fastpath.Queue]. It writes straight to the rings,
// without making a program first.
func (q *queue) SubmitDispatch(c *hal.Command, signal bool) error {
	if err := q.epoch.err(); err != nil {
		return err
	}
	q.device.flushHostWrites()
	k, ok := c.Function.(*kernel)
	if !ok {
		return q.Submit(&hal.Submission{Command: c, Signal: signal}) // It looks under wrappers.
	}
	if !q.hasRoom(1, signal) {
		return hal.ErrQueueFull
	}
	if k.info.PrivateBytes != 0 && !q.scratch.Covers(k.waveBytes(), q.nextSignal()) {
		return q.Submit(&hal.Submission{Command: c, Signal: signal})
	}
	args, kernargs, ok := q.kernargs.take(uint64(k.argumentBytes), max(cacheLine, uint64(k.argumentAlign)), q.epoch.counter)
	if !ok {
		return hal.ErrQueueFull
	}
	copy(args, c.Data)
	if len(c.Data) < int(k.usedBytes) {
		clear(args[len(c.Data):k.usedBytes])
	}
	params, bindings := k.info.Params, c.Bindings
	for i := range bindings {
		binary.LittleEndian.PutUint64(args[params[bindings[i].Param].Offset:], bindings[i].Range.Address)
	}
	if len(k.hidden) > 0 {
		k.putHidden(args, &c.Launch)
	}
	if k.queueOffset != absent {
		binary.LittleEndian.PutUint64(args[k.queueOffset:], q.descriptor.Address())
	}
	header, completion := commandHeader(true, false)|aql.NewHeader(aql.TypeDispatch, uint16(c.Launch.Dimensions)), uint64(0)
	if signal {
		header, completion = q.signalling(header)
	}
	q.descriptor.SetWriteIndex(q.written + 1)
	slot := q.nextSlot()
	slot.Body, slot.Completion = [len(slot.Body)]uint32{}, completion
	slot.Dispatch().KernargAddress = kernargs
	k.describe(slot.Dispatch(), q.single.gpu, &c.Launch)
	slot.Publish(header)
	q.announce(signal)
	return nil
}

// Submit implements [hal.Queue]. All that can fail comes before the first packet,
// because a slot that is claimed and never filled stalls the queue for good.
func (q *queue) Submit(s *hal.Submission) error {
	if err := q.epoch.err(); err != nil {
		return err
	}
	if !s.Stamp {
		q.device.flushHostWrites()
	}
	p, err := q.programOf(s)
	if err != nil {
		return err
	}
	q.awaited = q.awaited[:0]
	for _, wait := range s.Waits {
		other, err := own[*epoch](wait.Semaphore)
		if err != nil {
			return err
		}
		q.awaited = append(q.awaited, other)
	}
	// Packets can end in any order, so the signal needs one with the barrier bit.
	ownPacket := s.Signal && (s.Timed || len(p.packets) == 0 || !endsInOrder(p.packets[len(p.packets)-1].Header))
	first := q.written + uint64(len(s.Waits))
	if s.Stamp {
		first++
	}
	packets := first - q.written + uint64(len(p.packets))
	if ownPacket {
		packets++
	}
	if !q.hasRoom(packets, s.Signal) {
		return hal.ErrQueueFull
	}
	if s.Timed || s.Stamp || len(p.scratch) > 0 {
		if err := q.provide(s, p); err != nil {
			return err
		}
	}
	kernargs, ok := q.writeArguments(p, s, first)
	if !ok {
		return hal.ErrQueueFull
	}

	q.descriptor.SetWriteIndex(q.written + packets)
	for i, other := range q.awaited {
		q.writeWait(other, s.Waits[i].Value)
	}
	if s.Stamp {
		q.writeStamp()
	}
	if s.Timed {
		q.writeTimed(p.packets, kernargs, q.timer.start(p.commands()))
	} else {
		q.writePackets(p.packets, kernargs, s.Signal && !ownPacket)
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
	q.hardware.Doorbell(q.written - 1)
	if signal {
		q.signals++
		q.kernargs.makeRoomForMark(q.epoch.counter)
		q.kernargs.mark(q.signals)
	}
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

// write fills the next slot. The device may take a packet the moment its header
// is valid, doorbell or not, so the header goes last.
func (q *queue) write(header aql.Header, body *aql.Packet, kernargs, completion uint64) {
	slot := q.nextSlot()
	slot.Body, slot.Completion = body.Body, completion
	slot.Dispatch().KernargAddress = body.Dispatch().KernargAddress + kernargs
	slot.Publish(header)
}

// writePackets writes a program's packets. The last one signals, if asked to.
func (q *queue) writePackets(packets []aql.Packet, kernargs uint64, signal bool) {
	for i := range packets {
		packet := &packets[i]
		switch {
		case signal && i == len(packets)-1:
			header, completion := q.signalling(packet.Header)
			q.write(header, packet, kernargs, completion)
		case i+1 < len(packets) && isIndirect(&packets[i+1]):
			q.writeIndirect(packets[i:], kernargs, 0)
		case !isIndirect(packet):
			q.write(packet.Header, packet, kernargs, 0)
		}
	}
}

func isIndirect(p *aql.Packet) bool { return p.Header.Type() == aql.TypeInvalid }

// writeIndirect writes the kernel that completes an indirect dispatch, and that
// dispatch. The second is written first: the kernel may start at once.
func (q *queue) writeIndirect(pair []aql.Packet, kernargs, completion uint64) {
	first := q.written
	q.written++
	q.write(pair[1].Header, &pair[1], kernargs, completion)
	q.written = first
	var completed uint64
	if q.relay != nil {
		completed = q.relay.expect()
	}
	q.write(pair[0].Header, &pair[0], kernargs, completed)
	q.written++
}

// writeTimed writes a program's packets with a signal for each command.
func (q *queue) writeTimed(packets []aql.Packet, kernargs uint64, stopwatches []hsa.Signal) {
	for _, stopwatch := range stopwatches {
		if completion := stopwatch.Cell().Handle(); len(packets) > 1 && isIndirect(&packets[1]) {
			q.writeIndirect(packets, kernargs, completion)
			packets = packets[2:]
		} else {
			q.write(packets[0].Header, &packets[0], kernargs, completion)
			packets = packets[1:]
		}
	}
}

// writeWait holds the queue until another has reached a signal. It needs no
// fence, as every program starts with one.
func (q *queue) writeWait(other *epoch, value uint64) {
	if !other.watched.Load() {
		other.watched.Store(true)
	}
	slot, header := q.nextSlot(), aql.NewHeader(aql.TypeVendor, aql.FormatBarrierValue)|aql.Barrier
	slot.Body, slot.Completion = [len(slot.Body)]uint32{}, 0
	barrier := slot.BarrierValue()
	barrier.Signal, barrier.Condition, barrier.Value, barrier.Mask = other.cell.Handle(), aql.Less, below(value), -1
	slot.Publish(header)
}

// writeStamp notes the time once all earlier packets have ended. It moves no data, so it has no fence.
func (q *queue) writeStamp() {
	q.write(aql.NewHeader(aql.TypeBarrierAnd, 0)|aql.Barrier, &aql.Packet{}, 0, q.timer.stamp().Cell().Handle())
}

// writeSignal signals once all earlier packets have ended.
func (q *queue) writeSignal() {
	header, completion := q.signalling(aql.NewHeader(aql.TypeBarrierAnd, 0) | aql.Barrier)
	q.write(header, &aql.Packet{}, 0, completion)
}
