package main

import (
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

// define writes the routine for an operation.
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
	out := r.newResult(op.float)
	r.forHalves("half", func(h half) {
		var in vector
		if op.readsMask {
			in = h.bits(r.field("Mask"))
		}
		bits := ctx.GP64()
		for i := range halfVectors {
			var l lanes
			for j, s := range sources {
				l.src = append(l.src, s.next(op.sources[j]))
			}
			if op.readsMask {
				l.mask = laneSigns(in, i)
			}
			op.compute(&l)
			out.write(h, i, l.dst...)
			if op.writesMask {
				gatherSigns(bits, l.mask, i)
			}
		}
		if op.writesMask {
			h.place(bits, mask)
		}
	})
	if op.writesMask {
		ctx.MOVQ(mask, r.field("Mask"))
	}
	out.finish()
}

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
