package isa

import "github.com/gohal/gohal/internal/sim/isa/decode"

// dwords is one lane's value of up to 128 bits, as packed fields.
type dwords [4]uint32

// get returns the field of up to 32 bits that starts at bit low.
func (d *dwords) get(low, width int) uint32 {
	pair := uint64(d[low/32]) | uint64(d[(low/32+1)%len(d)])<<32
	return uint32(pair >> (low % 32) & lowLanes(width))
}

// put sets a field that is still zero.
func (d *dwords) put(low int, x uint32) {
	pair := uint64(x) << (low % 32)
	d[low/32] |= uint32(pair)
	d[(low/32+1)%len(d)] |= uint32(pair >> 32)
}

// dwordsAt returns a lane of four consecutive registers.
func (w *wave) dwordsAt(first decode.Operand, lane int) (d dwords) {
	for n := range d {
		d[n] = w.reg(first + decode.Operand(n))[lane]
	}
	return d
}

// setDwords writes a lane of consecutive registers.
func (w *wave) setDwords(first decode.Operand, lane int, values []uint32) {
	for n, x := range values {
		w.reg(first + decode.Operand(n))[lane] = x
	}
}
