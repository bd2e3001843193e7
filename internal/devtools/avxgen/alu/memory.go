package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// memory writes the routines that move values, one lane at a time: the host's gather instruction is no faster.
func memory() {
	loadSmall("load_b8", ctx.MOVBLZX)
	loadSmall("load_i8", ctx.MOVBLSX)
	loadSmall("load_b16", ctx.MOVWLZX)
	loadSmall("load_i16", ctx.MOVWLSX)
	loadDword()
	loadWide(2)
	loadWide(4)
	for _, bytes := range []int{1, 2, 4, 8, 12, 16} {
		store(bytes)
	}
}

// eight is eight lanes of a load.
type eight struct {
	origin  reg.GPVirtual
	offsets operand.Mem
}

func (e eight) address(lane int) operand.Mem {
	return operand.Mem{Base: e.origin, Index: wordAt(e.offsets.Offset(4 * lane)), Scale: 1}
}

// gather ends a routine with a loop that loads the result.
func (r *result) gather(words func(eight) []vector) {
	origin := copyOf(located("origin"))
	forHalves(r.exec, func(h half) {
		for i := range halfVectors {
			r.write(h, i, words(eight{origin, h.at(located("Offsets"), i)})...)
		}
	})
	r.finish()
}

// loadSmall builds vectors in registers, since the host is slow to read one that it has just written word by word.
func loadSmall(name string, move func(from, to operand.Op)) {
	routine(name)
	newResult(1, false).gather(func(e eight) []vector {
		quarters := []vector{ctx.YMM(), ctx.YMM()}
		for lane := range 8 {
			value, quarter := ctx.GP32(), quarters[lane/4].AsX()
			move(e.address(lane), value)
			if lane%4 == 0 {
				ctx.VMOVD(value, quarter)
			} else {
				ctx.VPINSRD(operand.U8(lane%4), value, quarter, quarter)
			}
		}
		return []vector{join(quarters[0], quarters[1].AsX())}
	})
}

func loadDword() {
	routine("load_b32")
	out := newResult(1, false)
	ctx.CMPB(located("nearby"), operand.U8(0))
	unless(ctx.JZ, func() {
		out.gather(func(e eight) []vector {
			return []vector{apply(ctx.VPERMD, rightBy(sub(load(e.offsets), broadcast(e.offsets)), 2), e.address(0))}
		})
	})
	out.gather(func(e eight) []vector {
		values := broadcast(e.address(0))
		for lane := 1; lane < 8; lane++ {
			ctx.VPBLENDD(operand.U8(1<<lane), broadcast(e.address(lane)), values, values)
		}
		return []vector{values}
	})
}

func join(lower vector, upper operand.Op) vector {
	return apply(ctx.VINSERTI128, lower, upper, operand.U8(1))
}

func loadWide(words int) {
	routine(fmt.Sprint("load_b", 32*words))
	newResult(words, false).gather(func(e eight) []vector {
		var rows [4]vector
		for lane := range rows {
			if words == 2 {
				const upperHalf = operand.U8(0xf0)
				rows[lane] = apply(ctx.VPBLENDD, apply(ctx.VPBROADCASTQ, e.address(lane)), apply(ctx.VPBROADCASTQ, e.address(lane+4)), upperHalf)
				continue
			}
			lower := ctx.YMM()
			ctx.VMOVDQU(e.address(lane), lower.AsX())
			rows[lane] = join(lower, e.address(lane+4))
		}
		return transpose(rows, words)
	})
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
	routine(fmt.Sprint("store_b", 8*bytes))
	origin, register, exec := copyOf(located("origin")), vectorRegister(op("dst")), activeLanes()
	for done := 0; done < bytes; done += 8 {
		lanes := copyOf(exec)
		loop(ctx.JNZ, func() {
			lane := loaded(ctx.TZCNTQ, lanes)
			from := operand.Mem{Base: register, Index: lane, Scale: 4, Disp: done / 4 * registerBytes}
			storeLane(min(bytes-done, 8), from, eight{origin, located("Offsets").Idx(lane, 4)}.address(0).Offset(done))
			ctx.BLSRQ(lanes, lanes)
		})
	}
	next()
}

func storeLane(bytes int, from, to operand.Mem) {
	switch value := wordAt(from); bytes {
	case 1:
		ctx.MOVB(value.As8(), to)
	case 2:
		ctx.MOVW(value.As16(), to)
	case 4:
		ctx.MOVL(value.As32(), to)
	default:
		high := wordAt(from.Offset(registerBytes))
		ctx.SHLQ(operand.U8(32), high)
		ctx.ORQ(high, value)
		ctx.MOVQ(value, to)
	}
}
