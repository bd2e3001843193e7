package isa

import (
	"fmt"

	"github.com/gohal/gohal/internal/base/floats"
	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/isa/decode"
	"github.com/gohal/gohal/internal/sim/isa/optable"
)

// formattedOp is a buffer instruction that converts between registers and a buffer's format.
// The element passes through the spare registers, as it is in memory.
type formattedOp struct {
	decode.Address
	typed      bool // the instruction names the format, in place of the descriptor
	registers  decode.Operand
	components int
	first      int // the bit of the registers at which the first component starts
	width      int // of a component
	repeatsX   bool
	// bySize moves an element. The format, and so its size, may be known only when the instruction runs.
	bySize map[int]step
}

var componentCounts = map[string]int{"x": 1, "xy": 2, "xyz": 3, "xyzw": 4}

func (c *compiler) formatted(in *decode.Inst, kind access.Kind) step {
	o := &formattedOp{
		Address: in.Address, typed: in.Format == decode.MTBUF, registers: in.Dst, components: argument(c, in, componentCounts),
		first: choose(in.Op.Has(optable.HighHalf), 16, 0), width: choose(in.Op.Has(optable.HalfChannels), 16, 32),
		repeatsX: c.isa.FormattedStoreRepeatsX, bySize: map[int]step{},
	}
	for _, size := range [...]int{1, 2, 4, 8, 12, 16} {
		t := spareTransfer(kind, uint64(size))
		t.scope = c.scope(kind, in)
		o.bySize[size] = c.newBufferOp(in, t, true).execute
	}
	if !in.ToLDS {
		return choose(kind == access.Read, o.load, o.store)
	}
	if kind != access.Read || o.components != 1 || o.width != 32 {
		c.refuse(errModifier)
	}
	o.registers = vectorSpare
	return sequence(o.load, c.spareInLDS(in, access.Write, 4))
}

// selectors says where each of four components comes from. It is a descriptor's DST_SEL.
type selectors [4]uint32

const (
	selectOne = 1 // 0 selects zero
	selectX   = 4 // then Y, Z and W
)

// format returns the format of the elements, and the order of their channels.
func (o *formattedOp) format(w *wave) (f bufferFormat, order selectors) {
	d, layout := w.descriptor(o.SBase), w.processor.chip.BufferLayout
	if !d.bound(layout) { // every lane will be out of range, so any format does
		return bufferFormat{dataFormats[0].widths, channelUint}, selectors{selectX}
	}
	number := choose(o.typed, uint32(o.BufferFormat), d.format(layout))
	f, ok := findBufferFormat(layout, number)
	if !ok {
		w.failIllegal(fmt.Errorf("buffer format %d: %w", number, errOperand))
	}
	for i := range order {
		if !o.typed {
			order[i] = field(d[3], 3*uint(i), 3)
		} else if i < len(f.widths) {
			order[i] = selectX + uint32(i)
		}
	}
	return f, order
}

func (o *formattedOp) load(w *wave) {
	f, order := o.format(w)
	o.bySize[f.size()](w)
	to, end := f.inRegister(o.width), o.first+o.components*o.width
	one, keepsOtherHalf := to.encode(1, floats.NearestEven), !w.processor.chip.D16ClearsOtherHalf()
	for lane := range lanesOf(w.exec()) {
		var result dwords
		channels := f.unpack(w.dwordsAt(vectorSpare, lane), to)
		for i, selector := range order[:o.components] {
			if selector >= selectX { // a format with fewer than four channels repeats them
				result.put(o.first+i*o.width, channels[int(selector-selectX)%len(f.widths)])
			} else if selector == selectOne {
				result.put(o.first+i*o.width, one)
			}
		}
		if keepsOtherHalf && o.components*o.width%32 != 0 {
			old, other := w.dwordsAt(o.registers, lane), choose(o.first == 0, end, 0)
			result.put(other, old.get(other, 16))
		}
		w.setDwords(o.registers, lane, result[:(end+31)/32])
	}
}

func (o *formattedOp) store(w *wave) {
	f, order := o.format(w)
	if !order.canStore(len(f.widths)) {
		w.failIllegal(fmt.Errorf("a formatted store with the selectors %v: %w", order, errUnsupported))
	}
	from := f.inRegister(o.width)
	for lane := range lanesOf(w.exec()) {
		var channels dwords
		data := w.dwordsAt(o.registers, lane)
		for i := range f.widths {
			if component := int(order[i] - selectX); component < o.components {
				channels[i] = data.get(o.first+component*o.width, o.width)
			} else if o.repeatsX {
				channels[i] = data.get(o.first, o.width)
			}
		}
		element := f.pack(channels, from)
		w.setDwords(vectorSpare, lane, element[:])
	}
	o.bySize[f.size()](w)
}

// canStore reports whether a store puts each channel where a load would find it. With other
// selectors hardware follows rules that no manual gives.
func (s selectors) canStore(channels int) bool {
	const x, y, z, w = selectX, selectX + 1, selectX + 2, selectX + 3
	switch channels {
	case 1:
		return s[0] == x
	case 2:
		return s[0] == x && s[1] == y && s[2] < x
	case 3:
		return s[0] == x && s[1] == y && s[2] == z
	}
	return s == selectors{x, y, z, w} || s == selectors{z, y, x, w} || s == selectors{w, z, y, x}
}
