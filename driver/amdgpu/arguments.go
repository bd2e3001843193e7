package amdgpu

import (
	"encoding/binary"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/raw"
)

// execution is what a program's arguments depend on.
type execution struct {
	queue   *queue
	table   []hal.Range
	scalars []uint64
	// first is the index of the program's first packet.
	first uint64
}

// placeArguments gives p's arguments a place where the GPU can read them, and returns its address.
func (q *queue) placeArguments(p *program, s *hal.Submission, first uint64) (address uint64, err error) {
	if len(p.packets) == 0 {
		return 0, nil
	}
	e := execution{queue: q, table: s.Table, scalars: s.Scalars, first: first}
	if s.CommandBuffer != nil {
		if image, err := p.imageFor(&e); err != nil {
			return 0, err
		} else if image != nil {
			return image.address, nil
		}
	}
	args, address, ok := q.takeKernargs(p.extent, p.align)
	if !ok {
		return 0, hal.ErrQueueFull
	}
	p.write(args, address, &e)
	return address, nil
}

// write puts all of p's arguments into args, which the GPU finds at address.
func (p *program) write(args []byte, address uint64, e *execution) {
	copy(args, p.args)
	for _, patch := range p.slots {
		patch.apply(args, e)
	}
	for _, patch := range p.scalars {
		patch.apply(args, e)
	}
	for _, l := range p.links {
		l.apply(args, address, e)
	}
}

// slotPatch puts the address of a binding table's entry, plus offset, into args.
type slotPatch struct {
	at, slot uint32
	offset   uint64
}

func (p slotPatch) apply(args []byte, e *execution) {
	binary.LittleEndian.PutUint64(args[p.at:], e.table[p.slot].Address+p.offset)
}

// scalarPatch puts the lowest size bytes of a submission's scalar into args.
type scalarPatch struct{ at, size, slot uint32 }

func (p scalarPatch) apply(args []byte, e *execution) {
	raw.PutLow(args[p.at:][:p.size], e.scalars[p.slot])
}

// link puts an address within the queue into args.
type link struct {
	at, value uint32
	kind      linkKind
}

type linkKind uint8

const (
	linkArgs        linkKind = iota // of offset value in args
	linkPacket                      // of packet number value
	linkQueue                       // of the queue's descriptor
	linkHostcall                    // of its hostcall buffer
	linkPrintBuffer                 // of its buffer for printf
)

func (l link) apply(args []byte, address uint64, e *execution) {
	value := address + uint64(l.value)
	switch l.kind {
	case linkPacket:
		value = e.queue.ring[(e.first+uint64(l.value))%ringPackets].Address()
	case linkQueue:
		value = e.queue.descriptor.Address()
	case linkHostcall:
		value = e.queue.hostcalls.Load().address
	case linkPrintBuffer:
		value = e.queue.printer.address
	}
	binary.LittleEndian.PutUint64(args[l.at:], value)
}
