package isa

import (
	"math"
	"math/bits"

	"github.com/gohal/gohal/internal/base/floats"
	"github.com/gohal/gohal/internal/sim/isa/alu"
	"github.com/gohal/gohal/internal/sim/isa/decode"
	"github.com/gohal/gohal/internal/sim/isa/fp"
	"github.com/gohal/gohal/internal/sim/isa/optable"
)

// destination is where a vector instruction's result goes, with its modifiers.
type destination struct {
	operand decode.Operand
	alu.Type

	part   decode.Select // which part of the register is written
	unused decode.Unused // what becomes of the rest
	scale  uint8         // the output modifier: times 1, 2, 4 or 0.5
	clamp  bool          // to [0, 1]
	direct bool          // the result needs no conversion, so it can be computed right into the register
}

func (c *compiler) destination(in *decode.Inst, t alu.Type) destination {
	d := destination{operand: in.Dst, Type: t, part: decode.Dword}
	if t == alu.None {
		return d
	}
	c.register(d.operand)
	if t.IsFloat() {
		d.scale, d.clamp = in.OutputScale, in.Clamp
	}
	switch {
	case in.SDWA != nil:
		d.part, d.unused = in.SDWA.Dst, in.SDWA.Unused
	case !t.Is16():
	case c.namesHighHalf(in, d.operand):
		d.operand, d.part, d.unused = d.operand&^highHalf, decode.Word1, decode.Preserve
	case c.isa.KeepsOtherHalf, in.Op.Has(optable.KeepsOtherHalf):
		d.part, d.unused = decode.Word0+decode.Select(in.OpSel>>3), decode.Preserve
	}
	d.direct = !t.Is16() && !t.Is64() && d.part == decode.Dword && d.scale == 0 && !d.clamp
	return d
}

// store applies the output modifiers, rounds, and writes the enabled lanes.
func (d *destination) store(w *wave, out *result) {
	n, computed := bits.Len64(out.enabled), out.values.vector()
	if d.Is64() {
		d.store64(w, out, n)
		return
	}
	words := alu.View[uint32](computed, n)
	switch d.Type {
	case alu.F32:
		modifyOutput(d, alu.View[float32](computed, n), out.mode)
	case alu.F16:
		values := alu.View[float64](computed, n)
		modifyOutput(d, values, out.mode)
		words = w.sources[0].low[:n]
		for i, x := range values {
			words[i] = roundHalf(x, out.mode)
		}
	case alu.Int16:
		words = w.sources[0].low[:n]
		for i, x := range alu.View[uint16](computed, n) {
			words[i] = uint32(x)
		}
	default:
	}
	if out.mode.FlushesOutput(d.Type) {
		fp.Flush(words, d.Format())
	}
	d.merge(w.reg(d.operand), words, out.enabled)
}

func roundHalf(x float64, m alu.Mode) uint32 {
	const largest = 65504
	if m&alu.ModeSaturateHalf != 0 && math.Abs(x) > largest && !math.IsInf(x, 0) {
		x = math.Copysign(largest, x)
	}
	return floats.Half.Encode(x, m.Rounding(alu.F16))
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
	if d.Type == alu.F64 {
		modifyOutput(d, alu.View[float64](out.values.vector(), n), out.mode)
		if out.mode.FlushesOutput(alu.F64) {
			fp.Flush(out.values[:n], floats.Double)
		}
	}
	low, high := w.reg(d.operand), w.reg(d.operand+1)
	for first, end := range runsOf(out.enabled) {
		for i, x := range out.values[first:end] {
			low[first+i], high[first+i] = uint32(x), uint32(x>>32)
		}
	}
}

func modifyOutput[T fp.Float](d *destination, values []T, m alu.Mode) {
	// Hardware ignores the scale in IEEE mode, and where subnormals are kept.
	if d.scale != 0 && m&alu.ModeIEEE == 0 && m.FlushesOutput(d.Type) {
		factor := [...]T{1, 2, 4, 0.5}[d.scale]
		for i, x := range values {
			values[i] = choose(x == 0, 0, x*factor)
		}
	}
	if d.clamp {
		for i, x := range values {
			if !fp.IsNaN(x) {
				values[i] = min(max(x, 0), 1)
			} else if m&alu.ModeClampNaN != 0 {
				values[i] = 0
			}
		}
	}
}
