package amdgpu

import (
	"errors"
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa"
)

var _ hal.LocatingQueue = (*queue)(nil)

// placedList says where in a queue the packets of a command buffer were put.
type placedList struct {
	// program is its serial number. A pointer would keep a closed one in the heap.
	program uint64
	// first is the index of its first packet, and signal the count that follows its last.
	first, signal uint64
}

// noteList remembers that the next packets are p's. mu is held.
func (q *queue) noteList(p *program) {
	if len(q.lists) == cap(q.lists) { // Only now is it worth a look at the count, which the GPU writes.
		count := q.epoch.count()
		q.lists = slices.DeleteFunc(q.lists, func(l placedList) bool { return l.signal <= count })
		q.lists = slices.Grow(q.lists, len(q.lists)+16)
	}
	q.lists = append(q.lists, placedList{program: p.serial, first: q.written, signal: q.signals + 1})
}

// Suspects implements [hal.LocatingQueue].
func (q *queue) Suspects(commands hal.CommandBuffer) (suspects []int) {
	p, err := own[*program](commands)
	if err != nil {
		return nil
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	isSuspect, count := q.suspicion(), q.epoch.count()
	for _, l := range q.lists {
		if l.program != p.serial || l.signal <= count {
			continue
		}
		command := -1
		var run packetRun
		for i := range p.packets {
			index := l.first + p.place(i)
			if index >= run.end {
				run = packetRun{index, l.first + p.place(p.runEnd(i))}
			}
			if !isIndirect(&p.packets[i]) {
				command++
			}
			if isSuspect(index, run) {
				suspects = append(suspects, command)
			}
		}
	}
	slices.Sort(suspects)
	return slices.Compact(suspects)
}

// packetRun is the packets from one with the barrier bit up to the next, which may overlap each other.
type packetRun struct{ first, end uint64 }

// runEnd returns the next packet after one that has the barrier bit. What follows a program always starts with one.
func (p *program) runEnd(from int) int {
	end := from + 1
	for end < len(p.packets) && !endsInOrder(p.packets[end].Header) && !isIndirect(&p.packets[end]) {
		end++
	}
	return end
}

// suspicion returns a function that reports whether an unfinished packet may have caused the fault.
func (q *queue) suspicion() func(packet uint64, run packetRun) bool {
	if f := q.forwarder; f != nil && f.running.Load() != 0 && (q.failed.Load() || q.device.halted.Load()) {
		signal := f.running.Load() - 1 // The queue itself stands still, after that packet.
		return func(packet uint64, _ packetRun) bool { return packet == signal }
	}
	fault, _ := errors.AsType[*hal.FaultError](q.epoch.err())
	if locator, ok := q.device.runtime.(hsa.FaultLocator); ok {
		if culprits, known := locator.Culprits(fault, q.descriptor.BaseAddress); known {
			return func(packet uint64, _ packetRun) bool { return slices.Contains(culprits, packet) }
		}
	}
	// A queue's own error halts its waves, so nothing starts past the next barrier. A page fault names
	// no queue, and comes by an interrupt: its kernel may have ended by then, and others begun.
	halted := q.device.halted.Load()
	ownError := q.failed.Load() && !halted
	if q.device.queueFailed.Load() && !ownError && !halted {
		return func(uint64, packetRun) bool { return false }
	}
	// The packets before the read index have started. Software that relays them takes them sooner.
	read, direct := q.descriptor.ReadIndex.Load(), q.relay == nil
	return func(_ uint64, run packetRun) bool {
		ended := ownError && direct && run.end < read
		waiting := direct && !q.device.chip.LaggingReadIndex && run.first > read
		return !ended && !waiting
	}
}
