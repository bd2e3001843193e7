package isa

import "math"

// stripe is memory that lanes use at a fixed distance from each other, as when they read a
// column of a matrix. Each of count lanes has 64 bytes, and uses the same ones among them.
//
// Neighbouring columns fall in one stripe. So a [byteSet] gathers them there, and marks
// its pages once for them all, instead of touching a page for each lane of each access.
type stripe struct {
	stripeShape
	bytes uint64 // a bit for each of a lane's 64
}

type stripeShape struct {
	addr          uint64 // of the first lane's bytes; a multiple of 64
	stride, count uint32
}

// stripeCache holds the stripes that are not yet in a set's pages.
type stripeCache struct {
	slots [1 << stripeBits]stripe
	used  []uint16 // the indices of the slots that have any bytes
}

const stripeBits = 9

// addStrided adds count values of size bytes, stride apart.
func (s *byteSet) addStrided(addr, size uint64, stride, count uint32) {
	if addr%64+size > 64 {
		for i := range uint64(count) {
			s.add(addr+i*uint64(stride), size)
		}
		return
	}
	shape := stripeShape{addr &^ 63, stride, count}
	index := spread(shape.addr, stripeBits)
	slot := &s.stripes.slots[index]
	if slot.bytes == 0 {
		s.stripes.used = append(s.stripes.used, uint16(index))
		slot.stripeShape = shape
	} else if slot.stripeShape != shape {
		s.mark(*slot)
		*slot = stripe{stripeShape: shape}
	}
	slot.bytes |= math.MaxUint64 >> (64 - size) << (addr % 64)
}

// flushStripes moves all stripes to the pages.
func (s *byteSet) flushStripes() {
	for _, index := range s.stripes.used {
		s.mark(s.stripes.slots[index])
		s.stripes.slots[index] = stripe{}
	}
	s.stripes.used = s.stripes.used[:0]
}

func (s *byteSet) mark(x stripe) {
	for addr := x.addr; x.count > 0; addr, x.count = addr+uint64(x.stride), x.count-1 {
		*s.word(addr) |= x.bytes << (addr % 64)
		if rest := x.bytes >> (64 - addr%64); rest != 0 {
			*s.word(addr + 64) |= rest
		}
	}
}
