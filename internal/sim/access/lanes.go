package access

import (
	"iter"
	"math/bits"
)

// Lanes is where the lanes of one instruction access memory: Size bytes each, at Base plus an offset.
type Lanes struct {
	Base    uint64
	Size    uint32
	Active  uint64 // a bit for each lane; never zero
	Offsets *[64]uint32
	// Lowest and Highest bound the active lanes' offsets.
	Lowest, Highest uint32
}

// Addr returns a lane's address.
func (l *Lanes) Addr(lane int) uint64 { return l.Base + uint64(l.Offsets[lane]) }

// Bounds returns a range that holds all the bytes.
func (l *Lanes) Bounds() (addr, end uint64) {
	return l.Base + uint64(l.Lowest), l.Base + uint64(l.Highest) + uint64(l.Size)
}

// Ranges yields the start and end of the bytes, with those of neighbouring lanes joined. They may overlap.
func (l *Lanes) Ranges() iter.Seq2[uint64, uint64] {
	return func(yield func(addr, end uint64) bool) {
		size := uint64(l.Size)
		start := l.Addr(bits.TrailingZeros64(l.Active) & 63)
		end := start + size
		for rest := l.Active & (l.Active - 1); rest != 0; rest &= rest - 1 {
			addr := l.Addr(bits.TrailingZeros64(rest) & 63)
			if addr-start <= end-start {
				end = max(end, addr+size)
				continue
			}
			if !yield(start, end) {
				return
			}
			start, end = addr, addr+size
		}
		yield(start, end)
	}
}

// Touching returns the active lanes that use any of the bytes from addr to end.
func (l *Lanes) Touching(addr, end uint64) (lanes uint64) {
	for rest := l.Active; rest != 0; rest &= rest - 1 {
		if own := l.Addr(bits.TrailingZeros64(rest) & 63); own < end && addr < own+uint64(l.Size) {
			lanes |= rest & -rest
		}
	}
	return lanes
}
