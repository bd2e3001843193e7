package isa

import (
	"math/bits"

	"github.com/gohal/gohal/internal/sim/isa/alu"
	"github.com/gohal/gohal/internal/sim/isa/decode"
	"github.com/gohal/gohal/internal/sim/isa/optable"
)

// destination is where a vector instruction's result goes, with its modifiers.
type destination struct {
	operand decode.Operand
	alu.Type

	part      decode.Select // which part of the register is written
	unused    decode.Unused // what becomes of the rest
	modifiers alu.OutputModifiers
	direct    bool // the result needs no conversion, so it can be computed right into the register
}

func (c *compiler) destination(in *decode.Inst, t alu.Type) destination {
	d := destination{operand: in.Dst, Type: t, part: decode.Dword}
	if t == alu.None {
		return d
	}
	if t.IsFloat() || t.IsPair() {
		d.modifiers = alu.OutputModifiers{Scale: in.OutputScale, Clamp: in.Clamp}
	}
	c.register(d.operand)
	switch half := decode.Word0 + decode.Select(in.OpSel>>3); {
	case in.SDWA != nil:
		d.part, d.unused = in.SDWA.Dst, in.SDWA.Unused
	case !t.Is16():
	case c.namesHighHalf(in, d.operand):
		d.operand &^= highHalf
		d.writeOnly(decode.Word1)
	case c.isa.KeepsOtherHalf, in.Op.Has(optable.KeepsOtherHalf), half == decode.Word1:
		d.writeOnly(half)
	}
	d.direct = !t.Is16() && !t.Is64() && d.part == decode.Dword && d.modifiers == alu.OutputModifiers{}
	return d
}

// writeOnly sends the result to a part of the register, and leaves the rest as it is.
func (d *destination) writeOnly(part decode.Select) {
	d.part, d.unused, d.direct = part, decode.Preserve, false
}

// store rounds, applies the output modifiers, and writes the enabled lanes.
func (d *destination) store(w *wave, out *result) {
	n := bits.Len64(out.enabled)
	if d.Is64() {
		d.store64(w, out, n)
		return
	}
	d.merge(w.reg(d.operand), d.words(w, out, n), out.enabled)
}

// words returns the final bits of a result that fits in one register, for the first n lanes.
func (d *destination) words(w *wave, out *result, n int) []uint32 {
	computed := out.values.vector()
	words := alu.View[uint32](computed, n)
	switch d.Type {
	case alu.F16:
		words = w.sources[0].low[:n]
		alu.RoundHalves(words, alu.View[float64](computed, n), out.mode)
	case alu.Int16:
		words = w.sources[0].low[:n]
		for i, x := range alu.View[uint16](computed, n) {
			words[i] = uint32(x)
		}
	default:
	}
	if d.needsAdjusting(out.mode) {
		alu.AdjustOutput(words, d.Type, d.modifiers, out.mode)
	}
	return words
}

func (d *destination) needsAdjusting(m alu.Mode) bool {
	return d.modifiers != alu.OutputModifiers{} || m.FlushesOutput(d.Type)
}

// merge writes words to the destination's part of the enabled lanes.
func (d *destination) merge(r *register, words []uint32, enabled uint64) {
	if d.part != decode.Dword {
		low, width := span(d.part)
		place := uint32(lowLanes(int(width))) << low
		for i, x := range words {
			switch d.unused {
			case decode.Pad:
				words[i] = x << low & place
			case decode.SignExtend:
				words[i] = uint32(signExtend(x, width)) << low
			case decode.Preserve:
				words[i] = x<<low&place | r[i]&^place
			}
		}
	}
	if enabled == lowLanes(len(words)) {
		copy(r[:], words)
		return
	}
	for i := range lanesOf(enabled) {
		r[i] = words[i]
	}
}

func (d *destination) store64(w *wave, out *result, n int) {
	if d.needsAdjusting(out.mode) {
		alu.AdjustOutput(out.values[:n], d.Type, d.modifiers, out.mode)
	}
	low, high := w.reg(d.operand), w.reg(d.operand+1)
	for first, end := range runsOf(out.enabled) {
		for i, x := range out.values[first:end] {
			low[first+i], high[first+i] = uint32(x), uint32(x>>32)
		}
	}
}
