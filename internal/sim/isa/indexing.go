package isa

import (
	"github.com/gohal/gohal/internal/sim/isa/alu"
	"github.com/gohal/gohal/internal/sim/isa/decode"
	"github.com/gohal/gohal/internal/sim/isa/optable"
)

// In gfx9's register-indexing mode, the low byte of M0 is added to the numbers of
// vector registers. Four bits of M0, from this one up, say to which operands: the
// three sources, then the destination.
const indexedOperandsShift = 12

// indexing compiles the scalar instructions that control that mode, or that add M0
// to the number of a scalar register.
func (c *compiler) indexing(name string, in *decode.Inst) step {
	const index, operands = 0xff, 0xf << indexedOperandsShift
	update := func(changed, which uint32, enable alu.Mode) step {
		source := c.scalarSource(in.Src[0], alu.Int32, in.Literal)
		return func(w *wave) {
			next := uint32(source.read(w))&index | which<<indexedOperandsShift
			w.S[decode.M0] = w.S[decode.M0]&^changed | next&changed
			w.mode |= enable
		}
	}
	switch name {
	case "s_set_gpr_idx_on":
		return update(index|operands, uint32(in.Src[1]), alu.ModeIndexRegisters)
	case "s_set_gpr_idx_idx":
		return update(index, 0, 0)
	case "s_set_gpr_idx_mode":
		return update(operands, uint32(in.Imm), 0)
	case "s_set_gpr_idx_off":
		return func(w *wave) { w.mode &^= alu.ModeIndexRegisters }
	case "s_movrel_b32", "s_movrel_b64":
		return c.scalarRelativeMove(in, name == "s_movrel_b64")
	}
	return nil
}

// relativeIndices returns a function that gives the offsets of a relative move's source and destination.
func relativeIndices(op *optable.Operation) func(*wave) (src, dst uint32) {
	var width, dstShift uint = 32, 0
	if op.Has(optable.TwoIndices) {
		width, dstShift = 10, 16
	}
	srcWidth, dstWidth := choose(op.Has(optable.RelativeSource), width, 0), choose(op.Has(optable.RelativeDestination), width, 0)
	return func(w *wave) (src, dst uint32) {
		return field(w.S[decode.M0], 0, srcWidth), field(w.S[decode.M0], dstShift, dstWidth)
	}
}

// As in hardware, a source that is indexed out of range reads the first register, and a write there is dropped.

func offsetScalar(r decode.Operand, index uint32, outOfRange decode.Operand) decode.Operand {
	if index != 0 && uint64(r)+uint64(index) >= uint64(decode.VCC) {
		return outOfRange
	}
	return r + decode.Operand(index)
}

func offsetVector(r decode.Operand, index uint32, outOfRange decode.Operand) decode.Operand {
	switch {
	case !r.IsVector():
		return r
	case uint64(r%256)+uint64(index) >= 256:
		return outOfRange
	}
	return r + decode.Operand(index)
}

func (c *compiler) scalarRelativeMove(in *decode.Inst, wide bool) step {
	source, dst := c.scalarSource(in.Src[0], choose(wide, alu.U64, alu.Int32), in.Literal), scalarDestination(in.Dst)
	indices := relativeIndices(in.Op)
	return func(w *wave) {
		srcIndex, dstIndex := indices(w)
		from, to := source, offsetScalar(dst, dstIndex, scalarSink)
		from.operand = offsetScalar(from.operand, srcIndex, 0)
		if wide {
			w.setPair(to, from.read(w))
		} else {
			w.S[to] = uint32(from.read(w))
		}
	}
}

func (c *compiler) vectorRelativeMove(in *decode.Inst) step {
	op, indices := c.vectorOp("v_mov_b32", in), relativeIndices(in.Op)
	return func(w *wave) {
		srcIndex, dstIndex := indices(w)
		moved := *op
		moved.src[0].operand = offsetVector(op.src[0].operand, srcIndex, decode.V0)
		moved.dst.operand = offsetVector(op.dst.operand, dstIndex, vectorSpare)
		moved.execute(w)
	}
}

// relativeSwap compiles v_swaprel_b32. It writes both registers, so it does nothing if either is out of range.
func (c *compiler) relativeSwap(in *decode.Inst) step {
	src, dst, indices := c.register(in.Src[0]), in.Dst, relativeIndices(in.Op)
	return func(w *wave) {
		srcIndex, dstIndex := indices(w)
		a, b := offsetVector(src, srcIndex, decode.None), offsetVector(dst, dstIndex, decode.None)
		if a == decode.None || b == decode.None {
			return
		}
		for lane := range lanesOf(w.exec()) {
			w.reg(a)[lane], w.reg(b)[lane] = w.reg(b)[lane], w.reg(a)[lane]
		}
	}
}

// indexed returns a copy of o with index added to the registers that the bits of operands select.
func (o *vectorOp) indexed(index, operands uint32) *vectorOp {
	moved := *o
	for i := range moved.src {
		if s := &moved.src[i]; has(uint64(operands), i) {
			s.operand = offsetVector(s.operand, index, decode.V0)
		}
	}
	if has(uint64(operands), 3) {
		moved.dst.operand = offsetVector(moved.dst.operand, index, vectorSpare)
	}
	return &moved
}
