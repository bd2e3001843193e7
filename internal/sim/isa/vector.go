package isa

import (
	"math/bits"

	"github.com/gohal/gohal/internal/sim/isa/alu"
	"github.com/gohal/gohal/internal/sim/isa/decode"
	"github.com/gohal/gohal/internal/sim/isa/optable"
)

// vectorOp is an ALU operation with its operands.
type vectorOp struct {
	operation  *alu.Op
	name       string // of the operation, unless a modifier has chosen a variant
	src        [3]source
	dst        destination
	maskIn     scalarSource
	maskOut    decode.Operand // or decode.None
	writesExec bool
	watch      *nanWatch // or nil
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
	result    result
	addresses buffer
	matrices  matrices
	watch     watch
	probed    []probed
}

func (c *compiler) vector(name string, in *decode.Inst) step {
	if run := c.crossLane(name, in); run != nil {
		return run
	}
	if run := c.product(in); run != nil {
		return run
	}
	switch {
	case name == "nop":
		return nothing
	case name == "convert":
		return c.convert(in)
	case name == "v_mqsad_u32_u8":
		return c.quadDifferences(in)
	case in.Op.Has(optable.Packed):
		return c.packed(name, in)
	case in.Second != nil:
		if c.lanes == maxLanes {
			c.refuse(errDualIssue)
		}
		return c.simultaneously(c.vectorOp(name, in), c.vectorOp(in.Second.Op.Name, in.Second))
	}
	op := c.vectorOp(name, in)
	c.plain = c.plainVector(op)
	return op.step()
}

func (o *vectorOp) step() step {
	return func(w *wave) {
		if w.mode&alu.ModeIndexRegisters == 0 {
			o.execute(w)
			return
		}
		m0 := w.S[decode.M0]
		o.indexed(field(m0, 0, 8), m0>>indexedOperandsShift).execute(w)
	}
}

// simultaneously runs two operations as one instruction. The second reads
// the first's destination, which is one register, as it was before.
func (c *compiler) simultaneously(first, second *vectorOp) step {
	c.plain = c.plainPair(first, second)
	written, overlaps := first.dst.operand, false
	for i := range second.src {
		if s := &second.src[i]; s.Type != alu.None && s.operand == written {
			s.operand, overlaps = vectorPending, true
		}
	}
	return func(w *wave) {
		if overlaps {
			*w.reg(vectorPending) = *w.reg(written)
		}
		first.execute(w)
		second.execute(w)
	}
}

func (c *compiler) vectorOp(name string, in *decode.Inst) *vectorOp {
	operation, in := c.operation(name, in)
	op := c.withOperands(operation, in)
	c.applySpecialModifiers(op, name, in)
	op.watch = c.newNaNWatch(op, in)
	if !in.Clamp || operation.Dst.IsFloat() {
		op.name = name
	}
	return op
}

// withOperands gives an operation the operands and modifiers of an instruction.
func (c *compiler) withOperands(operation alu.Op, in *decode.Inst) *vectorOp {
	if c.isa.FixedNaNModes {
		operation = operation.AlwaysScaling()
	}
	op := &vectorOp{operation: &operation, maskIn: constant(0), maskOut: scalarDestination(in.MaskDst)}
	if in.Op.Has(optable.SetsExec) {
		op.writesExec = true
		if c.isa.CmpxWritesOnlyExec {
			op.maskOut = decode.None
		}
	}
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
	return op
}

func (o *vectorOp) execute(w *wave) {
	if o.watch != nil {
		o.executeWatched(w)
	} else {
		o.executePlainly(w)
	}
}

func (o *vectorOp) executePlainly(w *wave) {
	out := &w.result
	o.compute(w, out)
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

// compute runs the operation and leaves its result in out, to be stored. If it
// can, it instead writes straight to the destination register, which saves a copy.
func (o *vectorOp) compute(w *wave, out *result) {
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
	f.Lanes, f.Mode, out.mode = n, m, m
	for i := range o.src {
		f.Src[i] = o.src[i].load(w, &w.sources[i], n, m)
	}
	if operation.ReadsMask {
		f.Mask = o.maskIn.read(w)
	}
	enabled := out.enabled
	f.Dst = out.values.vector()
	if o.dst.direct && enabled == lowLanes(n) && !m.FlushesOutput(operation.Dst) {
		f.Dst, out.enabled = w.reg(o.dst.operand).vector(), 0 // leaves no lanes to store
	}
	operation.ForRounding(m).Run(f)
	out.mask = f.Mask & enabled
}
