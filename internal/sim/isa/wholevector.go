package isa

import (
	"math"

	"github.com/gohal/gohal/internal/sim/isa/alu"
	"github.com/gohal/gohal/internal/sim/isa/alu/avx2"
	"github.com/gohal/gohal/internal/sim/isa/decode"
)

// An instruction with plain operands gets a step that works on whole registers, with the routines
// of package avx2. That step falls back on the general one in a rare mode, or if a routine declines.

// call is a routine with its operands.
type call struct {
	routine  avx2.Routine
	operands avx2.Operands
}

func newCall(operation string, dst decode.Operand, src ...avx2.Source) call {
	return call{avx2.Lookup(operation).Routine, avx2.NewOperands(int(dst-decode.V0), src...)}
}

func (c *call) run(w *wave, exec uint64) bool { return c.routine(&w.simd, &c.operands, exec) }

func vectorSource(o decode.Operand) avx2.Source { return avx2.Vector(int(o - decode.V0)) }
func constantSource(x uint64) avx2.Source       { return avx2.Scalar(int(scalarZero), x) }

// wholeOp is a vectorOp as a sequence of calls.
type wholeOp struct {
	// It applies if these bits of the mode have these values.
	modeBits, mode alu.Mode

	lanes   int    // of the wave
	permute call   // moves the first source across lanes, for DPP
	calls   []call // only the last one writes the instruction's own registers
	invert  uint64 // flips the resulting mask
}

// specialised returns a faster step for o, or else the general one. The common
// forms have steps of their own, which hold all that they need.
func (o *vectorOp) specialised(general step) step {
	whole, ok := o.whole()
	if !ok {
		return general
	}
	only, modeBits, mode, invert := whole.calls[0], whole.modeBits, whole.mode, whole.invert
	maskIn, plainMask := o.maskIn.plain()
	switch maskOut := choose(o.maskOut == decode.None, scalarSink, o.maskOut); {
	case o.src[0].lanes != nil || len(whole.calls) > 1 || o.writesExec || !plainMask:
		return func(w *wave) {
			if !whole.execute(w, o) {
				general(w)
			}
		}
	case o.operation.ReadsMask || o.maskOut != decode.None:
		return func(w *wave) {
			w.simd.Mask = maskIn.pair(w)
			if exec := w.exec(); exec != 0 && w.mode&modeBits == mode && only.run(w, exec) {
				w.setMask(maskOut, (w.simd.Mask^invert)&exec)
			} else {
				general(w)
			}
		}
	}
	return func(w *wave) {
		if exec := w.exec(); exec != 0 && (w.mode&modeBits != mode || !only.run(w, exec)) {
			general(w)
		}
	}
}

// execute reports whether it did the instruction. If not, it has changed none of its registers.
func (p *wholeOp) execute(w *wave, o *vectorOp) bool {
	enabled := w.exec()
	if w.mode&p.modeBits != p.mode {
		return false
	}
	if m := o.src[0].lanes; m != nil {
		p.permute.run(w, choose(m.fetchInactive, math.MaxUint64, enabled))
		enabled &= m.writable & choose(m.zeroInvalid, math.MaxUint64, w.simd.Mask)
	}
	if o.operation.ReadsMask {
		w.simd.Mask = o.maskIn.read(w)
	}
	for i := 0; i < len(p.calls) && enabled != 0; i++ {
		if !p.calls[i].run(w, enabled) {
			return false
		}
	}
	o.commitMask(w, (w.simd.Mask^p.invert)&enabled)
	return true
}

// whole translates o into calls, if there are routines for its operation and modifiers.
func (o *vectorOp) whole() (p *wholeOp, ok bool) {
	operation := o.routine
	if operation.Routine == nil || o.dst.modifiers != (alu.OutputModifiers{}) {
		return nil, false
	}
	p = &wholeOp{lanes: o.lanes, invert: operation.Invert}
	p.modeBits, p.mode = alu.UsualMode(o.dst.Type, o.src[0].Type, o.src[1].Type, o.src[2].Type)
	var sources [3]avx2.Source
	for i := range o.src {
		if sources[i], ok = p.load(&o.src[i], vectorStaging+decode.Operand(2*i)); !ok {
			return nil, false
		}
	}
	if operation.Swapped {
		sources[0], sources[1] = sources[1], sources[0]
	}
	return p, p.store(operation.Routine, &o.dst, sources[:])
}

func (p *wholeOp) add(operation string, dst decode.Operand, src ...avx2.Source) avx2.Source {
	p.calls = append(p.calls, newCall(operation, dst, src...))
	return vectorSource(dst)
}

// load adds the calls that apply a source's modifiers, which may use the pair of registers at staging.
func (p *wholeOp) load(s *source, staging decode.Operand) (value avx2.Source, ok bool) {
	switch {
	case s.Type == alu.None:
		return value, true
	case s.Is64() && (s.part != decode.Dword || s.lanes != nil):
		return value, false
	case s.operand.IsVector():
		value = vectorSource(s.operand)
	case s.operand.IsScalar():
		value = avx2.Scalar(int(s.operand), 0)
	case s.operand == decode.Literal:
		value = constantSource(s.constant)
	default:
		return value, false
	}
	if s.lanes != nil {
		if !s.operand.IsVector() {
			return value, false
		}
		p.permute.routine, p.permute.operands = avx2.Permute(int(staging-decode.V0), int(s.operand-decode.V0), s.lanes.from[:p.lanes])
		if value = vectorSource(staging); p.permute.routine == nil {
			return value, false
		}
	}
	if low, width := span(s.part); s.part != decode.Dword {
		value = p.add(choose(s.signed, "v_bfe_i32", "v_bfe_u32"), staging, value, constantSource(uint64(low)), constantSource(uint64(width)))
	}
	if s.clear|s.flip != 0 {
		value = p.add(choose(s.Is64(), "signs_b64", "signs_b32"), staging, value, constantSource(s.clear), constantSource(s.flip))
	}
	if s.widen && s.Type == alu.F16 {
		value = p.add("v_cvt_f32_f16", staging, value)
	}
	return value, true
}

// store adds the operation's own call, and one that moves its result to a part of the destination.
func (p *wholeOp) store(routine avx2.Routine, d *destination, sources []avx2.Source) bool {
	direct := d.part == decode.Dword // a routine clears what a 16-bit result does not fill
	result := choose(direct && d.Type != alu.None, d.operand, vectorStaging)
	p.calls = append(p.calls, call{routine, avx2.NewOperands(int(result-decode.V0), sources...)})
	if !direct {
		p.calls = append(p.calls, insertPart(d.operand, result, d.part, d.unused == decode.Preserve))
	}
	return direct || d.unused != decode.SignExtend && !d.Is64()
}

// insertPart returns the call that moves the low bits of src to a part of dst, and keeps or clears the rest.
func insertPart(dst, src decode.Operand, part decode.Select, keep bool) call {
	low, width := span(part)
	place := lowLanes(int(width)) << low
	return newCall(choose(keep, "insert", "insert_alone"), dst, vectorSource(src), constantSource(uint64(low)|place<<32), vectorSource(dst))
}
