package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// memory writes the routines of avx2.Memory. Values move one lane at a time, as the
// host's gather instruction is no faster.
func memory() {
	locate("locate", false)
	locate("locate_pairs", true)
	split()
	loadSmall("load_b8", ctx.MOVBLZX)
	loadSmall("load_i8", ctx.MOVBLSX)
	loadSmall("load_b16", ctx.MOVWLZX)
	loadSmall("load_i16", ctx.MOVWLSX)
	loadDword()
	loadNearby()
	loadWide(2)
	loadWide(4)
	for _, bytes := range []int{1, 2, 4, 8, 12, 16} {
		store(bytes)
	}
}

func locate(name string, pairs bool) {
	r := newRoutine(name)
	low, lane := operand.Mem{Base: r.register(r.sourceField(0, "vector"))}, ctx.GP64()
	high := low.Offset(registerBytes)
	ctx.TZCNTQ(r.exec, lane)
	firstLow, firstHigh, addend := broadcast(low.Idx(lane, 4)), broadcast(high.Idx(lane, 4)), broadcast(r.sourceField(1, "constant"))
	lowest, highest, spread, differences := load(all(ones)), zeros(), zeros(), zeros()
	r.forHalves("half", func(h half) {
		bits := h.bits(r.exec)
		for i := range halfVectors {
			active := laneSigns(bits, i)
			offset := add(choose(active, h.at(low, i), firstLow), addend)
			ctx.VMOVDQU(offset, h.at(r.field("Offsets"), i))
			ctx.VPMINUD(offset, lowest, lowest)
			ctx.VPMAXUD(offset, highest, highest)
			ctx.VPOR(sub(offset, apply(ctx.VPBROADCASTD, offset.AsX())), spread, spread)
			if pairs {
				ctx.VPOR(xor(choose(active, h.at(high, i), firstHigh), firstHigh), differences, differences)
			}
		}
	})
	reduce(ctx.VPMINUD, lowest, r.field("Lowest"))
	reduce(ctx.VPMAXUD, highest, r.field("Highest"))
	ctx.VPTEST(all(^uint32(vectorBytes-4)), spread)
	ctx.SETEQ(r.field("Nearby"))
	if pairs {
		ctx.VPTEST(differences, differences)
		ctx.JZ(operand.LabelRef("same"))
		finish(false)
		ctx.Label("same")
	}
	finish(true)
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
	r := newRoutine("split")
	step, slack, mask := broadcast(r.field("Step")), broadcast(r.field("Slack")), zeroed()
	r.forHalves("half", func(h half) {
		out := ctx.GP64()
		for i := range halfVectors {
			at := h.at(r.field("Offsets"), i)
			gatherSigns(out, below(slack, sub(sub(load(at), at.Offset(-4)), step)), i)
		}
		h.place(out, mask)
	})
	ctx.ORQ(operand.U8(1), mask) // no lane comes before the first
	ctx.MOVQ(mask, r.field("Mask"))
	finish(true)
}

// origin returns the address that offsets count from.
func (r routine) origin() reg.GPVirtual {
	origin, lowest := ctx.GP64(), ctx.GP64()
	ctx.MOVQ(r.field("Data"), origin)
	ctx.MOVL(r.field("Lowest"), lowest.As32())
	ctx.SUBQ(lowest, origin)
	return origin
}

// addressOf returns the address of the lane whose offset lies at m.
func addressOf(origin reg.Register, m operand.Mem) operand.Mem {
	offset := ctx.GP64()
	ctx.MOVL(m, offset.As32())
	return operand.Mem{Base: origin, Index: offset, Scale: 1}
}

// loadSmall writes a load of one or two bytes. It builds vectors in registers, since the
// host is slow to read a vector that it has just written word by word.
func loadSmall(name string, move func(from, to operand.Op)) {
	r := newRoutine(name)
	origin, out := r.origin(), r.newResult(false)
	r.forHalves("half", func(h half) {
		for i := range halfVectors {
			var quarters [2]vector
			for lane := range 8 {
				value := ctx.GP32()
				move(addressOf(origin, h.at(r.field("Offsets"), i).Offset(4*lane)), value)
				if lane%4 == 0 {
					quarters[lane/4] = ctx.YMM()
					ctx.VMOVD(value, quarters[lane/4].AsX())
				} else {
					ctx.VPINSRD(operand.U8(lane%4), value, quarters[lane/4].AsX(), quarters[lane/4].AsX())
				}
			}
			out.write(h, i, join(quarters[0], quarters[1].AsX()))
		}
	})
	out.finish()
}

