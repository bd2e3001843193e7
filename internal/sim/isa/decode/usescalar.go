package decode

import (
	"github.com/gohal/gohal/internal/sim/isa/alu"
	"github.com/gohal/gohal/internal/sim/isa/optable"
)

// scalar lists the operands of the scalar formats, apart from SMEM.
func (l *lister) scalar() {
	if l.Op.Has(optable.OneLane) {
		l.oneLane()
		return
	}
	op, ok := alu.LookupScalar(l.Op.Name)
	if !ok {
		l.control()
		return
	}
	size, second := registers(bitsOf(op.Dst)), registers(bitsOf(op.B))
	l.source(0, registers(bitsOf(op.A)))
	switch {
	case l.Op.Has(optable.SavesExec | optable.SetsExec):
		l.update(Exec, size)
	case l.Format == SOP1: // its second source is its destination
		l.whole(ReadsData, Kept, l.Dst, second)
	default:
		l.source(1, second)
	}
	l.result(size)
	if op.ReadsSCC {
		l.whole(ReadsData, Implied, SCC, 1)
	}
	if op.WritesSCC {
		l.whole(Writes, Implied, SCC, 1)
	}
}

// update lists implied registers that are read and written.
func (l *lister) update(first Operand, count int) {
	l.whole(ReadsData, Implied, first, count)
	l.whole(Writes, Implied, first, count)
}

// oneLane lists the operands of floating-point arithmetic on scalar registers.
func (l *lister) oneLane() {
	op, _ := alu.Lookup(l.Op.Name)
	for i, t := range op.Src {
		l.source(i, registers(bitsOf(t)))
	}
	if l.Format == SOPC {
		l.whole(Writes, Implied, SCC, 1)
	}
	l.result(registers(bitsOf(op.Dst)))
}

// control lists the operands of the scalar instructions that are not arithmetic.
func (l *lister) control() {
	switch l.Op.Name {
	case "s_cbranch_scc0", "s_cbranch_scc1":
		l.whole(ReadsData, Implied, SCC, 1)
	case "s_cbranch_vccz", "s_cbranch_vccnz":
		l.whole(ReadsData, Implied, VCC, l.maskSize())
	case "s_cbranch_execz", "s_cbranch_execnz":
		l.whole(ReadsData, Implied, Exec, l.maskSize())
	case "s_getpc_b64", "s_call_b64", "s_sendmsg_rtn_b64":
		l.result(2)
	case "s_getreg_b32", "s_sendmsg_rtn_b32":
		l.result(1)
	case "s_setpc_b64":
		l.whole(ReadsAddress, InSrc0, l.Src[0], 2)
	case "s_swappc_b64":
		l.whole(ReadsAddress, InSrc0, l.Src[0], 2)
		l.result(2)
	case "s_setreg_b32", "s_sleep", "s_barrier_signal", "s_setvskip":
		l.source(0, 1)
		l.source(1, 1)
	case "s_alloc_vgpr", "s_barrier_signal_isfirst":
		l.source(0, 1)
		l.whole(Writes, Implied, SCC, 1)
	case "s_get_barrier_state":
		l.source(0, 1)
		l.result(1)
	case "s_sendmsg":
		if !l.FreesRegisters(l.Inst) {
			l.whole(ReadsData, Implied, M0, 1)
		}
	case "s_set_gpr_idx_on", "s_set_gpr_idx_idx", "s_set_gpr_idx_mode":
		l.source(0, 1)
		l.update(M0, 1)
	case "s_movrel_b32":
		l.relativeMove(1)
	case "s_movrel_b64":
		l.relativeMove(2)
	case "s_cbranch_i_fork", "s_cbranch_g_fork":
		l.source(0, 2)
		l.whole(ReadsAddress, InSrc1, l.Src[1], 2)
		l.update(Exec, 2)
	case "s_cbranch_join":
		l.source(0, 1)
		l.update(Exec, 2)
	case "s_subvector_loop_begin", "s_subvector_loop_end":
		l.source(0, 1)
		l.result(1)
		l.update(Exec, 2)
	}
}

// FreesRegisters reports whether an s_sendmsg gives up the wave's vector registers.
func (d *Decoder) FreesRegisters(in *Inst) bool {
	const dealloc = 3
	return d.isa.DeallocMessage && in.Imm == dealloc
}

// relativeMove lists the operands of a move, scalar or vector, to whose registers M0 is added.
func (l *lister) relativeMove(count int) {
	l.whole(ReadsAddress, Implied, M0, 1)
	l.add(Use{First: l.Src[0], Count: count, Place: InSrc0, Bytes: AllBytes, Indexed: l.Op.Has(optable.RelativeSource)})
	l.add(Use{First: l.Dst, Count: count, Role: Writes, Place: InDst, Bytes: AllBytes, Indexed: l.Op.Has(optable.RelativeDestination)})
}
