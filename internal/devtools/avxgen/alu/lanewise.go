package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// operation is computed lane by lane.
type operation struct {
	sources               []int // the words of each
	readsMask, writesMask bool
	// float makes the routine decline if the result's last word is a NaN as a float32. That is
	// so for every NaN of 64 bits too. An operation can also use it to decline other cases.
	float   bool
	compute func(*lanes)
}

// lanes holds eight lanes of an operation's operands. Each lane's bit of a mask is its sign.
type lanes struct {
	src  [][]vector
	mask vector
	dst  []vector
}

// define writes the routine for an operation. The result goes to the workspace first,
// since it may overlap a source, and the routine may yet decline.
func define(name string, op operation) {
	r := newRoutine(name)
	sources := make([]source, len(op.sources))
	for i, words := range op.sources {
		sources[i] = r.source(i, words)
	}
	var mask reg.GPVirtual
	if op.writesMask {
		mask = zeroed()
	}
	var words int
	r.forHalves("half", func(h half) {
		var in vector
		if op.readsMask {
			in = h.bits(r.field("Mask"))
		}
		out := ctx.GP64()
		for i := range halfVectors {
			var l lanes
			for j, s := range sources {
				l.src = append(l.src, s.next(op.sources[j]))
			}
			if op.readsMask {
				l.mask = laneSigns(in, i)
			}
			op.compute(&l)
			for word, value := range l.dst {
				ctx.VMOVDQU(value, h.at(r.result(word), i))
			}
			if op.writesMask {
				gatherSigns(out, l.mask, i)
			}
			words = len(l.dst)
		}
		if op.writesMask {
			h.place(out, mask)
		}
	})
	if op.writesMask {
		ctx.MOVQ(mask, r.field("Mask"))
	}
	if words == 0 {
		finish(true)
		return
	}
	jumpTo(commitName(words, op.float))
}

func (r routine) result(word int) operand.Mem { return r.field("result").Offset(word * registerBytes) }

func of1(f func(a vector) vector) operation {
	return operation{sources: []int{1}, compute: func(l *lanes) { l.dst = []vector{f(l.src[0][0])} }}
}

func of2(f func(a, b vector) vector) operation {
	return operation{sources: []int{1, 1}, compute: func(l *lanes) { l.dst = []vector{f(l.src[0][0], l.src[1][0])} }}
}

func of3(f func(a, b, c vector) vector) operation {
	return operation{sources: []int{1, 1, 1}, compute: func(l *lanes) {
		l.dst = []vector{f(l.src[0][0], l.src[1][0], l.src[2][0])}
	}}
}

// single is the operation that one of the host's instructions computes from two sources.
func single(instruction func(...operand.Op)) operation {
	return of2(func(a, b vector) vector { return apply(instruction, a, b) })
}

func (op operation) decliningNaNs() operation {
	op.float = true
	return op
}

func (op operation) reversed() operation {
	compute := op.compute
	op.compute = func(l *lanes) {
		l.src[0], l.src[1] = l.src[1], l.src[0]
		compute(l)
	}
	return op
}

func commitName(words int, float bool) string {
	if float {
		return fmt.Sprintf("commitFloat%d", words)
	}
	return fmt.Sprintf("commit%d", words)
}

// commits writes the endings that routines share. They copy the active lanes of the result to the destination.
func commits() {
	for words := 1; words <= 4; words++ {
		function(commitName(words, false)).commit(words)
	}
	for words := 1; words <= 2; words++ {
		r := function(commitName(words, true))
		r.declineNaNs(r.result(words - 1))
		r.commit(words)
	}
}

func (r routine) commit(words int) {
	dst := operand.Mem{Base: r.destination()}
	r.forHalves("half", func(h half) {
		active := ctx.GP64()
		ctx.SHRXQ(h.first, r.exec, active)
		ctx.CMPL(active.As32(), operand.I8(-1))
		ctx.JEQ(operand.LabelRef("whole"))
		bits := broadcastGP(active.As32())
		for i := range halfVectors {
			signs := laneSigns(bits, i)
			for word := range words {
				from, to := h.at(r.result(word), i), h.at(dst.Offset(word*registerBytes), i)
				ctx.VMOVDQU(choose(signs, from, load(to)), from)
			}
		}
		ctx.Label("whole")
		for word := range words {
			for i := range halfVectors {
				ctx.VMOVDQU(load(h.at(r.result(word), i)), h.at(dst.Offset(word*registerBytes), i))
			}
		}
	})
	finish(true)
}

// declineNaNs returns false if an active lane of a register is a NaN.
func (r routine) declineNaNs(register operand.Mem) {
	r.forHalves("check", func(h half) {
		// One comparison looks at two vectors, and usually there is no NaN at all.
		either := func(i int) vector { return compareFloats(unordered, load(h.at(register, i)), h.at(register, i+1)) }
		some := or(either(0), either(2))
		ctx.VTESTPS(some, some)
		ctx.JZ(operand.LabelRef("numbers"))
		nans := ctx.GP64()
		for i := range halfVectors {
			gatherSigns(nans, isNaN(load(h.at(register, i))), i)
		}
		ctx.SHLXQ(h.first, nans, nans)
		ctx.TESTQ(nans, r.exec)
		ctx.JZ(operand.LabelRef("numbers"))
		finish(false)
		ctx.Label("numbers")
	})
}