func loadDword() {
	r := newRoutine("load_b32")
	origin, out := r.origin(), r.newResult(false)
	r.forHalves("half", func(h half) {
		for i := range halfVectors {
			value := func(lane int) vector { return broadcast(addressOf(origin, h.at(r.field("Offsets"), i).Offset(4*lane))) }
			result := value(0)
			for lane := 1; lane < 8; lane++ {
				ctx.VPBLENDD(operand.U8(1<<lane), value(lane), result, result)
			}
			out.write(h, i, result)
		}
	})
	out.finish()
}

// loadNearby writes a load of dwords that reads eight neighbours at once, and shuffles them.
func loadNearby() {
	r := newRoutine("load_nearby")
	origin, out := r.origin(), r.newResult(false)
	r.forHalves("half", func(h half) {
		for i := range halfVectors {
			offsets := h.at(r.field("Offsets"), i)
			out.write(h, i, apply(ctx.VPERMD, rightBy(sub(load(offsets), broadcast(offsets)), 2), addressOf(origin, offsets)))
		}
	})
	out.finish()
}

func join(lower vector, upper operand.Op) vector {
	return apply(ctx.VINSERTI128, lower, upper, operand.U8(1))
}

func loadWide(words int) {
	r := newRoutine(fmt.Sprintf("load_b%d", 32*words))
	origin, out := r.origin(), r.newResult(false)
	r.forHalves("half", func(h half) {
		for i := range halfVectors {
			value := func(lane int) vector {
				v, from := ctx.YMM(), addressOf(origin, h.at(r.field("Offsets"), i).Offset(4*lane))
				if words == 2 {
					ctx.VMOVQ(from, v.AsX())
				} else {
					ctx.VMOVDQU(from, v.AsX())
				}
				return v
			}
			var rows [4]vector
			for lane := range rows {
				rows[lane] = join(value(lane), value(lane+4).AsX())
			}
			out.write(h, i, transpose(rows, words)...)
		}
	})
	out.finish()
}

// transpose returns the first two or four columns of the 4×4 words in each half of the vectors.
func transpose(rows [4]vector, columns int) (result []vector) {
	for _, interleave := range []func(...operand.Op){ctx.VPUNPCKLDQ, ctx.VPUNPCKHDQ}[:columns/2] {
		top, bottom := apply(interleave, rows[0], rows[1]), apply(interleave, rows[2], rows[3])
		result = append(result, apply(ctx.VPUNPCKLQDQ, top, bottom), apply(ctx.VPUNPCKHQDQ, top, bottom))
	}
	return result
}

// store writes up to eight bytes of every lane before the next eight, as package isa does.
func store(bytes int) {
	r := newRoutine(fmt.Sprintf("store_b%d", 8*bytes))
	origin, register := r.origin(), r.destination()
	for done := 0; done < bytes; done += 8 {
		label, lanes, lane := fmt.Sprint("from", done), ctx.GP64(), ctx.GP64()
		ctx.MOVQ(r.exec, lanes)
		ctx.Label(label)
		ctx.TZCNTQ(lanes, lane)
		from := operand.Mem{Base: register, Index: lane, Scale: 4, Disp: done / 4 * registerBytes}
		storeLane(min(bytes-done, 8), from, addressOf(origin, r.field("Offsets").Idx(lane, 4)).Offset(done))
		ctx.BLSRQ(lanes, lanes)
		ctx.JNZ(operand.LabelRef(label))
	}
	finish(true)
}

func storeLane(bytes int, from, to operand.Mem) {
	value := ctx.GP64()
	ctx.MOVL(from, value.As32())
	switch bytes {
	case 1:
		ctx.MOVB(value.As8(), to)
	case 2:
		ctx.MOVW(value.As16(), to)
	case 4:
		ctx.MOVL(value.As32(), to)
	default:
		high := ctx.GP64()
		ctx.MOVL(from.Offset(registerBytes), high.As32())
		ctx.SHLQ(operand.U8(32), high)
		ctx.ORQ(high, value)
		ctx.MOVQ(value, to)
	}
}
