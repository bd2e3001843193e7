package main

import "github.com/mmcloughlin/avo/operand"

// permute writes the routine of avx2.Permute.
func permute() {
	r := newRoutine("permute")
	src, dst, lanes, mask := r.register(r.sourceField(0, "vector")), r.destination(), ctx.GP64(), zeroed()
	ctx.MOVQ(field(r.operands, "Operands_lanes"), lanes)
	readableLow := broadcastGP(r.exec.As32())
	upper := ctx.GP64()
	ctx.RORXQ(operand.U8(32), r.exec, upper)
	readableHigh := broadcastGP(upper.As32())

	ctx.MOVQ(operand.I32(-1), r.exec) // every lane is written
	r.forHalves("half", func(h half) {
		out := ctx.GP64()
		for i := range halfVectors {
			from := load(h.at(field(lanes, "Permutation_from"), i))
			group := func(parity int) vector {
				offset := ctx.GP64()
				ctx.MOVL(field(lanes, "Permutation_groups").Idx(h.first, 1).Offset(8*i+4*parity), offset.As32())
				return apply(ctx.VPERMD, from, operand.Mem{Base: src, Index: offset, Scale: 1})
			}
			value := choose(leftBy(from, 28), group(1), group(0))
			valid := leftBy(or(right(readableLow, from), right(readableHigh, sub(from, all(32)))), 31)
			ctx.VMOVDQU(and(value, signedRightBy(valid, 31)), h.at(operand.Mem{Base: dst}, i))
			gatherSigns(out, valid, i)
		}
		h.place(out, mask)
	})
	ctx.MOVQ(mask, r.field("Mask"))
	finish(true)
}
