package decode

import "github.com/gohal/gohal/internal/sim/isa/optable"

// These values of the first source mean that an extension word follows, which holds the real source.
const (
	withDPP8         Operand = 0xe9
	withDPP8Inactive Operand = 0xea
	withSDWA         Operand = 0xf9
	withDPP          Operand = 0xfa
)

func (r *reader) vop1() {
	r.Dst, r.Src[0] = r.vgpr(17), r.operand(0, 9)
	r.short()
	if r.Op.Has(optable.ScalarResult) {
		r.Dst = r.operand(17, 7)
	}
	r.implyAccumulation()
}

// implyAccumulation moves the operands of the v_accvgpr instructions to the accumulation registers.
func (r *reader) implyAccumulation() {
	r.Dst, r.Src[0] = accumulation(r.Dst, r.Op.Has(optable.ToAcc)), accumulation(r.Src[0], r.Op.Has(optable.FromAcc))
}

func (r *reader) vop2() {
	r.Dst, r.Src[0], r.Src[1] = r.vgpr(17), r.operand(0, 9), r.vgpr(9)
	if r.Op.Has(optable.WritesMask) {
		r.MaskDst = VCC
	}
	r.short()
	r.implyThirdSource(VCC)
}

func (r *reader) vopc() {
	r.MaskDst, r.Src[0], r.Src[1] = VCC, r.operand(0, 9), r.vgpr(9)
	r.short()
}

// short reads the SDWA or DPP word of a VOP1, VOP2 or VOPC instruction, if it has one.
func (r *reader) short() {
	if r.Src[0] == withSDWA && r.isa.SDWA {
		r.sdwa()
		return
	}
	r.dpp()
	if r.DPP != nil && !r.DPP.Eight {
		r.Neg = r.small(52, 1) | r.small(54, 1)<<1
		r.Abs = r.small(53, 1) | r.small(55, 1)<<1
	}
}

// implyThirdSource fills in the source that a 32-bit encoding has no field for.
func (in *Inst) implyThirdSource(usual Operand) {
	switch {
	case in.Op.Has(optable.Accumulates):
		in.Src[2] = in.Dst
	case in.Op.Has(optable.LiteralFactor):
		in.Src[1], in.Src[2] = Literal, in.Src[1]
	case in.Op.Has(optable.LiteralAddend):
		in.Src[2] = Literal
	default:
		in.Src[2] = usual
	}
}

func (r *reader) sdwa() {
	r.nextWord()
	s := &SDWA{Dst: Dword}
	r.SDWA, r.Src[0] = s, r.vgpr(32)
	for i := range uint8(2) {
		at := 48 + 8*i
		s.Src[i], s.Signed[i] = Select(r.bits(at, 3)), r.flag(at+3)
		r.Neg |= r.small(at+4, 1) << i
		r.Abs |= r.small(at+5, 1) << i
		if r.flag(at+7) && r.Src[i] != None {
			r.Src[i] -= V0
		}
	}
	if r.Format != VOPC {
		s.Dst, s.Unused = Select(r.bits(40, 3)), Unused(r.bits(43, 2))
		r.Clamp, r.OutputScale = r.flag(45), r.small(46, 2)
	} else if r.flag(47) {
		r.MaskDst = r.operand(40, 7)
	}
	if max(s.Dst, s.Src[0], s.Src[1]) > Dword || s.Unused > Preserve {
		r.Name = "" // a reserved value makes the encoding unknown
	}
}

