package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// result writes a routine's destination. It overwrites all lanes at once, as is usually right.
// If some are inactive, or declining would lose a source, it saves the old values first.
type result struct {
	exec  reg.GPVirtual
	dst   operand.Mem
	words int
	nans  vector // has a sign set if any lane so far is a NaN; nil unless that makes the routine decline
}

func destination(words int) *result {
	return &result{exec: activeLanes(), dst: operand.Mem{Base: vectorRegister(op("dst"))}, words: words}
}

// testWhole sets the zero flag if each half that is written is wholly active.
func (r *result) testWhole() reg.GPVirtual {
	carried := ctx.GP64()
	ctx.LEAQ(operand.Mem{Base: r.exec, Disp: 1}, carried)
	ctx.BTRQ(operand.U8(32), carried)
	ctx.TESTQ(carried, carried)
	return carried
}

func newResult(words int, mayDecline bool) *result {
	r := destination(words)
	needed := r.testWhole()
	if mayDecline {
		r.nans = zeros()
		flags := byteAt(op("flags"))
		withConstant("const_restores", func(flag operand.Op) { ctx.ANDL(flag, flags.As32()) })
		ctx.ORQ(flags, needed)
	}
	unless(ctx.JZ, func() {
		r.forEach(func(current, saved operand.Mem, _ func() vector) { ctx.VMOVDQU(load(current), saved) })
	})
	return r
}

// forEach visits each vector of the destination that is written. active gives its lanes' bits of exec, as signs.
func (r *result) forEach(visit func(current, saved operand.Mem, active func() vector)) {
	forHalves(r.exec, func(h half) {
		var bits vector
		for i := range halfVectors {
			for word := range r.words {
				visit(h.at(r.dst.Offset(word*registerBytes), i), h.at(state("saved").Offset(word*registerBytes), i), func() vector {
					if bits == nil {
						bits = h.bits(r.exec)
					}
					return laneSigns(bits, i)
				})
			}
		}
	})
}

// write stores the words of vector i of a half.
func (r *result) write(h half, i int, words ...vector) {
	for word, value := range words {
		ctx.VMOVDQU(value, h.at(r.dst.Offset(word*registerBytes), i))
	}
	if r.nans != nil {
		ctx.VPOR(isNaN(words[r.words-1]), r.nans, r.nans)
	}
}

// finish ends the routine. What is rare is left to functions that all share. They read
// exec again, so an op that writes a mask must not write that one.
func (r *result) finish() {
	if r.nans != nil {
		ctx.VTESTPS(r.nans, r.nans)
		unless(ctx.JZ, func() { jumpTo(fmt.Sprint("decline_nans", r.words)) })
	}
	r.restoreInactive()
}

func (r *result) restoreInactive() {
	r.testWhole()
	unless(ctx.JZ, func() { jumpTo(fmt.Sprint("restore_inactive", r.words)) })
	next()
}

// endings writes the functions that [result.finish] jumps to.
func endings() {
	for _, words := range []int{1, 2, 4} {
		function(fmt.Sprint("restore_inactive", words))
		destination(words).forEach(func(current, saved operand.Mem, active func() vector) {
			ctx.VMOVDQU(choose(active(), current, load(saved)), current)
		})
		next()
	}
	for _, words := range []int{1, 2} {
		function(fmt.Sprint("decline_nans", words))
		destination(words).declineNaNs()
	}
}

// declineNaNs declines if an active lane has a NaN in its last word. If nothing was saved, what it
// restores does not matter: every lane is active, and will be computed again.
func (r *result) declineNaNs() {
	nans := zeroed()
	forHalves(r.exec, func(h half) {
		h.gatherSigns(each(func(i int) vector { return isNaN(load(h.at(r.dst.Offset((r.words-1)*registerBytes), i))) }), nans)
	})
	ctx.TESTQ(nans, r.exec)
	unless(ctx.JNZ, r.restoreInactive)
	r.forEach(func(current, saved operand.Mem, _ func() vector) { ctx.VMOVDQU(load(saved), current) })
	decline()
}
