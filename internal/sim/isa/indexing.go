package isa

import (
	"github.com/gohal/gohal/internal/sim/isa/alu"
	"github.com/gohal/gohal/internal/sim/isa/decode"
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
			w.s[decode.M0] = w.s[decode.M0]&^changed | next&changed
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
	case "s_movrels_b32", "s_movrels_b64", "s_movreld_b32", "s_movreld_b64":
		return c.scalarRelativeMove(name, in)
	}
	return nil
}

func (c *compiler) scalarRelativeMove(name string, in *decode.Inst) step {
	wide, indexesSource := name == "s_movrels_b64" || name == "s_movreld_b64", name == "s_movrels_b32" || name == "s_movrels_b64"
	source, dst := c.scalarSource(in.Src[0], choose(wide, alu.U64, alu.Int32), in.Literal), in.Dst
	return func(w *wave) {
		from, to, index := source, dst, uint64(w.s[decode.M0])
		switch {
		case !indexesSource && uint64(to)+index >= uint64(decode.VCC):
			return // hardware drops a write that is out of range
		case !indexesSource:
			to += decode.Operand(index)
		case uint64(from.operand)+index >= uint64(decode.VCC):
			from.operand = 0
		default:
			from.operand += decode.Operand(index)
		}
		x := from.read(w)
		w.s[to] = uint32(x)
		if wide {
			w.setPair(to, x)
		}
	}
}

// vectorRelativeMove compiles gfx11's v_movrel instructions.
func (c *compiler) vectorRelativeMove(in *decode.Inst, operands uint32) step {
	op := c.vectorOp("v_mov_b32", in)
	return func(w *wave) { op.indexed(w.s[decode.M0], operands).execute(w) }
}

// indexed returns a copy of o with index added to the registers that the bits of operands
// select. As in hardware, a source that is out of range reads v0, and a write there is dropped.
func (o *vectorOp) indexed(index, operands uint32) *vectorOp {
	moved := *o
	offset := func(r, outOfRange decode.Operand) decode.Operand {
		if uint64(r%256)+uint64(index) >= 256 {
			return outOfRange
		}
		return r + decode.Operand(index)
	}
	for i := range moved.src {
		if s := &moved.src[i]; has(uint64(operands), i) && s.operand.IsVector() {
			s.operand = offset(s.operand, decode.V0)
		}
	}
	if has(uint64(operands), 3) && moved.dst.operand.IsVector() {
		moved.dst.operand = offset(moved.dst.operand, vectorSpare)
	}
	return &moved
}
