package isa

import (
	"math/bits"
	"strings"

	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/sim/isa/decode"
)

// vectorOp is a kernel with its operands.
type vectorOp struct {
	kernel     *kernel
	src        [3]source
	dst        destination
	maskIn     scalarSource
	maskOut    decode.Operand // or decode.None
	writesExec bool
}

// outcome is a result that is computed but not yet written.
type outcome struct {
	values  buffer
	enabled uint64 // the lanes to write
	mask    uint64
	mode    mode
}

// workspace is the temporary storage of one instruction.
type workspace struct {
	frame     frame
	sources   [3]staging
	outcomes  [2]outcome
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
		return together(c.vectorOp(name, in), c.vectorOp(commonName(in.Second.Name), in.Second))
	}
	op := c.vectorOp(name, in)
	return func(w *wave) {
		if w.mode&modeIndexRegister == 0 {
			op.execute(w)
			return
		}
		m0 := w.s[decode.M0]
		op.indexed(field(m0, 0, 8), m0>>indexedOperandsShift).execute(w)
	}
}

func usesFP8(name string) bool { return strings.Contains(name, "fp8") || strings.Contains(name, "bf8") }

// together runs two operations that both read before either writes.
func together(first, second *vectorOp) step {
	return func(w *wave) {
		first.compute(w, &w.outcomes[0], false)
		second.compute(w, &w.outcomes[1], true)
		first.commit(w, &w.outcomes[0])
		second.commit(w, &w.outcomes[1])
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
	k, in := c.kernelFor(name, in)
	op.kernel = &k
	for i, t := range k.src {
		op.src[i] = c.source(in, i, t)
	}
	if in.DPP != nil {
		op.src[0].lanes = c.laneMap(in)
	}
	op.dst = c.destination(in, k.dst)
	if k.readsMask {
		op.maskIn = c.scalarSource(choose(k.src[2] == typeNone, in.Src[2], decode.VCC), typeU64, in.Literal)
	}
	c.specialise(op, name, in)
	return op
}

// kernelFor also returns the instruction without the modifiers that the kernel stands for.
func (c *compiler) kernelFor(name string, in *decode.Inst) (kernel, *decode.Inst) {
	plain := *in
	switch name {
	case "v_dot4_i32_iu8", "v_dot8_i32_iu4": // the negation bits say which sources are signed
		plain.Neg, plain.NegHi = 0, 0
		count := choose[uint32](name == "v_dot4_i32_iu8", 4, 8)
		return integerDot[int32](count, in.Neg&1 != 0, in.Neg&2 != 0, in.Clamp), &plain
	}
	k, ok := vectorKernels()[name]
	switch {
	case !ok:
		c.refuse(errUnsupported)
	case !in.Clamp || k.dst.isFloat() || k.dst == typeNone: // on a comparison it only asks for exceptions
	case k.saturating == nil:
		c.refuse(errModifier)
	default:
		k = *k.saturating
	}
	return k, &plain
}

func (o *vectorOp) execute(w *wave) {
	o.compute(w, &w.outcomes[0], true)
	o.commit(w, &w.outcomes[0])
}

// compute runs the kernel. If nothing else still has to read the registers, it
// may write the result straight to its place.
func (o *vectorOp) compute(w *wave, out *outcome, last bool) {
	exec := w.exec()
	out.enabled, out.mask = exec, 0
	if exec == 0 {
		return
	}
	k, f, n := o.kernel, &w.frame, bits.Len64(exec)
	m := w.mode&^k.denied | k.forced
	if lanes := o.src[0].lanes; lanes != nil {
		out.enabled = lanes.enabled(exec)
	}
	f.lanes, out.mode = n, m
	for i := range o.src {
		f.src[i] = o.src[i].load(w, &w.sources[i], n, m)
	}
	if k.readsMask {
		f.mask = o.maskIn.read(w)
	}
	if m&modeRounding != 0 && k.directed[m.rounding(k.dst)] != nil {
		k = k.directed[m.rounding(k.dst)]
	}
	enabled := out.enabled
	if f.dst = out.values.vector(); last && o.dst.plain && enabled == lowLanes(n) && !m.flushesOutput(k.dst) {
		f.dst, out.enabled = w.reg(o.dst.operand).vector(), 0
	}
	k.run(f)
	out.mask = f.mask & enabled
}

func (o *vectorOp) commit(w *wave, out *outcome) {
	if out.enabled != 0 && o.dst.valueType != typeNone {
		o.dst.store(w, out)
	}
	if o.maskOut != decode.None {
		w.setMask(o.maskOut, out.mask)
	}
	if o.writesExec {
		w.setMask(decode.Exec, out.mask)
	}
}
