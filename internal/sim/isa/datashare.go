package isa

import (
	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/isa/decode"
	"github.com/gohal/gohal/internal/sim/isa/optable"
)

// ldsAccess is a transfer at an offset from each lane's address.
type ldsAccess struct {
	*transfer
	offset uint32
}

// ldsAccesses returns what a DS instruction does. One such as ds_read2 makes two
// accesses, whose offsets count in values or in 64s of them.
func ldsAccesses(in *decode.Inst, first *transfer) []ldsAccess {
	offset := uint32(in.Imm)
	if !in.Op.Has(optable.TwoAddresses) {
		return []ldsAccess{{first, offset}}
	}
	second, unit := *first, uint32(first.size)*choose[uint32](in.Op.Has(optable.Stride64), 64, 1)
	second.dst, second.data = first.dst+decode.Operand(first.size/4), in.Src[1]
	return []ldsAccess{{first, field(offset, 0, 8) * unit}, {&second, field(offset, 8, 8) * unit}}
}

// ldsAddressing is the addressing of the DS format.
func ldsAddressing(in *decode.Inst, t *transfer) step {
	accesses, vaddr := ldsAccesses(in, t), in.VAddr
	first, second := accesses[0], accesses[len(accesses)-1]
	switch {
	case in.Op.Has(optable.ByLane):
		return func(w *wave) { t.local(w, w.addressLanes(uint64(field(w.S[decode.M0], 0, 16)+first.offset))) }
	case len(accesses) == 1:
		return func(w *wave) { t.local(w, w.addressOffsets(vaddr, 0, first.offset)) }
	}
	both := func(w *wave) {
		*w.reg(vectorSpare) = *w.reg(vaddr) // the first result may overwrite the address
		first.local(w, w.addressOffsets(vectorSpare, 0, first.offset))
		second.local(w, w.addressOffsets(vectorSpare, 0, second.offset))
	}
	if t.kind != access.Atomic {
		return both
	}
	// In an exchange it may overwrite the second's data too.
	second.data = vectorSpare + 1
	return sequence(savePair(second.data, in.Src[1]), both)
}
