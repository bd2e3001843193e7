package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// memory writes the routines of avx2.Memory. Values move one lane at a time, as the
// host's gather instruction is no faster.
func memory() {
	locate("locate", 1)
	locate("locate_pairs", 2)
	split()
	loadWord("load_b8", ctx.MOVBLZX)
	loadWord("load_i8", ctx.MOVBLSX)
	loadWord("load_b16", ctx.MOVWLZX)
	loadWord("load_i16", ctx.MOVWLSX)
	loadWord("load_b32", ctx.MOVL)
	loadWide(2)
	loadWide(4)
	for _, bytes := range []int{1, 2, 4, 8, 16} {
		store(bytes)
	}
}

func locate(name string, words int) {
	r := newRoutine(name)
	address := source{r.register(r.sourceField(0, "vector")), ctx.GP64()}
	ctx.MOVQ(operand.U32(vectorBytes), address.stride)
	addend, lane := broadcast(r.sourceField(1, "constant")), ctx.GP64()
	ctx.TZCNTQ(r.exec, lane)
	var first []vector
	for word := range words {
		first = append(first, broadcast(operand.Mem{Base: address.address, Index: lane, Scale: 4, Disp: word * registerBytes}))
	}
	lowest, highest, differences := load(all(ones)), load(all(0)), load(all(0))
	r.forHalves("half", func(h half) {
		bits := h.bits(r.exec)
		for i := range halfVectors {
			active, value := laneSigns(bits, i), address.next(words)
			offset := add(choose(active, value[0], first[0]), addend)
			ctx.VMOVDQU(offset, h.at(r.field("Offsets"), i))
			ctx.VPMINUD(offset, lowest, lowest)
			ctx.VPMAXUD(offset, highest, highest)
			if words == 2 {
				ctx.VPOR(xor(choose(active, value[1], first[1]), first[1]), differences, differences)
			}
		}
	})
	reduce(ctx.VPMINUD, lowest, r.field("Lowest"))
	reduce(ctx.VPMAXUD, highest, r.field("Highest"))
	ctx.VPTEST(differences, differences)
	ctx.JZ(operand.LabelRef("same"))
	finish(false)
	ctx.Label("same")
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
	size, mask := broadcast(r.sourceField(0, "constant")), zeroed()
	r.forHalves("half", func(h half) {
		out := ctx.GP64()
		for i := range halfVectors {
			at := h.at(r.field("Offsets"), i)
			gatherSigns(out, below(size, sub(load(at), at.Offset(-4))), i)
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

// loadWord writes a load of up to four bytes. It builds vectors in registers, since the
// host is slow to read a vector that it has just written word by word.
func loadWord(name string, move func(from, to operand.Op)) {
	r := newRoutine(name)
	origin := r.origin()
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
			ctx.VMOVDQU(join(quarters[0], quarters[1].AsX()), h.at(r.result(0), i))
		}
	})
	jumpTo(commitName(1, false))
}

func join(lower vector, upper operand.Op) vector {
	return apply(ctx.VINSERTI128, lower, upper, operand.U8(1))
}

func loadWide(words int) {
	r := newRoutine(fmt.Sprintf("load_b%d", 32*words))
	origin := r.origin()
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
			for word, column := range transpose(rows, words) {
				ctx.VMOVDQU(column, h.at(r.result(word), i))
			}
		}
	})
	jumpTo(commitName(words, false))
}

// transpose returns the first two or four columns of the 4×4 words in each half of the vectors.
func transpose(rows [4]vector, columns int) (result []vector) {
	for _, interleave := range []func(...operand.Op){ctx.VPUNPCKLDQ, ctx.VPUNPCKHDQ}[:columns/2] {
		top, bottom := apply(interleave, rows[0], rows[1]), apply(interleave, rows[2], rows[3])
		result = append(result, apply(ctx.VPUNPCKLQDQ, top, bottom), apply(ctx.VPUNPCKHQDQ, top, bottom))
	}
	return result
}

// store writes each lane's value at once, so that another worker never sees half of it.
func store(bytes int) {
	r := newRoutine(fmt.Sprintf("store_b%d", 8*bytes))
	origin, register, lane := r.origin(), r.destination(), ctx.GP64()
	ctx.Label("lane")
	ctx.TZCNTQ(r.exec, lane)
	from, to := operand.Mem{Base: register, Index: lane, Scale: 4}, addressOf(origin, r.field("Offsets").Idx(lane, 4))
	if bytes <= 4 {
		value := ctx.GP32()
		ctx.MOVL(from, value)
		switch bytes {
		case 1:
			ctx.MOVB(value.As8(), to)
		case 2:
			ctx.MOVW(value.As16(), to)
		default:
			ctx.MOVL(value, to)
		}
	} else {
		value := ctx.XMM()
		ctx.VMOVD(from, value)
		for word := 1; word < bytes/4; word++ {
			ctx.VPINSRD(operand.U8(word), from.Offset(word*registerBytes), value, value)
		}
		if bytes == 8 {
			ctx.VMOVQ(value, to)
		} else {
			ctx.VMOVDQU(value, to)
		}
	}
	ctx.BLSRQ(r.exec, r.exec)
	ctx.JNZ(operand.LabelRef("lane"))
	finish(true)
}
