package decode

import "strings"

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
	switch r.Name {
	case "v_readfirstlane_b32":
		r.Dst = r.operand(17, 7)
	case "v_accvgpr_mov_b32":
		r.Dst, r.Src[0] = accumulation(r.Dst, true), accumulation(r.Src[0], true)
	}
}

func (r *reader) vop2() {
	r.Dst, r.Src[0], r.Src[1] = r.vgpr(17), r.operand(0, 9), r.vgpr(9)
	if writesCarry(r.Name) {
		r.MaskDst = VCC
	}
	r.short()
	r.implyThirdSource()
}

func (r *reader) vopc() {
	r.MaskDst, r.Src[0], r.Src[1] = VCC, r.operand(0, 9), r.vgpr(9)
	r.short()
}

// short reads the SDWA or DPP word of a VOP1, VOP2 or VOPC instruction, if it has one.
func (r *reader) short() {
	r.Short = true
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
func (in *Inst) implyThirdSource() {
	switch {
	case accumulates(in.Name):
		in.Src[2] = in.Dst
	case strings.Contains(in.Name, "mk_f"):
		in.Src[1], in.Src[2] = Literal, in.Src[1]
	case strings.Contains(in.Name, "ak_f"):
		in.Src[2] = Literal
	default:
		in.Src[2] = VCC
	}
}

func accumulates(name string) bool {
	return strings.Contains(name, "mac_") || strings.Contains(name, "_dot") && strings.Contains(name, "c_")
}

func writesCarry(name string) bool {
	return strings.Contains(name, "_co_") || strings.HasPrefix(name, "v_div_scale") ||
		name == "v_mad_u64_u32" || name == "v_mad_i64_i32"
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
	r.Short = r.opcode < r.firstLongOnly
	r.OutputScale = r.small(59, 2)
	if writesCarry(r.Name) {
		r.MaskDst = r.operand(8, 7)
		return
	}
	r.Abs, r.OpSel = r.small(8, 3), r.small(11, 4)
	switch {
	case r.opcode < firstVOP2:
		r.Dst, r.MaskDst = None, r.operand(0, 7)
	case r.Name == "v_readlane_b32", r.Name == "v_readfirstlane_b32":
		r.Dst = r.operand(0, 7)
	case accumulates(r.Name), r.Name == "v_cvt_pkaccum_u8_f32":
		// The destination is also the third source, so its bit of OpSel applies to both.
		r.Src[2], r.OpSel = r.Dst, r.OpSel&^0b0100|r.OpSel&0b1000>>1
	}
}

func (r *reader) vop3p() {
	r.long()
	switch {
	case r.Name == "v_accvgpr_read_b32":
		r.Src[0] = accumulation(r.Src[0], true)
	case r.Name == "v_accvgpr_write_b32":
		r.Dst = accumulation(r.Dst, true)
	case strings.Contains(r.Name, "mfma"):
		r.Modifiers = Modifiers{}
		r.Matrix = Matrix{CBSZ: r.small(8, 3), ABID: r.small(11, 4), BLGP: r.small(61, 3)}
		r.Dst = accumulation(r.Dst, r.flag(15))
		r.Src[0], r.Src[1] = accumulation(r.Src[0], r.flag(59)), accumulation(r.Src[1], r.flag(60))
		r.Src[2] = accumulation(r.Src[2], r.flag(15) && strings.HasPrefix(r.Name, "v_mfma"))
	default:
		r.NegHi, r.OpSel, r.OpSelHi = r.small(8, 3), r.small(11, 3), r.small(59, 2)|r.small(14, 1)<<2
	}
}

func (r *reader) vopd() {
	second := blank(VOPD)
	second.Name, r.Name = r.Name, r.names[VOPD][r.bits(22, 4)]
	if second.Name == "" {
		r.Name = ""
	}
	r.Dst, r.Src[0], r.Src[1] = r.vgpr(56), r.operand(0, 9), r.vgpr(9)
	// The two results go to registers of opposite parity.
	second.Dst = V0 + Operand(r.bits(49, 7)<<1|^r.bits(56, 1)&1)
	second.Src[0], second.Src[1] = r.operand(32, 9), r.vgpr(41)
	r.implyThirdSource()
	second.implyThirdSource()
	r.Second = &second
}
