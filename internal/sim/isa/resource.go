package isa

import (
	"errors"
	"math"

	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/sim/isa/decode"
)

// descriptor is a buffer descriptor, which AMD's manuals also call a V#.
type descriptor [4]uint32

func (w *wave) descriptor(o decode.Operand) descriptor { return descriptor(w.S[o:]) }

func (d *descriptor) base() uint64        { return uint64(d[0]) | uint64(field(d[1], 0, 16))<<32 }
func (d *descriptor) stride() uint64      { return uint64(field(d[1], 16, 14)) }
func (d *descriptor) records() uint64     { return uint64(d[2]) }
func (d *descriptor) indexStride() uint64 { return 8 << field(d[3], 21, 2) }
func (d *descriptor) addsLane() bool      { return field(d[3], 23, 1) != 0 }

// format returns the format of the buffer's elements, as a typed instruction would encode it.
func (d *descriptor) format(layout chip.Generation) uint32 {
	switch layout {
	case chip.GFX9:
		return d.dataFormat() | field(d[3], 12, 3)<<4
	case chip.GFX10:
		return field(d[3], 12, 7)
	}
	return field(d[3], 12, 6)
}

// bound reports whether the descriptor has a format. Without one it stands for no buffer, and nothing is in range.
func (d *descriptor) bound(layout chip.Generation) bool {
	return choose(layout == chip.GFX9, d.dataFormat(), d.format(layout)) != 0
}

// dataFormat is the part of gfx9's format that gives the widths of the channels.
func (d *descriptor) dataFormat() uint32 { return field(d[3], 15, 4) }

// resource is a buffer as one instruction sees it. Every generation's range check comes down to its two limits.
type resource struct {
	base    uint64 // with the instruction's scalar offset
	stride  uint64
	addLane bool // the lane's number is added to the index
	// isScratch is set if this is the wave's private memory, which nothing else can see.
	isScratch bool

	// A swizzled buffer interleaves indexStride records, in elements of 4 or 16 bytes. In any other both are 0.
	indexStride, element uint64

	indexLimit uint64 // an index must be below it
	endLimit   uint64 // the offset in a record at which an access ends must not be above it
}

const unlimited = math.MaxUint64

func (r *resource) inRange(index, end uint64) bool { return index < r.indexLimit && end <= r.endLimit }

// address returns where an offset in a record lies.
func (r *resource) address(index, offset uint64) uint64 {
	if r.indexStride == 0 {
		return r.base + index*r.stride + offset
	}
	group, within := index/r.indexStride, offset&(r.element-1)
	return r.base + (group*r.stride+offset-within)*r.indexStride + index%r.indexStride*r.element + within
}

// bufferUse is what an instruction adds to the meaning of a descriptor.
type bufferUse struct {
	indexed   bool   // a register holds an index
	formatted bool   // the access converts from or to the buffer's format
	unit      uint64 // the size of the pieces that are checked one by one
}

var errSwizzle = errors.New("the buffer descriptor has a reserved swizzle mode")

// decode sets r, which is zero, from the descriptor in the registers from o on.
func (r *resource) decode(w *wave, o decode.Operand, soffset uint64, use bufferUse) {
	d, layout := (*descriptor)(w.S[o:]), w.processor.chip.BufferLayout
	r.base, r.stride, r.addLane, r.indexLimit, r.endLimit = d.base()+soffset, d.stride(), d.addsLane(), unlimited, unlimited
	if w.processor.chip.ISA.StrideScale {
		r.stride *= [...]uint64{1, 4, 8, 32}[field(d[3], 18, 2)]
	}
	r.isScratch = r.addLane && d.base()-w.slot < w.slotSize
	switch swizzle := d[1] >> 30; layout {
	case chip.GFX9:
		r.decodeGFX9(d, soffset, use)
		return
	case chip.GFX10:
		r.swizzle(d, swizzle>>1 != 0, 4)
	default:
		if swizzle == 2 {
			w.failIllegal(errSwizzle)
		}
		r.swizzle(d, swizzle != 0 && (use.indexed || r.addLane), choose[uint64](swizzle == 3, 16, 4))
		r.addLane = r.addLane && !use.indexed
	}
	r.selectCheck(d, soffset, layout, use)
}

func (r *resource) swizzle(d *descriptor, enabled bool, element uint64) {
	if enabled {
		r.indexStride, r.element = d.indexStride(), element
	}
}

// decodeGFX9 infers the kind of buffer from how it is used, since gfx9's descriptor does not say.
func (r *resource) decodeGFX9(d *descriptor, soffset uint64, use bufferUse) {
	swizzled := d[1]>>31 != 0
	r.swizzle(d, swizzled && r.addLane, 4)
	switch {
	case !d.bound(chip.GFX9) && (use.formatted || !r.addLane):
		r.indexLimit = 0
	case use.indexed && r.stride != 0:
		r.indexLimit = d.records()
	case use.indexed || !r.addLane:
		r.endLimit = d.records() - min(soffset, d.records())
	}
	r.addLane = r.addLane && (swizzled || !use.indexed)
	if r.addLane && !use.formatted { // the format then holds the stride's upper bits
		r.stride |= uint64(d.dataFormat()) << 14
	}
}

// selectCheck applies the field OOB_SELECT of gfx10 and later.
func (r *resource) selectCheck(d *descriptor, soffset uint64, layout chip.Generation, use bufferUse) {
	const indexAndOffset, indexOnly, emptyOnly = 0, 1, 2
	switch check, records := field(d[3], 28, 2), d.records(); {
	case !d.bound(layout):
		r.indexLimit = 0
	case check == indexAndOffset && layout == chip.GFX10: // only the start must lie in the record
		r.indexLimit, r.endLimit = records, r.stride+use.unit-1
	case check == indexAndOffset:
		r.indexLimit, r.endLimit = records, r.stride
	case check == indexOnly:
		r.indexLimit = records
	case check == emptyOnly:
		r.indexLimit = choose[uint64](records == 0, 0, unlimited)
	case r.indexStride != 0 && r.stride != 0:
		r.indexLimit, r.endLimit = records-min(soffset, records), r.stride
	default:
		r.endLimit = records - min(soffset, records)
	}
}
