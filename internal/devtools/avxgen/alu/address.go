package main

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// addresses writes the routines that prepare a load or a store.
func addresses() {
	locate("locate", false)
	locate("locate_pairs", true)
	split()
	origins()
}

func locate(name string, pairs bool) {
	routine(name)
	exec, low := activeLanes(), operand.Mem{Base: vectorRegister(sourceField(0, "number"))}
	ctx.TESTQ(exec, exec)
	unless(ctx.JNZ, decline)
	lane, high := loaded(ctx.TZCNTQ, exec), low.Offset(registerBytes)
	firstLow, firstHigh, addend := broadcast(low.Idx(lane, 4)), broadcast(high.Idx(lane, 4)), broadcast(sourceField(1, "constant"))
	lowest, highest, spread, differences := load(all(ones)), zeros(), zeros(), zeros()
	forHalves(exec, func(h half) {
		bits := h.bits(exec)
		for i := range halfVectors {
			active := laneSigns(bits, i)
			offset := add(choose(active, h.at(low, i), firstLow), addend)
			ctx.VMOVDQU(offset, h.at(located("Offsets"), i))
			ctx.VPMINUD(offset, lowest, lowest)
			ctx.VPMAXUD(offset, highest, highest)
			ctx.VPOR(sub(offset, apply(ctx.VPBROADCASTD, offset.AsX())), spread, spread)
			if pairs {
				ctx.VPOR(xor(choose(active, h.at(high, i), firstHigh), firstHigh), differences, differences)
			}
		}
	})
	reduce(ctx.VPMINUD, lowest, located("Lowest"))
	reduce(ctx.VPMAXUD, highest, located("Highest"))
	ctx.VPTEST(all(^uint32(vectorBytes-4)), spread)
	ctx.SETEQ(located("nearby"))
	if pairs {
		ctx.VPTEST(differences, differences)
		unless(ctx.JZ, decline)
	}
	next()
}

// reduce combines all lanes of a vector, which it overwrites, and stores the result.
func reduce(combine func(...operand.Op), v vector, to operand.Mem) {
	const swapPairs, swapNeighbours = operand.U8(0x4e), operand.U8(0xb1)
	combine(upperHalf(v), v.AsX(), v.AsX())
	for _, order := range []operand.U8{swapPairs, swapNeighbours} {
		combine(apply(ctx.VPSHUFD, v, order), v, v)
	}
	ctx.VMOVD(v.AsX(), to)
}

func split() {
	routine("split")
	exec, offsets := activeLanes(), located("Offsets")
	// starts returns the first lane, and those at which the distance from the lane before starts a group.
	starts := func(starting func(distance vector) vector) reg.GPVirtual {
		const lastOfBefore = operand.U8(1)
		mask, rotation, before := copyOf(operand.U32(1)), load(data([8]uint32{7, 0, 1, 2, 3, 4, 5, 6})), zeros()
		forHalves(exec, func(h half) {
			h.gatherSigns(each(func(i int) vector {
				// To read the offsets across two vectors that were just written would be slow.
				offset := load(h.at(offsets, i))
				rotated := apply(ctx.VPERMD, rotation, offset)
				distance := sub(offset, apply(ctx.VPBLENDD, rotated, before, lastOfBefore))
				ctx.VMOVDQA(rotated, before)
				return starting(distance)
			}), mask)
		})
		return mask
	}
	size := broadcast(sourceField(0, "constant"))
	ranges := starts(func(distance vector) vector { return below(size, distance) })
	ctx.MOVQ(ranges, located("Ranges"))
	count := loaded(ctx.POPCNTQ, ranges)
	withConstant("const_FewRanges", func(few operand.Op) { ctx.CMPQ(count, few) })
	unless(ctx.JLS, func() {
		stride := sub(broadcast(offsets.Offset(4)), broadcast(offsets))
		ctx.MOVQ(starts(func(distance vector) vector { return xor(equal(distance, stride), all(ones)) }), located("Stripes"))
	})
	next()
}

// The length of a Go slice lies after its address.
const sliceLength = 8

func origins() {
	plus := func(offset string, source int) reg.GPVirtual {
		sum := loaded(ctx.MOVLQSX, sourceField(source, "constant"))
		ctx.ADDQ(wordAt(located(offset)), sum)
		return sum
	}
	routine("within_lds")
	plus("Lowest", 0)
	unless(ctx.JPL, decline)
	ctx.CMPQ(plus("Highest", 1), state("LDS").Offset(sliceLength))
	unless(ctx.JLE, decline)
	next()

	routine("in_lds")
	origin := loaded(ctx.MOVLQSX, sourceField(0, "constant"))
	ctx.ADDQ(state("LDS"), origin)
	ctx.MOVQ(origin, located("origin"))
	next()

	routine("in_window")
	origin, room, lowest := copyOf(located("Window")), copyOf(located("Window").Offset(sliceLength)), wordAt(located("Lowest"))
	ctx.SUBQ(lowest, origin)
	ctx.MOVQ(origin, located("origin"))
	ctx.ADDQ(lowest, room)
	ctx.SUBQ(wordAt(located("Highest")), room)
	ctx.CMPQ(room, operand.U8(vectorBytes))
	unless(ctx.JGE, func() { ctx.MOVB(operand.U8(0), located("nearby")) })
	next()
}
