package isa

import (
	"math/bits"
	"strings"

	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/sim/isa/alu"
	"github.com/gohal/gohal/internal/sim/isa/decode"
)

// vectorOp is an ALU operation with its operands.
type vectorOp struct {
	operation  *alu.Op
	src        [3]source
	dst        destination
	maskIn     scalarSource
	maskOut    decode.Operand // or decode.None
	writesExec bool
}

// result is computed, but not yet written to its registers.
type result struct {
	values  buffer
	enabled uint64 // the lanes to write
	mask    uint64 // of a comparison or a carry
	mode    alu.Mode
}

// workspace is the temporary storage of one instruction.
type workspace struct {
	frame     alu.Frame
	sources   [3]staging
	results   [2]result
	addresses buffer
	matrices  matrices
}

func (c *compiler) vector(name string, in *decode.Inst) step {
	if run := c.crossLane(name, in); run != nil {
		return run
	}
	switch {
	case name == "v_nop", name == "v_pipeflush", name == "v_clrexcp":
		return nothing
	case usesFP8(name) && c.isa.FP8 != chip.FNUZ: // the only family that is implemented
		return nil
	case strings.Contains(name, "mfma"), strings.HasPrefix(name, "v_wmma"):
		return c.matrix(name, in)
	case strings.HasPrefix(name, "v_pk_"):
		return c.packed(name, in)
	case in.Second != nil:
		if c.lanes == maxLanes {
			c.refuse(errDualIssue)
		}
		return simultaneously(c.vectorOp(name, in), c.vectorOp(canonicalName(in.Second.Name), in.Second))
	}
	op := c.vectorOp(name, in)
	return func(w *wave) {
		if w.mode&alu.ModeIndexRegisters == 0 {
			op.execute(w)
			return
		}
		m0 := w.s[decode.M0]
		op.indexed(field(m0, 0, 8), m0>>indexedOperandsShift).execute(w)
	}
}

func usesFP8(name string) bool { return strings.Contains(name, "fp8") || strings.Contains(name, "bf8") }

// simultaneously runs two operations as one instruction: both read their sources before either writes.
func simultaneously(first, second *vectorOp) step {
	return func(w *wave) {
		first.compute(w, &w.results[0], false)
		second.compute(w, &w.results[1], true)
		first.commit(w, &w.results[0])
		second.commit(w, &w.results[1])
	}
}

func (c *compiler) vectorOp(name string, in *decode.Inst) *vectorOp {
	op := &vectorOp{maskIn: constant(0), maskOut: scalarDestination(in.MaskDst)}
	if rest, ok := strings.CutPrefix(name, "v_cmpx_"); ok {
		name, op.writesExec = "v_cmp_"+rest, true
		if c.isa.CmpxWritesOnlyExec {
			op.maskOut = decode.None
		}
	}
	operation, in := c.operation(name, in)
	op.operation = &operation
	for i, t := range operation.Src {
		op.src[i] = c.source(in, i, t)
	}
	if in.DPP != nil {
		op.src[0].lanes = c.laneMap(in)
	}
	op.dst = c.destination(in, operation.Dst)
	if operation.ReadsMask {
		op.maskIn = c.scalarSource(choose(operation.Src[2] == alu.None, in.Src[2], decode.VCC), alu.U64, in.Literal)
	}
	c.applySpecialModifiers(op, name, in)
	return op
}

// operation finds what an instruction computes. It also returns the instruction
// without the modifiers that only served to choose that operation.
func (c *compiler) operation(name string, in *decode.Inst) (alu.Op, *decode.Inst) {
	plain := *in
	switch name {
	case "v_dot4_i32_iu8", "v_dot8_i32_iu4": // the negation bits say which sources are signed
		plain.Neg, plain.NegHi = 0, 0
		count := choose[uint32](name == "v_dot4_i32_iu8", 4, 8)
		return alu.SignedDot(count, in.Neg&1 != 0, in.Neg&2 != 0, in.Clamp), &plain
	}
	op, ok := alu.Lookup(name)
	if !ok {
		c.refuse(errUnsupported)
	}
	// A float is clamped when it is stored. On a comparison the bit only asks for exceptions.
	if !in.Clamp || op.Dst.IsFloat() || op.Dst == alu.None {
		return op, &plain
	}
	saturating, ok := op.Saturating()
	if !ok {
		c.refuse(errModifier)
	}
	return saturating, &plain
}

func (o *vectorOp) execute(w *wave) {
	o.compute(w, &w.results[0], true)
	o.commit(w, &w.results[0])
}

// compute runs the operation and leaves its result in out, for commit. If inPlace is set,
// it may instead write straight to the destination register, which saves a copy.
func (o *vectorOp) compute(w *wave, out *result, inPlace bool) {
	exec := w.exec()
	out.enabled, out.mask = exec, 0
	if exec == 0 {
		return
	}
	operation, f, n := o.operation, &w.frame, bits.Len64(exec)
	m := operation.EffectiveMode(w.mode)
	if lanes := o.src[0].lanes; lanes != nil {
		out.enabled = lanes.enabled(exec)
	}
	f.Lanes, out.mode = n, m
	for i := range o.src {
		f.Src[i] = o.src[i].load(w, &w.sources[i], n, m)
	}
	if operation.ReadsMask {
		f.Mask = o.maskIn.read(w)
	}
	enabled := out.enabled
	f.Dst = out.values.vector()
	if inPlace && o.dst.direct && enabled == lowLanes(n) && !m.FlushesOutput(operation.Dst) {
		f.Dst, out.enabled = w.reg(o.dst.operand).vector(), 0 // leaves commit no lanes to write
	}
	operation.ForRounding(m).Run(f)
	out.mask = f.Mask & enabled
}

func (o *vectorOp) commit(w *wave, out *result) {
	if out.enabled != 0 && o.dst.Type != alu.None {
		o.dst.store(w, out)
	}
	if o.maskOut != decode.None {
		w.setMask(o.maskOut, out.mask)
	}
	if o.writesExec {
		w.setMask(decode.Exec, out.mask)
	}
}
