package isa

import (
	"github.com/gohal/gohal/internal/sim/isa/alu"
	"github.com/gohal/gohal/internal/sim/isa/alu/avx2"
	"github.com/gohal/gohal/internal/sim/isa/decode"
)

// An instruction with plain operands is compiled twice: into its step, and into ops of package avx2,
// which do the same far faster. The step then runs only if an op declines.

// plain collects the ops of one instruction. An op with no routine makes them all unusable.
type plain []avx2.Op

const execPair = uint8(decode.Exec)

func vectorSource(o decode.Operand) avx2.Source   { return avx2.Vector(int(o - decode.V0)) }
func registerSource(o decode.Operand) avx2.Source { return avx2.Scalar(uint8(o), 0) }
func constantSource(x uint32) avx2.Source         { return avx2.Scalar(uint8(scalarZero), int32(x)) }

func (p *plain) refuse() { *p = append(*p, avx2.Op{}) }

// scalar adds an op, and returns its result as a source.
func (p *plain) scalar(operation string, dst decode.Operand, src ...avx2.Source) avx2.Source {
	*p = append(*p, avx2.ScalarOp(operation, uint8(dst), src...))
	return registerSource(dst)
}

// vector is scalar for a vector op, on the lanes in the pair exec.
func (p *plain) vector(operation string, exec uint8, dst decode.Operand, src ...avx2.Source) avx2.Source {
	*p = append(*p, avx2.VectorOp(operation, exec, int(dst-decode.V0), src...))
	return vectorSource(dst)
}

// scalarSource returns the source for s, which is an instruction's ith and has the type t.
func (p *plain) scalarSource(i int, s scalarSource, t alu.Type) avx2.Source {
	switch {
	case s.operand.IsScalar():
		return registerSource(s.operand)
	case s.operand != decode.Literal:
		p.refuse()
	case t.Is64() && s.constant != uint64(int32(s.constant)):
		pair := scalarStaging + decode.Operand(2*i)
		p.scalar("s_mov_b32", pair+1, constantSource(uint32(s.constant>>32)))
		return p.scalar("s_mov_b32", pair, constantSource(uint32(s.constant)))
	}
	return constantSource(uint32(s.constant))
}

// plainScalar returns the ops of a scalar operation.
func plainScalar(name string, op alu.ScalarOp, dst decode.Operand, a, b scalarSource) (p plain) {
	switch {
	case name == "s_movk_i32": // its value comes second
		name, a = "s_mov_b32", b
	case name == "s_brev_b32" && a.operand == decode.Literal: // a short way to write a constant
		name, a = "s_mov_b32", constant(op.Run(nil, a.constant, 0))
	}
	p.scalar(name, dst, p.scalarSource(0, a, op.A), p.scalarSource(1, b, op.B))
	return p
}

// plainSaveExec returns the ops that set EXEC to an operation on a and itself, and dst to the old EXEC.
func plainSaveExec(name string, op alu.ScalarOp, dst decode.Operand, a scalarSource) (p plain) {
	move, first := choose(op.Dst.Is64(), "s_mov_b64", "s_mov_b32"), p.scalarSource(0, a, op.A)
	if !overlap(dst, a.operand) && !overlap(dst, decode.Exec) {
		p.scalar(name, decode.Exec, first, p.scalar(move, dst, registerSource(decode.Exec)))
		return p
	}
	old := p.scalar(move, scalarStaging+2, registerSource(decode.Exec))
	p.scalar(name, decode.Exec, first, old)
	p.scalar(move, dst, old)
	return p
}

// overlap reports whether two operands could share a register, if each were a pair.
func overlap(a, b decode.Operand) bool { return max(a, b)-min(a, b) <= 1 }

// plainLaneRead returns the op of an instruction that moves a lane of src to dst.
func plainLaneRead(name string, dst, src decode.Operand, lane scalarSource) (p plain) {
	from := p.scalarSource(0, lane, alu.Int32)
	return append(p, avx2.VectorOp(name, execPair, int(dst), vectorSource(src), from))
}