func (r *reader) dpp() {
	var word uint32
	switch kind := r.Src[0]; {
	case kind == withDPP:
		word = r.nextWord()
		r.DPP = &DPP{
			Control: extract(word, 8, 9), BankMask: uint8(extract(word, 24, 4)), RowMask: uint8(extract(word, 28, 4)),
			FetchInactive: r.isa.DPP8 && extract(word, 18, 1) != 0, ZeroInvalid: extract(word, 19, 1) != 0,
		}
	case r.isa.DPP8 && (kind == withDPP8 || kind == withDPP8Inactive):
		word = r.nextWord()
		r.DPP = &DPP{
			Control: word >> 8, Eight: true, BankMask: 0xf, RowMask: 0xf,
			FetchInactive: kind == withDPP8Inactive, ZeroInvalid: true,
		}
	default:
		return
	}
	r.Src[0] = V0 + Operand(word&0xff)
}

// long reads what VOP3 and VOP3P have in common.
func (r *reader) long() {
	r.Dst = r.vgpr(0)
	r.Src = [3]Operand{r.operand(32, 9), r.operand(41, 9), r.operand(50, 9)}
	r.Clamp, r.Neg = r.flag(15), r.small(61, 3)
	if r.isa.VOP3DPP {
		r.dpp()
	}
}

func (r *reader) vop3() {
	const firstVOP2 = 0x100
	r.long()
	r.OutputScale = r.small(59, 2)
	if r.Op.Has(optable.WritesMask) {
		r.MaskDst = r.operand(8, 7)
		return
	}
	r.Abs, r.OpSel = r.small(8, 3), r.small(11, 4)
	switch {
	case r.opcode < firstVOP2:
		r.Dst, r.MaskDst = None, r.operand(0, 7)
	case r.Op.Has(optable.ScalarResult):
		r.Dst = r.operand(0, 7)
	case r.Op.Has(optable.Accumulates):
		// The destination is also the third source, so its bit of OpSel applies to both.
		r.Src[2], r.OpSel = r.Dst, r.OpSel&^0b0100|r.OpSel&0b1000>>1
	}
}

func (r *reader) vop3p() {
	r.long()
	if !r.Op.Has(optable.MFMA) {
		r.NegHi, r.OpSel, r.OpSelHi = r.small(8, 3), r.small(11, 3), r.small(59, 2)|r.small(14, 1)<<2
		r.implyAccumulation()
		return
	}
	r.Modifiers = Modifiers{}
	r.Matrix = Matrix{CBSZ: r.small(8, 3), ABID: r.small(11, 4), BLGP: r.small(61, 3), Scale: [2]Operand{None, None}}
	r.Dst = accumulation(r.Dst, r.flag(15))
	r.Src[0], r.Src[1] = accumulation(r.Src[0], r.flag(59)), accumulation(r.Src[1], r.flag(60))
	r.Src[2] = accumulation(r.Src[2], r.flag(15) && !r.Op.Has(optable.Sparse))
}

// vop3px2 reads two words of scales, and the MFMA after them.
func (r *reader) vop3px2() {
	const vop3pPrefix = 0x1a7
	scales := [2]Operand{r.operand(32, 9), r.operand(41, 9)}
	bytes := [2]Select{Select(r.bits(11, 1) | r.bits(59, 1)<<1), Select(r.bits(12, 1) | r.bits(60, 1)<<1)}
	copy(r.code[:], r.code[2:])
	r.vop3p()
	r.Matrix.Scale, r.Matrix.ScaleByte = scales, bytes
	if r.bits(23, 9) != vop3pPrefix {
		r.Name = ""
	}
}

func (r *reader) vopd() {
	second := blank(VOPD)
	second.Name, second.Op = r.Name, r.Op
	r.setOpcode(r.bits(22, 4))
	if second.Name == "" {
		r.Name = ""
	}
	r.Dst, r.Src[0], r.Src[1] = r.vgpr(56), r.operand(0, 9), r.vgpr(9)
	// The two results go to registers of opposite parity.
	second.Dst = V0 + Operand(r.bits(49, 7)<<1|^r.bits(56, 1)&1)
	second.Src[0], second.Src[1] = r.operand(32, 9), r.vgpr(41)
	r.implyThirdSource(VCC)
	second.implyThirdSource(VCC)
	r.Second = &second
}
