package isa

import (
	"math"
	"slices"

	"github.com/gohal/gohal/internal/sim/isa/alu"
	"github.com/gohal/gohal/internal/sim/isa/alu/avx2"
	"github.com/gohal/gohal/internal/sim/isa/decode"
)

// clampable lists the operations that compilers clamp. Their routines decline if they make a NaN.
var clampable = []string{"v_add_f32", "v_sub_f32", "v_mul_f32", "v_fma_f32"}

// plainVector returns the ops of a vector instruction.
func (c *compiler) plainVector(o *vectorOp) (p plain) {
	c.computeAndStore(&p, o, o.reads(o.dst.operand))
	return p
}

// plainPair returns the ops of two operations that are one instruction. Until the second is sure
// not to decline, the first one's result waits in vectorPending.
func (c *compiler) plainPair(first, second *vectorOp) (p plain) {
	if first.src[0].lanes != nil || first.maskOut != decode.None {
		return nil
	}
	c.compute(&p, first, vectorPending, false)
	c.computeAndStore(&p, second, first.reads(second.dst.operand) || second.reads(second.dst.operand))
	p.store(execPair, &first.dst, vectorPending)
	return p
}

func (o *vectorOp) reads(r decode.Operand) bool {
	return slices.ContainsFunc(o.src[:], func(s source) bool {
		return s.Type != alu.None && (s.operand == r || (s.Is64() || o.dst.Is64()) && overlap(s.operand, r))
	})
}

// computeAndStore adds all of an operation. dstIsRead says that the instruction's step would read the destination.
func (c *compiler) computeAndStore(p *plain, o *vectorOp, dstIsRead bool) {
	if o.dst.Type == alu.None || o.dst.part != decode.Dword {
		exec := c.compute(p, o, vectorStaging, false)
		p.store(exec, &o.dst, vectorStaging)
	} else {
		c.compute(p, o, o.dst.operand, dstIsRead) // a routine clears what a 16-bit result does not fill
	}
	move := choose(c.lanes == maxLanes, "s_mov_b64", "s_mov_b32")
	switch {
	case o.maskOut == decode.None:
	case o.dst.Type != alu.None && overlap(o.maskOut, decode.Exec):
		p.refuse()
	case o.dst.IsFloat(): // the routine for v_div_scale declines unless the mask is empty
		p.scalar(move, o.maskOut, constantSource(0))
	case o.writesExec:
		p.scalar(move, decode.Exec, registerSource(o.maskOut))
	}
}

// compute adds the ops that apply the sources' modifiers, and compute the result.
// It returns the scalar pair with the lanes that are written.
func (c *compiler) compute(p *plain, o *vectorOp, result decode.Operand, resultIsRead bool) (exec uint8) {
	clamp := o.dst.modifiers.Clamp
	if o.dst.modifiers.Scale != 0 || clamp && !slices.Contains(clampable, o.name) || o.operation.ReadsMask && !o.maskIn.operand.IsScalar() {
		p.refuse()
	}
	exec = execPair
	sources := o.src
	if s := &sources[0]; s.lanes != nil {
		if s.Is64() || !s.operand.IsVector() {
			p.refuse()
		}
		exec = p.permute(c.program, s.lanes, c.lanes, s.operand)
		s.operand = vectorStaging
	}
	var values []avx2.Source
	for i := range sources {
		if sources[i].Type != alu.None {
			values = append(values, p.load(exec, i, &sources[i]))
		}
	}
	maskOut := choose(o.maskOut != decode.None, o.maskOut, choose(o.writesExec, decode.Exec, scalarSink))
	op := avx2.VectorOp(o.name, exec, int(result-decode.V0), values...).WithMask(uint8(o.maskIn.operand), uint8(maskOut))
	*p = append(*p, choose(resultIsRead, op.Restoring(), op))
	if clamp { // but for NaNs, floats from 0 up are ordered as integers are, and the negative ones come before
		p.vector("v_max_i32", exec, result, vectorSource(result), constantSource(0))
		p.vector("v_min_i32", exec, result, vectorSource(result), constantSource(math.Float32bits(1)))
	}
	return exec
}

