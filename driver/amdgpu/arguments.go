package amdgpu

import (
	"encoding/binary"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/raw"
)

// writeArguments copies p's arguments to the ring, completes them for a first
// packet at that index, and returns their address.
func (q *queue) writeArguments(p *program, s *hal.Submission, first uint64) (address uint64, ok bool) {
	if len(p.packets) == 0 {
		return 0, true
	}
	args, address, ok := q.kernargs.take(uint64(p.extent), max(cacheLine, uint64(p.align)), q.epoch.counter)
	if !ok {
		return 0, false
	}
	copy(args, p.args)
	for _, patch := range p.slots {
		binary.LittleEndian.PutUint64(args[patch.at:], s.Table[patch.slot].Address+patch.offset)
	}
	for _, patch := range p.scalars {
		raw.PutLow(args[patch.at:][:patch.size], s.Scalars[patch.slot])
	}
	for _, l := range p.links {
		value := address + uint64(l.value)
		switch l.kind {
		case linkPacket:
			value = q.ring[(first+uint64(l.value))%ringPackets].Address()
		case linkQueue:
			value = q.descriptor.Address()
		}
		binary.LittleEndian.PutUint64(args[l.at:], value)
	}
	return address, true
}
