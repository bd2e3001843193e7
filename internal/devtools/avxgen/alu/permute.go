package main

import "github.com/mmcloughlin/avo/operand"

// permute writes the routine of avx2.Permute.
func permute() {
	r := newRoutine("permute")
	src, dst, lanes := r.register(r.sourceField(0, "vector")), operand.Mem{Base: r.destination()}, ctx.GP64()
	ctx.MOVQ(field(r.operands, "Operands_lanes"), lanes)
	// move returns the values for vector i of a half, and the lanes that they come from.
	move := func(h half, i int) (value, from vector) {
		from = load(h.at(field(lanes, "Permutation_from"), i))
		group := func(parity int) vector {
			offset := ctx.GP64()
			ctx.MOVL(field(lanes, "Permutation_groups").Idx(h.first, 1).Offset(8*i+4*parity), offset.As32())
			return apply(ctx.VPERMD, from, operand.Mem{Base: src, Index: offset, Scale: 1})
		}
		return choose(leftBy(from, 28), group(1), group(0)), from
	}
	readable, unreadable, mask := r.exec, ctx.GP64(), zeroed()
	r.exec = ctx.GP64()
	ctx.MOVQ(field(lanes, "Permutation_lanes"), r.exec)
	ctx.ANDNQ(r.exec, readable, unreadable)
	ctx.ORQ(field(lanes, "Permutation_sourceless"), unreadable)
	ctx.JNZ(operand.LabelRef("some"))

	r.forHalves("everyHalf", func(h half) {
		for i := range halfVectors {
			value, _ := move(h, i)
			ctx.VMOVDQU(value, h.at(dst, i))
		}
	})
	ctx.MOVQ(r.exec, r.field("Mask"))
	finish(true)

	ctx.Label("some")
	low := broadcastGP(readable.As32())
	ctx.SHRQ(operand.U8(32), readable)
	high := broadcastGP(readable.As32())
	r.forHalves("someHalf", func(h half) {
		bits := ctx.GP64()
		for i := range halfVectors {
			value, from := move(h, i)
			valid := leftBy(or(right(low, from), right(high, sub(from, all(32)))), 31)
			ctx.VMOVDQU(and(value, signedRightBy(valid, 31)), h.at(dst, i))
			gatherSigns(bits, valid, i)
		}
		h.place(bits, mask)
	})
	ctx.MOVQ(mask, r.field("Mask"))
	finish(true)
}
