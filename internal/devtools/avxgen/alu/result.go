package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/operand"
)

// result writes a routine's destination. It overwrites all lanes at once, as is usually right,
// and saves their old values. If some lanes are inactive, or the routine declines, those come back.
type result struct {
	routine
	dst   operand.Mem
	words int
	nans  vector // has a sign set if any lane so far is a NaN; nil unless that makes the routine decline
}

func (r routine) newResult(float bool) *result {
	out := &result{routine: r, dst: operand.Mem{Base: r.destination()}}
	if float {
		out.nans = zeros()
	}
	return out
}

func (r *result) current(h half, word, i int) operand.Mem {
	return h.at(r.dst.Offset(word*registerBytes), i)
}

func (r *result) saved(h half, word, i int) operand.Mem {
	return h.at(r.field("saved").Offset(word*registerBytes), i)
}

// write stores the words of vector i of a half.
func (r *result) write(h half, i int, words ...vector) {
	r.words = len(words)
	for word, value := range words {
		ctx.VMOVDQU(load(r.current(h, word, i)), r.saved(h, word, i))
		ctx.VMOVDQU(value, r.current(h, word, i))
	}
	if r.nans != nil {
		ctx.VPOR(isNaN(words[len(words)-1]), r.nans, r.nans)
	}
}

// finish ends the routine. What is rare is left to routines that all share.
func (r *result) finish() {
	if r.nans != nil {
		ctx.VTESTPS(r.nans, r.nans)
		ctx.JZ(operand.LabelRef("numbers"))
		jumpTo(fmt.Sprint("declineNaNs", r.words))
		ctx.Label("numbers")
	}
	if r.words != 0 {
		// If each half that was written is wholly active, adding one clears the low word, and all or none of the high one.
		next := ctx.GP64()
		ctx.LEAQ(operand.Mem{Base: r.exec, Disp: 1}, next)
		ctx.BTRQ(operand.U8(32), next)
		ctx.TESTQ(next, next)
		ctx.JZ(operand.LabelRef("done"))
		jumpTo(fmt.Sprint("restoreInactive", r.words))
		ctx.Label("done")
	}
	finish(true)
}

// endings writes the routines that [result.finish] jumps to.
func endings() {
	for _, words := range []int{1, 2, 4} {
		r := function(fmt.Sprint("restoreInactive", words)).newResult(false)
		r.forHalves("half", func(h half) {
			bits := h.bits(r.exec)
			for i := range halfVectors {
				active := laneSigns(bits, i)
				for word := range words {
					ctx.VMOVDQU(choose(active, r.current(h, word, i), load(r.saved(h, word, i))), r.current(h, word, i))
				}
			}
		})
		finish(true)
	}
	for _, words := range []int{1, 2} {
		function(fmt.Sprint("declineNaNs", words)).newResult(false).declineNaNs(words)
	}
}

// declineNaNs restores all lanes and returns false, if an active one has a NaN in its last word.
func (r *result) declineNaNs(words int) {
	nans := zeroed()
	r.forHalves("check", func(h half) {
		bits := ctx.GP64()
		for i := range halfVectors {
			gatherSigns(bits, isNaN(load(r.current(h, words-1, i))), i)
		}
		h.place(bits, nans)
	})
	ctx.TESTQ(nans, r.exec)
	ctx.JNZ(operand.LabelRef("decline"))
	jumpTo(fmt.Sprint("restoreInactive", words))
	ctx.Label("decline")
	r.forHalves("restore", func(h half) {
		for word := range words {
			for i := range halfVectors {
				ctx.VMOVDQU(load(r.saved(h, word, i)), r.current(h, word, i))
			}
		}
	})
	finish(false)
}
