package isa

import (
	"math"

	"github.com/gohal/gohal/internal/sim/isa/alu"
	"github.com/gohal/gohal/internal/sim/isa/decode"
	"github.com/gohal/gohal/internal/sim/isa/matrix"
)

// dotOp is a dot product, with the modifiers of its sources.
type dotOp struct {
	*matrix.Dot
	sources [3]dotSource
}

// dotSource makes a word of two halves of a source, and then changes bits of it.
type dotSource struct {
	low, high  uint8 // the lowest bit of each half
	keep, flip uint32
}

var unmodified = dotSource{high: 16, keep: math.MaxUint32}

func (s dotSource) apply(x uint32) uint32 {
	return (x>>s.low&math.MaxUint16|x>>s.high<<16)&s.keep ^ s.flip
}

// fixedAt returns the source that ignores its operand, and takes x in its place.
func (s dotSource) fixedAt(x uint32) dotSource { return dotSource{flip: s.apply(x)} }

// dot returns the operation of a dot product, and the instruction without the modifiers
// that the operation applies itself.
func (c *compiler) dot(name string, in *decode.Inst) (alu.Op, *decode.Inst, bool) {
	if name != "dot" {
		return alu.Op{}, nil, false
	}
	r, plain := c.arithmetic(in, c.isa.DotAdder), *in
	plain.Modifiers = decode.Modifiers{OpSel: in.OpSel & 0b1000}
	d := &dotOp{sources: [3]dotSource{c.dotFactors(in, 0, r.A), c.dotFactors(in, 1, r.B), unmodified}}
	op := alu.Op{Dst: alu.Int32, Src: [3]alu.Type{alu.Int32, alu.Int32, alu.Int32}, Run: d.runModified}
	if r.Sum.IsFloat() {
		r.AbsC, r.NegateC = (in.Abs|in.NegHi)&4 != 0, in.Neg&4 != 0
	}
	switch {
	case r.Sum.Bits() == 16:
		op.Dst, d.sources[2].low = alu.Int16, 16*(in.OpSel>>2&1)
		if isInlineConstant(in.Src[2]) {
			d.sources[2] = unmodified.fixedAt(uint32(c.elementConstant(in.Src[2], r.Sum)))
		}
	case r.Sum.IsFloat() && c.isa.DotsAreOrdinary:
		op.Dst, op.Src[2] = alu.F32, alu.F32
		plain.Clamp, plain.OutputScale = in.Clamp, in.OutputScale
	}
	if op.Dst != alu.Int16 && d.sources == [3]dotSource{unmodified, unmodified, unmodified} {
		op.Run = d.run
	}
	d.Dot = matrix.NewDot(r)
	return op, &plain, true
}

// dotFactors returns the modifiers of source i, which holds factors of type t.
func (c *compiler) dotFactors(in *decode.Inst, i int, t matrix.Type) dotSource {
	const bothHalves = 1 | 1<<16
	s, negHi := unmodified, in.Neg
	if in.Format == decode.VOP3P {
		s.low, s.high, negHi = 16*(in.OpSel>>i&1), 16*(in.OpSelHi>>i&1), in.NegHi
	}
	switch {
	case !t.IsFloat():
		return s
	case t.Bits() != 16:
		if has(uint64(in.Neg|in.NegHi), i) {
			c.refuse(errModifier)
		}
		return s
	}
	s.keep &^= uint32(in.Abs>>i&1) * bothHalves << 15
	s.flip = uint32(in.Neg>>i&1)<<15 | uint32(negHi>>i&1)<<31
	switch o := in.Src[i]; {
	case isInlineConstant(o) && (t == matrix.BF16 || in.Format == decode.VOPD):
		return s.fixedAt(uint32(c.elementConstant(o, t)) * bothHalves)
	case isFloatConstant(o):
		return s.fixedAt(uint32(c.elementConstant(o, t)))
	}
	return s
}

func (o *dotOp) run(f *alu.Frame) {
	words := func(v alu.Vector) []uint32 { return alu.View[uint32](v, f.Lanes) }
	o.Run(words(f.Dst), words(f.Src[0]), words(f.Src[1]), words(f.Src[2]), matrix.Mode{})
}

func (o *dotOp) runModified(f *alu.Frame) {
	var sources [3]register
	for i, s := range o.sources {
		for lane, x := range alu.View[uint32](f.Src[i], f.Lanes) {
			sources[i][lane] = s.apply(x)
		}
	}
	a, b, c := sources[0][:f.Lanes], sources[1][:f.Lanes], sources[2][:f.Lanes]
	if o.Sum.Bits() == 32 {
		o.Run(alu.View[uint32](f.Dst, f.Lanes), a, b, c, matrix.Mode{})
		return
	}
	o.Run(c, a, b, c, matrix.Mode{Saturate: f.Mode&alu.ModeSaturateHalf != 0})
	halves := alu.View[uint16](f.Dst, f.Lanes)
	for lane, x := range c {
		halves[lane] = uint16(x)
	}
}
