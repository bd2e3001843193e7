package isa

import (
	"github.com/gohal/gohal/internal/sim/isa/decode"
	"github.com/gohal/gohal/internal/sim/isa/optable"
)

// oneLane compiles a scalar floating-point instruction, or one of gfx12's pseudo-scalar ones.
// Each means the same as a vector instruction, so that runs, in lane 0 of the spare registers.
func (c *compiler) oneLane(name string, in *decode.Inst) step {
	const result, firstSource = vectorSpare, vectorSpare + 1
	vector, isComparison := *in, in.Format == decode.SOPC
	vector.Format, vector.Dst, vector.MaskDst = decode.VOP3, result, choose(isComparison, decode.Null, decode.None)
	vector.OpSel = uint8(bit(in.Op.Has(optable.HighHalf)))
	// Registers are copied first, since one of them may be EXEC.
	var copied []decode.Operand
	for i, o := range in.Src {
		if o.IsScalar() && o != decode.Null {
			vector.Src[i], copied = firstSource+decode.Operand(len(copied)), append(copied, o)
		}
	}
	if in.Src[0].IsVector() {
		c.refuse(errOperand)
	}
	op, dst := c.vectorOp(name, &vector), scalarDestination(in.Dst)
	return func(w *wave) {
		for i, o := range copied {
			w.reg(firstSource + decode.Operand(i))[0] = w.S[o]
		}
		exec := w.pair(decode.Exec)
		w.setPair(decode.Exec, 1)
		w.reg(result)[0] = 0 // the upper half of a 16-bit result
		op.execute(w)
		w.setPair(decode.Exec, exec)
		if isComparison {
			w.SCC = w.S[scalarSink] != 0
		} else {
			w.S[dst] = w.reg(result)[0]
		}
	}
}
