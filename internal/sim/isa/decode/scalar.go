package decode

import "strings"

func (r *reader) sop1() {
	r.Dst = r.operand(16, 7)
	if strings.HasPrefix(r.Name, "s_sendmsg_rtn") {
		r.Imm = int32(r.bits(0, 8))
		return
	}
	r.Src[0] = r.operand(0, 8)
}

func (r *reader) sop2() {
	r.Dst = r.operand(16, 7)
	r.sopc()
}

func (r *reader) sopc() {
	r.Src[0], r.Src[1] = r.operand(0, 8), r.operand(8, 8)
}

func (r *reader) sopp() { r.Imm = r.signed(0, 16) }

func (r *reader) sopk() {
	r.sopp()
	r.Dst = r.operand(16, 7)
	r.Src[0] = r.Dst
	if r.Name == "s_setreg_imm32_b32" {
		r.Src[0] = Literal
	}
}
