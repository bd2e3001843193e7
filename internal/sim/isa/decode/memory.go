package decode

import "strings"

func (r *reader) smem() {
	r.SBase, r.Dst, r.Imm = Operand(r.bits(0, 6)*2), r.operand(6, 7), r.signed(32, 21)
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

func (r *reader) smem11() {
	r.smem()
	r.GLC, r.SOffset = r.flag(14), r.operand(57, 7)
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

func (r *reader) ds11() {
	r.ds()
	r.GDS = r.flag(17)
}

// accumulationData applies the ACC bit, which moves the data operands to the accumulation registers.
func (r *reader) accumulationData(yes bool) {
	r.Dst, r.Src[0], r.Src[1] = accumulation(r.Dst, yes), accumulation(r.Src[0], yes), accumulation(r.Src[1], yes)
}

func (r *reader) flat() {
	const off = Exec + 1 // in place of a scalar base, it means that there is none
	r.VAddr, r.Src[0], r.Dst = r.vgpr(32), r.vgpr(40), r.vgpr(56)
	if r.Format == FLAT {
		r.Imm = int32(r.bits(0, 12))
		return
	}
	r.Imm = r.signed(0, 13)
	if base := r.operand(48, 7); base != off && base != Null {
		r.SBase = base
	}
}

func (r *reader) flat9() {
	r.flat()
	r.GLC, r.SC1 = r.flag(16), r.flag(25)
	r.accumulationData(r.flag(55))
	if r.isa.ScratchVGPRBit {
		// That bit replaced the LDS bit, so loads to LDS have opcodes of their own.
		r.ToLDS = strings.Contains(r.Name, "_lds_")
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

func (r *reader) flat11() {
	r.flat()
	r.GLC = r.flag(14)
	if r.Format == SCRATCH && !r.flag(55) {
		r.VAddr = None
	}
}

func (r *reader) mubuf() {
	r.Imm, r.GLC = int32(r.bits(0, 12)), r.flag(14)
	r.VAddr, r.Dst, r.SBase, r.SOffset = r.vgpr(32), r.vgpr(40), Operand(r.bits(48, 5)*4), r.operand(56, 8)
	r.Src[0] = r.Dst
}

func (r *reader) mubuf9() {
	r.mubuf()
	r.Offset, r.Indexed, r.SC1, r.ToLDS = r.flag(12), r.flag(13), r.flag(15), r.flag(16)
	r.accumulationData(r.flag(55))
}

func (r *reader) mubuf11() {
	r.mubuf()
	r.TFE, r.Offset, r.Indexed = r.flag(53), r.flag(54), r.flag(55)
	r.ToLDS = strings.Contains(r.Name, "_lds_")
}
