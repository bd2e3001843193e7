package main

import "github.com/mmcloughlin/avo/operand"

// permute writes a routine of avx2.Program.Permute, for which each eight lanes take their values from one group or two.
func permute(name string, twoGroups bool) {
	routine(name)
	src, dst := vectorRegister(sourceField(0, "number")), operand.Mem{Base: vectorRegister(op("dst"))}
	table, program := wordAt(sourceField(1, "constant")), ctx.GP64()
	ctx.Load(ctx.Param("p"), program)
	withConstant("permutation__size", func(size operand.Op) { ctx.IMUL3Q(size, table, table) })
	ctx.ADDQ(field(program, "Program_permutations"), table)
	moves := func(name string) operand.Mem { return field(table, "permutation_"+name) }

	// move returns the values for vector i of a half, and the lanes that they come from.
	move := func(h half, i int) (value, from vector) {
		from = apply(ctx.VPMOVSXBD, moves("from").Idx(h.first, 1).Offset(8*i))
		pair := copyOf(h.first)
		ctx.SHRL(operand.U8(2), pair.As32())
		group := func(parity int) vector {
			return apply(ctx.VPERMD, from, operand.Mem{Base: src, Index: byteAt(moves("groups").Idx(pair, 1).Offset(2*i + parity)), Scale: 1})
		}
		if !twoGroups {
			return group(0), from
		}
		return choose(leftBy(from, 28), group(1), group(0)), from
	}
	exec, valid := activeLanes(), zeroed()
	finish := func() {
		ctx.ANDQ(moves("writable"), exec)
		setLaneMask(exec)
		next()
	}
	readable, unreadable := copyOf(moves("alwaysReadable")), ctx.GP64()
	ctx.ORQ(exec, readable)
	ctx.ANDNQ(state("AllLanes"), readable, unreadable)
	ctx.ORQ(moves("sourceless"), unreadable)
	unless(ctx.JNZ, func() {
		forHalves(exec, func(h half) {
			for i := range halfVectors {
				value, _ := move(h, i)
				ctx.VMOVDQU(value, h.at(dst, i))
			}
		})
		finish()
	})

	low := broadcastGP(readable.As32())
	ctx.SHRQ(operand.U8(32), readable)
	high := broadcastGP(readable.As32())
	forHalves(exec, func(h half) {
		h.gatherSigns(each(func(i int) vector {
			value, from := move(h, i)
			got := signedRightBy(leftBy(or(right(low, from), right(high, sub(from, all(32)))), 31), 31)
			ctx.VMOVDQU(and(value, got), h.at(dst, i))
			return got
		}), valid)
	})
	ctx.ORQ(moves("alwaysValid"), valid)
	ctx.ANDQ(valid, exec)
	finish()
}
