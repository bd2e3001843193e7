package isa

import (
	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/isa/alu"
	"github.com/gohal/gohal/internal/sim/isa/decode"
)

// bufferOp is a transfer through a buffer descriptor.
type bufferOp struct {
	decode.Address
	soffset  scalarSource
	offset   uint32
	use      bufferUse
	transfer *transfer
	dwords   []*transfer // the transfer's parts, if each has a range check of its own
}

// bufferAddressing is the addressing of the MUBUF and MTBUF formats.
func (c *compiler) bufferAddressing(in *decode.Inst, t *transfer) step {
	o := c.newBufferOp(in, t, false)
	if o.Indexed || !o.Offset {
		return o.execute
	}
	return c.atOffsets(t, o.VAddr, o.offset, func(w *wave) (uint64, bool) {
		var r resource
		o.decode(w, &r)
		return r.base, r.indexStride == 0 && !r.addLane && r.inRange(0, uint64(w.Highest)+t.size)
	}, o.execute)
}

// newBufferOp compiles a transfer. One that is formatted or atomic is in range either wholly or not at all.
func (c *compiler) newBufferOp(in *decode.Inst, t *transfer, formatted bool) *bufferOp {
	o := &bufferOp{
		Address: in.Address, soffset: c.scalarSource(in.SOffset, alu.Int32, 0), offset: uint32(in.Imm),
		use: bufferUse{indexed: in.Indexed, formatted: formatted, unit: t.size}, transfer: t,
	}
	if t.size > 4 && t.kind != access.Atomic && !formatted {
		o.use.unit = 4
		for n := range int(t.size / 4) {
			o.dwords = append(o.dwords, t.dword(n))
		}
	}
	return o
}

func (o *bufferOp) decode(w *wave, r *resource) {
	r.decode(w, o.SBase, uint64(uint32(o.soffset.read(w))), o.use)
}

func (o *bufferOp) execute(w *wave) {
	var r resource
	o.decode(w, &r)
	t := o.transfer
	var whole, split uint64 // the lanes that are done at once, and those that are done dword by dword
	for i := range lanesOf(w.exec()) {
		index, offset := o.position(w, &r, i)
		w.addresses[i] = r.address(index, offset)
		switch crossesElements := r.element > 4 && offset%r.element+t.size > r.element; {
		case r.inRange(index, offset+t.size) && (!crossesElements || o.dwords == nil):
			whole |= 1 << i
		case o.dwords != nil && r.inRange(index, offset+4):
			split |= 1 << i
		}
	}
	r.perform(w, t, whole)
	t.outOfRange(w, w.exec()&^whole&^split)
	for i := range lanesOf(split) {
		o.byDwords(w, &r, i)
	}
}

func (o *bufferOp) byDwords(w *wave, r *resource, lane int) {
	index, offset := o.position(w, r, lane)
	for _, t := range o.dwords {
		w.addresses[lane] = r.address(index, offset)
		if offset += 4; r.inRange(index, offset) {
			r.perform(w, t, 1<<lane)
		} else {
			t.outOfRange(w, 1<<lane)
		}
	}
}

// position returns the record that a lane addresses, and its offset in that record.
// The sum of the register's offset and the instruction's wraps at 32 bits.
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

// perform does a transfer for lanes that are in range.
func (r *resource) perform(w *wave, t *transfer, lanes uint64) {
	stride := choose(r.element == 4, 4*r.indexStride, packedDwords)
	if r.isScratch {
		t.withinSlot(w, lanes, stride)
	} else {
		t.global(w, lanes, stride)
	}
}
