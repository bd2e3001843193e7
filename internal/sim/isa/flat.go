package isa

import (
	"cmp"
	"math/bits"

	"github.com/gohal/gohal/internal/sim/isa/alu"
	"github.com/gohal/gohal/internal/sim/isa/decode"
	"github.com/gohal/gohal/internal/sim/isa/optable"
)

// flatAddressing is the addressing of the flat, global and scratch formats.
func (c *compiler) flatAddressing(in *decode.Inst, t *transfer) step {
	base, vaddr, offset := c.scalarSource(in.SBase, alu.U64, 0), in.VAddr, uint64(in.Imm)
	switch {
	case in.Format == decode.FLAT:
		general := func(w *wave) { t.flat(w, w.addressPairs(vaddr, offset), offset) }
		return c.atPairs(t, vaddr, offset, general)
	case in.Format == decode.SCRATCH:
		return func(w *wave) { t.private(w, w.addressOffsets(vaddr, 0, uint32(base.read(w)+offset)), w.flatScratch()) }
	case in.Op.Has(optable.ByLane):
		return func(w *wave) { t.global(w, w.addressLanes(base.read(w)+offset), packedDwords) }
	case in.SBase == decode.None:
		general := func(w *wave) { t.global(w, w.addressPairs(vaddr, offset), packedDwords) }
		return c.atPairs(t, vaddr, offset, general)
	}
	general := func(w *wave) { t.global(w, w.addressOffsets(vaddr, base.read(w)+offset, 0), packedDwords) }
	return c.atOffsets(t, vaddr, 0, func(w *wave) (uint64, bool) { return base.read(w) + offset, true }, general)
}

// The address methods compute w.addresses for the active lanes, and return the mask of those lanes.

// addressPairs adds offset to a 64-bit address in a pair of registers.
func (w *wave) addressPairs(vaddr decode.Operand, offset uint64) uint64 {
	exec, low, high := w.exec(), w.reg(vaddr), w.reg(vaddr+1)
	for i := range w.addresses[:bits.Len64(exec)] {
		w.addresses[i] = (uint64(low[i]) | uint64(high[i])<<32) + offset
	}
	return exec
}

// addressOffsets adds offset to a register, wrapping at 32 bits, and then adds base.
// A missing register counts as 0.
func (w *wave) addressOffsets(vaddr decode.Operand, base uint64, offset uint32) uint64 {
	exec := w.exec()
	addresses := w.addresses[:bits.Len64(exec)]
	if vaddr == decode.None {
		fill(addresses, base+uint64(offset))
		return exec
	}
	for i, x := range w.reg(vaddr)[:len(addresses)] {
		addresses[i] = base + uint64(x+offset)
	}
	return exec
}

// addressLanes gives the lanes consecutive dwords, from base on.
func (w *wave) addressLanes(base uint64) uint64 {
	for i := range w.addresses {
		w.addresses[i] = base + 4*uint64(i)
	}
	return w.exec()
}

// flat sends each lane to LDS, scratch or global memory, by the aperture that its
// address lies in. As in hardware, the instruction's offset is ignored for that choice.
func (t *transfer) flat(w *wave, lanes, offset uint64) {
	var local, private uint64
	for i := range lanesOf(lanes) {
		switch (w.addresses[i] - offset) >> 32 {
		case w.launch.LDSAperture >> 32:
			local |= 1 << i
		case w.launch.ScratchAperture >> 32:
			private |= 1 << i
		default:
			continue
		}
		w.addresses[i] = uint64(uint32(w.addresses[i]))
	}
	if local != 0 {
		w.noteFlatToLDS(local == lanes)
		cmp.Or(t.inLDS, t).local(w, local)
	}
	if private != 0 {
		t.private(w, private, w.flatScratch())
	}
	t.global(w, lanes&^local&^private, packedDwords)
}
