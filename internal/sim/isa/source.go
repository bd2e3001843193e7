package isa

import (
	"math"

	"github.com/gohal/gohal/internal/base/floats"
	"github.com/gohal/gohal/internal/sim/isa/alu"
	"github.com/gohal/gohal/internal/sim/isa/decode"
	"github.com/gohal/gohal/internal/sim/isa/fp"
)

// source is an operand of a vector instruction, with its modifiers.
type source struct {
	scalarSource
	alu.Type

	lanes       *laneMap // for DPP, or nil
	part        decode.Select
	signed      bool   // part is extended with its sign
	clear, flip uint64 // sign bits, for abs and neg
	widen       bool   // it is a 16-bit float, and the operation takes a float32
}

// staging is where a source is converted, if the operation cannot read it straight from its register.
type staging struct {
	low, high register
	values    buffer
}

// highHalf is the bit of a register's number that, in gfx11's short encodings,
// picks the upper half of a 16-bit operand.
const highHalf = 0x80

// namesHighHalf reports whether o uses that bit.
func (c *compiler) namesHighHalf(in *decode.Inst, o decode.Operand) bool {
	short := in.Format == decode.VOP1 || in.Format == decode.VOP2 || in.Format == decode.VOPC
	return c.isa.True16 && short && o.IsVector() && o&highHalf != 0
}

func (c *compiler) source(in *decode.Inst, i int, t alu.Type) source {
	s := source{scalarSource: scalarSource{operand: in.Src[i]}, Type: t, part: decode.Dword}
	if t == alu.None {
		return s
	}
	if !s.operand.IsVector() {
		s.scalarSource = c.scalarSource(s.operand, t, in.Literal)
	}
	if t == alu.BFloats && isFloatConstant(in.Src[i]) {
		s.constant >>= 16 // a bfloat16 is the upper half of a float32
	}
	switch {
	case in.SDWA != nil && i < len(in.SDWA.Src):
		s.part, s.signed = in.SDWA.Src[i], in.SDWA.Signed[i]
	case t.Is16():
		c.selectHalf(&s, in, i)
	}
	sign := t.Format().Sign()
	abs, neg, negHi := uint64(in.Abs>>i&1), uint64(in.Neg>>i&1), uint64(in.NegHi>>i&1)
	s.clear, s.flip = sign*abs, sign*neg
	if t.IsPair() {
		s.clear |= sign << 16 * abs
		s.flip |= sign << 16 * choose(in.Format == decode.VOP3P, negHi, neg)
	}
	return s
}

// selectHalf makes s, which is source i and has 16 bits, read the half of its register that the instruction names.
func (c *compiler) selectHalf(s *source, in *decode.Inst, i int) {
	switch {
	case c.namesHighHalf(in, s.operand):
		s.operand, s.part = s.operand&^highHalf, decode.Word1
	case has(uint64(in.OpSel), i):
		s.part = decode.Word1
	}
}

// load returns the values of the first n lanes, with the modifiers applied, in the type that the operation takes.
func (s *source) load(w *wave, stage *staging, n int, m alu.Mode) alu.Vector {
	switch {
	case s.Type == alu.None:
		return stage.values.vector()
	case s.Is64():
		return s.load64(w, stage, n, m)
	}
	var words *register
	if s.operand.IsVector() {
		words = s.register(w, 0, &stage.low)
	} else {
		words = &stage.low
		x := uint64(uint32(s.read(w))) // written to two lanes at a time
		fill(alu.View[uint64](words.vector(), (n+1)/2), x<<32|x)
	}
	if s.part != decode.Dword || s.clear|s.flip != 0 || m.FlushesInput(s.Type) {
		s.modify(stage.low[:n], words[:n], m)
		words = &stage.low
	}
	if s.Is16() {
		return s.convert16(stage.values.vector(), words[:n])
	}
	return words.vector()
}

// register returns the source's first or second register. With DPP, it returns a permuted copy in spare.
func (s *source) register(w *wave, index decode.Operand, spare *register) *register {
	r := w.reg(s.operand + index)
	if s.lanes == nil {
		return r
	}
	s.lanes.gather(spare, r, w.exec())
	return spare
}

func fill(values []uint64, x uint64) {
	for ; len(values) >= 4; values = values[4:] {
		values[0], values[1], values[2], values[3] = x, x, x, x
	}
	for i := range values {
		values[i] = x
	}
}

// span returns the lowest bit and the width of a part of a register.
func span(part decode.Select) (low, width uint) {
	switch {
	case part == decode.Dword:
		return 0, 32
	case part >= decode.Word0:
		return 16 * uint(part-decode.Word0), 16
	}
	return 8 * uint(part), 8
}

// modify extracts the selected part of each word, and applies abs, neg and the mode.
func (s *source) modify(to, from []uint32, m alu.Mode) {
	low, width := span(s.part)
	keep, flip := ^uint32(s.clear), uint32(s.flip)
	if !s.signed {
		keep &= uint32(lowLanes(int(width)))
	}
	left, right := (32-low-width)&31, (32-width)&31
	for i, x := range from {
		to[i] = uint32(int32(x<<left)>>right)&keep ^ flip
	}
	if m.FlushesInput(s.Type) {
		fp.Flush(to, s.Format())
	}
}

func (s *source) convert16(to alu.Vector, from []uint32) alu.Vector {
	switch {
	case s.Type == alu.Int16:
		values := alu.View[uint16](to, len(from))
		for i, x := range from {
			values[i] = uint16(x)
		}
	case s.widen:
		values := alu.View[float32](to, len(from))
		for i, x := range from {
			values[i] = float32(floats.DecodeHalf(x))
		}
	default:
		values := alu.View[float64](to, len(from))
		for i, x := range from {
			values[i] = floats.DecodeHalf(x)
		}
	}
	return to
}

func (s *source) load64(w *wave, stage *staging, n int, m alu.Mode) alu.Vector {
	values := stage.values[:n]
	if s.operand.IsVector() {
		low, high := s.register(w, 0, &stage.low)[:n], s.register(w, 1, &stage.high)[:n]
		keep, flip := math.MaxUint64&^s.clear, s.flip
		for i := range values {
			values[i] = (uint64(low[i])|uint64(high[i])<<32)&keep ^ flip
		}
	} else {
		fill(values, s.read(w)&^s.clear^s.flip)
	}
	if m.FlushesInput(s.Type) {
		fp.Flush(values, s.Format())
	}
	return stage.values.vector()
}
