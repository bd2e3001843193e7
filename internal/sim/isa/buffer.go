package isa

import (
	"fmt"

	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/isa/alu"
	"github.com/gohal/gohal/internal/sim/isa/decode"
)

// resource is a decoded buffer descriptor, which AMD's manuals also call a V#.
type resource struct {
	base        uint64
	stride      uint64
	records     uint64
	indexStride uint64 // 0 unless swizzled
	addLane     bool   // the lane's number is added to the index
	layout      chip.Generation
	outOfBounds uint32 // which range check applies; the gfx9 layout has no choice
}

func (w *wave) resource(o decode.Operand) resource {
	r := resource{
		base: w.pair(o) & lowLanes(48), stride: uint64(field(w.s[o+1], 16, 14)), records: uint64(w.s[o+2]),
		addLane: field(w.s[o+3], 23, 1) != 0, outOfBounds: field(w.s[o+3], 28, 2), layout: w.processor.chip.BufferLayout,
	}
	swizzle := choose(r.layout == chip.GFX11, w.s[o+1]>>30, w.s[o+1]>>31)
	if swizzle > 1 {
		w.failIllegal(fmt.Errorf("swizzling by more than a dword: %w", errUnsupported))
	}
	r.indexStride = uint64(swizzle) * 8 << field(w.s[o+3], 21, 2)
	return r
}

// inRange reports whether an access to a record, ending at the byte offset end,
// passes the range check. The instruction's scalar offset is not part of end.
func (r *resource) inRange(indexed bool, index, end uint64) bool {
	if r.layout == chip.GFX9 {
		if indexed && r.stride != 0 {
			return index < r.records
		}
		return end <= r.records*max(r.stride, 1) || r.addLane && !indexed
	}
	const structured, byIndex, unchecked = 0, 1, 2
	switch {
	case r.outOfBounds == byIndex:
		return index < r.records
	case r.outOfBounds == unchecked:
		return r.records != 0
	case r.outOfBounds == structured, r.indexStride != 0 && r.stride != 0:
		return index < r.records && end <= r.stride
	}
	return end <= r.records
}

// byteOffset returns the distance from the base to an offset in a record. A swizzled
// buffer interleaves the dwords of indexStride records.
func (r *resource) byteOffset(index, offset uint64) uint64 {
	if r.indexStride == 0 {
		return index*r.stride + offset
	}
	return (index/r.indexStride*r.stride+offset&^3)*r.indexStride + index%r.indexStride*4 + offset%4
}

// bufferOp is a buffer instruction.
type bufferOp struct {
	decode.Address
	transfer *transfer
	soffset  scalarSource
	offset   uint32
}

func (c *compiler) bufferMemory(in *decode.Inst) step {
	if run := c.cacheControl(in); run != nil {
		return run
	}
	op := &bufferOp{
		Address: in.Address, transfer: c.vectorTransfer(in),
		soffset: c.scalarSource(in.SOffset, alu.Int32, 0), offset: uint32(in.Imm),
	}
	return thenToLDS(op.execute, in)
}

// cacheControl compiles the invalidations and write-backs. It returns nil for other instructions.
func (c *compiler) cacheControl(in *decode.Inst) step {
	scope := choose(c.isa.ScopeBits, c.scope(access.Read, in), access.ScopeSystem)
	switch in.Op.Name {
	case "buffer_wbl2":
		return func(w *wave) { w.release(scope) }
	case "buffer_inv", "buffer_invl2", "buffer_gl1_inv":
	case "buffer_wbinvl1", "buffer_wbinvl1_vol":
		scope = access.ScopeAgent
	case "buffer_gl0_inv":
		scope = access.ScopeCached
	default:
		return nil
	}
	return func(w *wave) { w.acquire(scope) }
}

func (o *bufferOp) execute(w *wave) {
	r, t := w.resource(o.SBase), o.transfer
	base, stride := r.base+uint64(uint32(o.soffset.read(w))), max(4*r.indexStride, packedDwords)
	var inside uint64
	var dwords [maxLanes]uint8 // for a lane that is not wholly inside, how many of its dwords are
	for i := range lanesOf(w.exec()) {
		index, offset := o.position(w, &r, i)
		w.addresses[i] = base + r.byteOffset(index, offset)
		if r.inRange(o.Indexed, index, offset+t.size) {
			inside |= 1 << i
			continue
		}
		for end := uint64(4); end < t.size && t.kind != access.Atomic; end += 4 {
			dwords[i] += uint8(bit(r.inRange(o.Indexed, index, offset+end)))
		}
	}
	perform := (*transfer).global
	if r.addLane && r.indexStride != 0 && r.base-w.slot < w.slotSize { // the buffer is the wave's scratch
		perform = (*transfer).withinSlot
	}
	perform(t, w, inside, stride)
	for i := range lanesOf(w.exec() &^ inside) {
		addr := w.addresses[i]
		t.outOfRange(w, 1<<i)
		if dwords[i] != 0 {
			partial := *t
			partial.size, w.addresses[i] = 4*uint64(dwords[i]), addr
			perform(&partial, w, 1<<i, stride)
		}
	}
}

// position returns the record that a lane addresses, and its offset in that record.
func (o *bufferOp) position(w *wave, r *resource, lane int) (index, offset uint64) {
	next, bytes := o.VAddr, o.offset
	if o.Indexed {
		index, next = uint64(w.reg(next)[lane]), next+1
	}
	if o.Offset {
		bytes += w.reg(next)[lane]
	}
	return index + uint64(lane)*bit(r.addLane), uint64(bytes)
}
