package amdgpu

import (
	"encoding/binary"
	"math"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/base/fastpath"
)

var _ fastpath.Queue = (*queue)(nil)

// SubmitDispatch implements [fastpath.Queue]. It writes straight to the rings,
// without making a program first. It does not look for a fault: a stopped queue only ignores
// the packet, and its semaphore tells.
func (q *queue) SubmitDispatch(c *hal.Command, signal, private bool) error {
	k, ok := c.Function.(*kernel)
	if !ok || q.dma.unawaited != nil {
		return q.submitSlowly(c, signal, private)
	}
	data := c.Data
	if !k.isPlain {
		if k.services != nil || k.info.PrivateBytes != 0 && !q.scratch.Covers(k.waveBytes(), q.nextSignal()) {
			return q.submitSlowly(c, signal, private)
		}
		data = q.withHidden(k, c)
	}
	q.mu.Lock()
	// Most dispatches find room for their packet, a signal's and their arguments without asking the GPU.
	if q.written+2-q.read > ringPackets || !q.kernargs.fits(k.argumentBytes, k.argumentAlign) {
		if !q.hasRoom(1, signal) || !q.makeKernargRoom(k.argumentBytes, k.argumentAlign) {
			q.mu.Unlock()
			return hal.ErrQueueFull
		}
	}
	header, completion := q.acquiring(commandHeader(true)|aql.NewHeader(aql.TypeDispatch, uint16(c.Launch.Dimensions)), private), uint64(0)
	if signal {
		header, completion = q.signalling(header)
	}
	offset, slot := q.takeFitting(k.argumentBytes), q.nextSlot()
	slot.Body, slot.Completion = [len(slot.Body)]uint32{}, completion
	slot.Dispatch().KernargAddress = q.kernargs.address + offset
	k.describe(slot.Dispatch(), q.single.gpu, &c.Launch)
	describeGrid(slot.Dispatch(), &c.Launch)
	copy(q.kernargs.bytes[offset:], data)
	switch {
	case signal || q.doorbell == nil:
		q.commit(slot, header)
		q.announce(signal)
	case q.unflushed == 0: // So nothing is held.
		q.hold.published = q.written
		q.descriptor.Submit(slot, header, q.written, q.doorbell)
	case q.written < q.hold.limit: // It joins the packets that are held.
		slot.Publish(header)
	default:
		q.commit(slot, header)
		q.publishOrHold()
	}
	q.mu.Unlock()
	return nil
}

// submitSlowly is SubmitDispatch through Submit, which looks under wrappers, waits for a DMA
// copy, finds scratch and starts services.
func (q *queue) submitSlowly(c *hal.Command, signal, private bool) error {
	return q.Submit(&hal.Submission{Command: c, Signal: signal, Private: private, Unread: math.MaxUint64})
}

// withHidden returns c's arguments with the hidden ones, in scratch memory. The ring may be
// write-combined, where each byte should be written once and in order.
func (q *queue) withHidden(k *kernel, c *hal.Command) []byte {
	if len(q.block) < int(k.argumentBytes) {
		q.block = make([]byte, k.argumentBytes)
	}
	args := q.block[:k.argumentBytes]
	used := max(copy(args, c.Data), int(k.usedBytes))
	clear(args[len(c.Data):used])
	if len(k.hidden) > 0 {
		k.putHidden(args, &c.Launch)
	}
	if k.queueOffset != absent {
		binary.LittleEndian.PutUint64(args[k.queueOffset:], q.descriptor.Address())
	}
	return args[:used]
}
