package isa

import (
	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/isa/decode"
	"github.com/gohal/gohal/internal/sim/isa/optable"
)

// ldsAccess is the addressing of the DS format.
func (c *compiler) ldsAccess(in *decode.Inst, t *transfer) step {
	vaddr, offset := in.VAddr, uint32(in.Imm)
	switch {
	case in.Op.Has(optable.TwoAddresses):
		return c.twoAddresses(t, in, uint32(t.size)*choose[uint32](in.Op.Has(optable.Stride64), 64, 1))
	case in.Op.Has(optable.ByLane):
		return func(w *wave) { t.local(w, w.addressLanes(uint64(field(w.s[decode.M0], 0, 16)+offset))) }
	}
	return c.wholeTransfer(t, vaddr, offset).inLDS(func(w *wave) { t.local(w, w.addressOffsets(vaddr, 0, offset)) })
}

// twoAddresses compiles instructions such as ds_read2, which make two accesses.
// Their two offsets count in units of the given number of bytes.
func (c *compiler) twoAddresses(first *transfer, in *decode.Inst, unit uint32) step {
	second, data := *first, in.Src[1]
	second.dst, second.data = first.dst+decode.Operand(first.size/4), data
	vaddr, offset0, offset1 := in.VAddr, field(uint32(in.Imm), 0, 8)*unit, field(uint32(in.Imm), 8, 8)*unit
	both := func(w *wave) {
		*w.reg(vectorSpare) = *w.reg(vaddr) // the first result may overwrite the address
		first.local(w, w.addressOffsets(vectorSpare, 0, offset0))
		second.local(w, w.addressOffsets(vectorSpare, 0, offset1))
	}
	if first.kind != access.Atomic {
		return c.wholeTransfer(first, vaddr, offset0).twiceInLDS(c.wholeTransfer(&second, vaddr, offset1), int64(offset1)-int64(offset0), both)
	}
	// In an exchange it may overwrite the second's data too.
	second.data = vectorSpare + 1
	return sequence(func(w *wave) { *w.reg(second.data), *w.reg(second.data + 1) = *w.reg(data), *w.reg(data + 1) }, both)
}
