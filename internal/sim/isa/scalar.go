package isa

import (
	"math"

	"github.com/gohal/gohal/internal/sim/isa/alu"
	"github.com/gohal/gohal/internal/sim/isa/decode"
	"github.com/gohal/gohal/internal/sim/isa/optable"
)

func (c *compiler) scalar(name string, in *decode.Inst) step {
	if in.Op.Has(optable.OneLane) {
		return c.oneLane(name, in)
	}
	// A SOP1 instruction gets its destination as a second source, since some read it.
	first, second := in.Src[0], choose(in.Format == decode.SOP1, in.Dst, in.Src[1])
	op, ok := alu.LookupScalar(name)
	if !ok {
		return nil
	}
	a, b := c.scalarSource(first, op.A, in.Literal), c.scalarSource(second, op.B, in.Literal)
	if in.Format == decode.SOPK {
		b = constant(uint64(in.Imm))
		if in.Op.Has(optable.Unsigned) {
			b.constant &= math.MaxUint16
		}
	}
	dst, run := scalarDestination(in.Dst), op.Run
	if in.Op.Has(optable.SavesExec | optable.SetsExec) {
		return c.updateExec(in.Op, op, a, dst)
	}
	c.plain = plainScalar(name, op, dst, a, b)
	switch {
	case op.Dst == alu.None:
		return func(w *wave) { run(&w.SCC, a.read(w), b.read(w)) }
	case op.Dst.Is64():
		return func(w *wave) { w.setPair(dst, run(&w.SCC, a.read(w), b.read(w))) }
	}
	return func(w *wave) { w.S[dst] = uint32(run(&w.SCC, a.read(w), b.read(w))) }
}

// updateExec sets EXEC to op(a, EXEC). It writes the old EXEC to dst if the row saves it, and otherwise the new one.
func (c *compiler) updateExec(row *optable.Operation, op alu.ScalarOp, a scalarSource, dst decode.Operand) step {
	run, wide, savesOld := op.Run, op.Dst.Is64(), row.Has(optable.SavesExec)
	if savesOld {
		c.plain = plainSaveExec(row.Name, op, dst, a)
	}
	return func(w *wave) {
		old := w.pair(decode.Exec)
		next := run(&w.SCC, a.read(w), old)
		saved := choose(savesOld, old, next)
		if wide {
			w.setPair(decode.Exec, next)
			w.setPair(dst, saved)
		} else {
			w.S[decode.Exec], w.S[dst] = uint32(next), uint32(saved)
		}
	}
}
