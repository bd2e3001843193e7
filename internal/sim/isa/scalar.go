package isa

import (
	"math"
	"strings"

	"github.com/gohal/gohal/internal/sim/isa/alu"
	"github.com/gohal/gohal/internal/sim/isa/decode"
)

func (c *compiler) scalar(name string, in *decode.Inst) step {
	name, first, second := scalarSources(name, in)
	name, savesExec := cutPart(name, "_saveexec")
	name, writesExec := cutPart(name, "_wrexec")
	op, ok := alu.LookupScalar(name)
	if !ok {
		return nil
	}
	a, b := c.scalarSource(first, op.A, in.Literal), c.scalarSource(second, op.B, in.Literal)
	if in.Format == decode.SOPK {
		b = constant(uint64(in.Imm))
		if strings.HasSuffix(name, "_u32") {
			b.constant &= math.MaxUint16
		}
	}
	dst, run := scalarDestination(in.Dst), op.Run
	switch {
	case savesExec, writesExec:
		return updateExec(op, a, dst, savesExec)
	case op.Dst == alu.None:
		return func(w *wave) { run(&w.scc, a.read(w), b.read(w)) }
	case op.Dst.Is64():
		return func(w *wave) { w.setPair(dst, run(&w.scc, a.read(w), b.read(w))) }
	}
	return func(w *wave) { w.s[dst] = uint32(run(&w.scc, a.read(w), b.read(w))) }
}

// cutPart removes a part from a name, and reports whether it was there.
func cutPart(name, part string) (rest string, found bool) {
	before, after, found := strings.Cut(name, part)
	return before + after, found
}

// updateExec sets EXEC to op(a, EXEC). It writes the old EXEC to dst if savesOld is set, and otherwise the new one.
func updateExec(op alu.ScalarOp, a scalarSource, dst decode.Operand, savesOld bool) step {
	run, wide := op.Run, op.Dst.Is64()
	return func(w *wave) {
		old := w.pair(decode.Exec)
		next := run(&w.scc, a.read(w), old)
		saved := choose(savesOld, old, next)
		if wide {
			w.setPair(decode.Exec, next)
			w.setPair(dst, saved)
		} else {
			w.s[decode.Exec], w.s[dst] = uint32(next), uint32(saved)
		}
	}
}

// scalarSources returns the two sources of an instruction, and the name of its operation.
// A form with a 16-bit immediate, such as s_addk, shares the operation of the general form.
// A SOP1 instruction gets its destination as a second source, since some read it.
func scalarSources(name string, in *decode.Inst) (base string, a, b decode.Operand) {
	switch {
	case strings.HasPrefix(name, "s_cmpk_"), name == "s_addk_i32", name == "s_mulk_i32":
		name = strings.Replace(name, "k_", "_", 1)
	case in.Format == decode.SOP1:
		return name, in.Src[0], in.Dst
	}
	return name, in.Src[0], in.Src[1]
}
