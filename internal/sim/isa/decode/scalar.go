package decode

import "github.com/gohal/gohal/internal/sim/isa/optable"

func (r *reader) sop1() {
	r.Dst = r.operand(16, 7)
	if r.Op.Has(optable.Message) {
		r.Imm = int32(r.bits(0, 8))
		return
	}
	r.Src[0] = r.operand(0, 8)
}

func (r *reader) sop2() {
	r.Dst = r.operand(16, 7)
	r.sopc()
	r.implyThirdSource(None)
}

func (r *reader) sopc() {
	r.Src[0], r.Src[1] = r.operand(0, 8), r.operand(8, 8)
}

func (r *reader) sopp() { r.Imm = r.signed(0, 16) }

func (r *reader) sopk() {
	r.sopp()
	r.Dst = r.operand(16, 7)
	r.Src[0] = r.Dst
	if r.Op.Has(optable.LiteralSource) {
		r.Src[0] = Literal
	}
}
