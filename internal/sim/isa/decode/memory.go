package decode

import "github.com/gohal/gohal/internal/sim/isa/optable"

func (r *reader) smem() {
	r.SBase, r.Dst, r.Imm = r.numbered(r.bits(0, 6)*2), r.operand(6, 7), r.signed(32, 21)
	r.Src[0] = r.Dst
}

func (r *reader) smem9() {
	r.smem()
	r.GLC = r.flag(16)
	if !r.flag(17) {
		r.Imm, r.SOffset = 0, r.operand(32, 7)
	}
	if r.flag(14) {
		r.SOffset = r.operand(57, 7)
	}
}

func (r *reader) smem10() {
	r.smem()
	r.GLC, r.SOffset = r.flag(16), r.operand(57, 7)
}

func (r *reader) smem11() {
	r.smem()
	r.GLC, r.SOffset = r.flag(14), r.operand(57, 7)
}

func (r *reader) smem12() {
	r.smem()
	r.Imm, r.SOffset, r.Scope, r.Hint = r.signed(32, 24), r.operand(57, 7), r.small(21, 2), r.small(23, 2)
}

// ds puts the offset field in Imm. An instruction with two addresses reads that as two 8-bit offsets.
func (r *reader) ds() {
	r.Imm = int32(r.bits(0, 16))
	r.VAddr, r.Src[0], r.Src[1], r.Dst = r.vgpr(32), r.vgpr(40), r.vgpr(48), r.vgpr(56)
}

func (r *reader) ds9() {
	r.ds()
	r.GDS = r.flag(16)
	r.accumulationData(r.flag(25))
}

func (r *reader) ds10() {
	r.ds()
	r.GDS = r.flag(17)
}

// accumulationData applies the ACC bit, which moves the data operands to the accumulation registers.
func (r *reader) accumulationData(yes bool) {
	r.Dst, r.Src[0], r.Src[1] = accumulation(r.Dst, yes), accumulation(r.Src[0], yes), accumulation(r.Src[1], yes)
}

// noBase, in place of a scalar base, means that there is none. So does Null.
const noBase = Exec + 1

func (r *reader) flat(offsetBits uint8) {
	r.VAddr, r.Src[0], r.Dst = r.vgpr(32), r.vgpr(40), r.vgpr(56)
	if r.Format == FLAT {
		r.Imm = int32(r.bits(0, offsetBits-1))
		return
	}
	r.Imm = r.signed(0, offsetBits)
	if base := r.operand(48, 7); base != noBase && base != Null {
		r.SBase = base
	}
}

func (r *reader) flat9() {
	r.flat(13)
	r.GLC, r.SC1 = r.flag(16), r.flag(25)
	r.accumulationData(r.flag(55))
	if r.isa.ScratchVGPRBit {
		// That bit replaced the LDS bit, so loads to LDS have opcodes of their own.
		r.ToLDS = r.Op.Has(optable.ToLDS)
		if r.Format == SCRATCH && !r.flag(13) {
			r.VAddr = None
		}
		return
	}
	r.ToLDS = r.flag(13)
	if r.Format == SCRATCH && r.SBase != None {
		r.VAddr = None
	}
}

func (r *reader) flat10() {
	r.flat(12)
	r.GLC, r.ToLDS = r.flag(16), r.flag(13)
	// A scratch address has a scalar register, or a vector one, or with noBase neither.
	if r.Format == SCRATCH && r.operand(48, 7) != Null {
		r.VAddr = None
	}
}

func (r *reader) flat11() {
	r.flat(13)
	r.GLC = r.flag(14)
	if r.Format == SCRATCH && !r.flag(55) {
		r.VAddr = None
	}
}

// vmem12 reads what gfx12's flat and buffer formats have in common.
func (r *reader) vmem12() {
	r.Dst, r.VAddr, r.Imm = r.vgpr(32), r.vgpr(64), r.signed(72, 24)
	r.Scope, r.Hint = r.small(50, 2), r.small(52, 3)
}

func (r *reader) flat12() {
	r.vmem12()
	r.Src[0] = r.vgpr(55)
	if base := r.operand(0, 7); base != Null && r.Format != FLAT {
		r.SBase = base
	}
	if r.Format == SCRATCH && !r.flag(49) {
		r.VAddr = None
	}
}

func (r *reader) buffer12() {
	r.vmem12()
	r.Src[0], r.SBase, r.SOffset = r.Dst, r.operand(41, 7), r.operand(0, 7)
	r.TFE, r.BufferFormat, r.Offset, r.Indexed = r.flag(22), r.small(55, 7), r.flag(62), r.flag(63)
}

func (r *reader) mubuf() {
	r.Imm, r.GLC = int32(r.bits(0, 12)), r.flag(14)
	r.VAddr, r.Dst, r.SBase, r.SOffset = r.vgpr(32), r.vgpr(40), r.numbered(r.bits(48, 5)*4), r.operand(56, 8)
	r.Src[0] = r.Dst
	if r.SOffset == Literal {
		r.Name = "" // the format has no room for one
	}
}

func (r *reader) mubuf9() {
	r.mubuf()
	r.Offset, r.Indexed, r.SC1, r.ToLDS = r.flag(12), r.flag(13), r.flag(15), r.flag(16)
	r.accumulationData(r.flag(55))
}

func (r *reader) mtbuf9() {
	r.mubuf()
	r.Offset, r.Indexed, r.SC1, r.BufferFormat = r.flag(12), r.flag(13), r.flag(53), r.small(19, 7)
	r.accumulationData(r.flag(55))
}

func (r *reader) mubuf10() {
	r.mubuf()
	r.Offset, r.Indexed, r.ToLDS, r.TFE = r.flag(12), r.flag(13), r.flag(16), r.flag(55)
}

func (r *reader) mtbuf10() {
	const highOpcode = 8 // the opcode's fourth bit lies in the second word
	r.mubuf()
	r.Offset, r.Indexed, r.BufferFormat, r.TFE = r.flag(12), r.flag(13), r.small(19, 7), r.flag(55)
	if r.flag(53) {
		r.setOpcode(r.opcode | highOpcode)
	}
}

func (r *reader) mubuf11() {
	r.mubuf()
	r.TFE, r.Offset, r.Indexed = r.flag(53), r.flag(54), r.flag(55)
	r.ToLDS = r.Op.Has(optable.ToLDS)
}

func (r *reader) mtbuf11() {
	r.mubuf11()
	r.BufferFormat = r.small(19, 7)
}