// permute adds the op that moves src across lanes, to vectorStaging. It returns the pair with the lanes that get a value.
func (p *plain) permute(program *avx2.Program, m *laneMap, lanes int, src decode.Operand) (exec uint8) {
	moves := avx2.Moves{From: m.from[:lanes], Writable: m.writable, FetchInactive: m.fetchInactive, ZeroInvalid: m.zeroInvalid}
	*p = append(*p, program.Permute(execPair, uint8(scalarEnabled), int(vectorStaging-decode.V0), int(src-decode.V0), moves))
	return uint8(scalarEnabled)
}

// plainMove returns the ops of [laneMap.move].
func plainMove(program *avx2.Program, m *laneMap, lanes int, dst, src decode.Operand) (p plain) {
	exec := p.permute(program, m, lanes, src)
	p.vector("v_mov_b32", exec, dst, vectorSource(vectorStaging))
	return p
}

// load adds the ops that apply the modifiers of source i.
func (p *plain) load(exec uint8, i int, s *source) avx2.Source {
	word := func(n decode.Operand) avx2.Source {
		switch {
		case s.operand.IsVector():
			return vectorSource(s.operand + n)
		case s.operand.IsScalar():
			return registerSource(s.operand + n)
		}
		return constantSource(uint32(s.constant >> (32 * n)))
	}
	value, staging := word(0), vectorStaging+decode.Operand(2*i)
	if !s.operand.IsVector() {
		value = p.scalarSource(i, s.scalarSource, s.Type)
	}
	switch low, width := span(s.part); {
	case s.Is64() && s.part != decode.Dword:
		p.refuse()
	case s.Is64() && s.clear|s.flip != 0:
		p.changeSigns(exec, staging+1, word(1), s.clear>>32, s.flip>>32)
		return p.vector("v_mov_b32", exec, staging, word(0))
	case s.part != decode.Dword:
		value = p.vector(choose(s.signed, "v_bfe_i32", "v_bfe_u32"), exec, staging, value, constantSource(uint32(low)), constantSource(uint32(width)))
	}
	value = p.changeSigns(exec, staging, value, s.clear, s.flip)
	if s.widen && s.Type == alu.F16 {
		return p.vector("v_cvt_f32_f16", exec, staging, value)
	}
	return value
}

func (p *plain) changeSigns(exec uint8, staging decode.Operand, value avx2.Source, cleared, flipped uint64) avx2.Source {
	if cleared != 0 {
		value = p.vector("v_and_b32", exec, staging, value, constantSource(^uint32(cleared)))
	}
	if flipped != 0 {
		value = p.vector("v_xor_b32", exec, staging, value, constantSource(uint32(flipped)))
	}
	return value
}

// store adds the ops that move a result from a temporary register to the destination.
func (p *plain) store(exec uint8, d *destination, result decode.Operand) {
	switch {
	case d.Type == alu.None:
	case d.Is64(), d.unused == decode.SignExtend && d.part != decode.Dword:
		p.refuse()
	default:
		p.insert(exec, d.operand, result, d.part, d.unused == decode.Preserve)
	}
}

// insert adds the ops that move the low bits of a temporary register to a part of dst, and keep or clear the rest.
func (p *plain) insert(exec uint8, dst, temporary decode.Operand, part decode.Select, keep bool) {
	low, width := span(part)
	value, place := vectorSource(temporary), constantSource(uint32(lowLanes(int(width))<<low))
	if low != 0 {
		p.vector("v_lshlrev_b32", exec, temporary, constantSource(uint32(low)), value)
	}
	switch {
	case part == decode.Dword:
		p.vector("v_mov_b32", exec, dst, value)
	case keep:
		p.vector("v_bfi_b32", exec, dst, place, value, vectorSource(dst))
	default:
		p.vector("v_and_b32", exec, dst, place, value)
	}
}
