package isa

import (
	"math"
	"math/bits"
	"strings"

	"github.com/gohal/gohal/internal/sim/isa/decode"
	"github.com/gohal/gohal/internal/sim/isa/fp"
)

// destination is where a vector instruction's result goes, with its modifiers.
type destination struct {
	operand decode.Operand
	valueType

	part   decode.Select
	unused decode.Unused
	scale  uint8
	clamp  bool
	plain  bool // the kernel's result is the register's content
}

func (c *compiler) destination(in *decode.Inst, t valueType) destination {
	d := destination{operand: in.Dst, valueType: t, part: decode.Dword}
	if t == typeNone {
		return d
	}
	c.register(d.operand)
	if t.isFloat() {
		d.scale, d.clamp = in.OutputScale, in.Clamp
	}
	switch {
	case in.SDWA != nil:
		d.part, d.unused = in.SDWA.Dst, in.SDWA.Unused
	case !t.is16():
	case c.addressesHalves(in, d.operand):
		d.operand, d.part, d.unused = d.operand&^highHalf, decode.Word1, decode.Preserve
	case c.keepsOtherHalf(in):
		d.part, d.unused = decode.Word0+decode.Select(in.OpSel>>3), decode.Preserve
	}
	d.plain = !t.is16() && !t.is64() && d.part == decode.Dword && d.scale == 0 && !d.clamp
	return d
}

// keepsOtherHalf tells 16-bit results that leave the rest of their register alone
// from those that gfx9 inherited, which clear it.
func (c *compiler) keepsOtherHalf(in *decode.Inst) bool {
	if c.isa.True16 {
		return true
	}
	if in.Short {
		return commonName(in.Name) == "v_mad_f16"
	}
	return !strings.Contains(in.Name, "legacy")
}

func (d *destination) store(w *wave, out *outcome) {
	n, result := bits.Len64(out.enabled), out.values.vector()
	if d.is64() {
		d.store64(w, out, n)
		return
	}
	words := view[uint32](result, n)
	switch d.valueType {
	case typeF32:
		modifyOutput(d, view[float32](result, n), out.mode)
	case typeF16:
		values := view[float64](result, n)
		modifyOutput(d, values, out.mode)
		words = w.sources[0].low[:n]
		for i, x := range values {
			words[i] = roundHalf(x, out.mode)
		}
	case typeInt16:
		words = w.sources[0].low[:n]
		for i, x := range view[uint16](result, n) {
			words[i] = uint32(x)
		}
	default:
	}
	if out.mode.flushesOutput(d.valueType) {
		flush(words, d.format())
	}
	d.merge(w.reg(d.operand), words, out.enabled)
}

func roundHalf(x float64, m mode) uint32 {
	const largest = 65504
	if m&modeSaturateHalf != 0 && math.Abs(x) > largest && !math.IsInf(x, 0) {
		x = math.Copysign(largest, x)
	}
	return fp.Half.Encode(x, m.rounding(typeF16))
}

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

func (d *destination) store64(w *wave, out *outcome, n int) {
	if d.valueType == typeF64 {
		modifyOutput(d, view[float64](out.values.vector(), n), out.mode)
		if out.mode.flushesOutput(typeF64) {
			flush(out.values[:n], fp.Double)
		}
	}
	low, high := w.reg(d.operand), w.reg(d.operand+1)
	for first, end := range runsOf(out.enabled) {
		for i, x := range out.values[first:end] {
			low[first+i], high[first+i] = uint32(x), uint32(x>>32)
		}
	}
}

func modifyOutput[T fp.Float](d *destination, values []T, m mode) {
	// Hardware ignores the scale in IEEE mode, and where subnormals are kept.
	if d.scale != 0 && m&modeIEEE == 0 && m.flushesOutput(d.valueType) {
		factor := [...]T{1, 2, 4, 0.5}[d.scale]
		for i, x := range values {
			values[i] = choose(x == 0, 0, x*factor)
		}
	}
	if d.clamp {
		for i, x := range values {
			if !fp.IsNaN(x) {
				values[i] = min(max(x, 0), 1)
			} else if m&modeClampNaN != 0 {
				values[i] = 0
			}
		}
	}
}
