package isa

import (
	"fmt"
	"math"
	"slices"

	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/isa/decode"
	"github.com/gohal/gohal/internal/sim/isa/matrix"
)

// stoppingAtNaN returns the step of a product that stops the dispatch if an element of D is a NaN, although
// that of C was none, and A and B hold none.
func (o *matrixOp) stoppingAtNaN(form matrixForm) step {
	a, b, d := o.Registers()
	// RDNA 3 keeps a sum of 16 bits in one half of each register.
	used := func(n int) bool {
		return form.layout != replicatedLayout || form.Sum.Bits() != 16 || (n%2 == 1) == form.highHalves
	}
	return func(w *wave) {
		factorsA, factorsB, sums := w.elements(form.A, o.a, a), w.elements(form.B, o.b, b), w.elements(form.Sum, o.c, d)
		o.execute(w)
		perLane := len(sums) / w.lanes
		for i, x := range w.elements(form.Sum, o.d, d) {
			if !math.IsNaN(x) || math.IsNaN(sums[i]) || !used(i%perLane) {
				continue
			}
			if slices.ContainsFunc(factorsA, math.IsNaN) || slices.ContainsFunc(factorsB, math.IsNaN) || o.hasNaNScale(w) {
				return
			}
			w.report(access.CheckNaN, i/perLane, nanError(w.current().name, fmt.Sprintf("A from %v to %v, B from %v to %v",
				slices.Min(factorsA), slices.Max(factorsA), slices.Min(factorsB), slices.Max(factorsB)), fmt.Sprint(sums[i], " in C")))
		}
	}
}

func (o *matrixOp) hasNaNScale(w *wave) bool {
	scales := &w.matrices.scales
	return o.scales != nil && (slices.Contains(scales[0][:], math.MaxUint8) || slices.Contains(scales[1][:], math.MaxUint8))
}

// elements returns the floats in some registers, lane by lane. Without a register they are zeros.
func (w *wave) elements(t matrix.Type, first decode.Operand, count int) []float64 {
	pack, perLane := floatPack{t.Format(), 1}, count*32/t.Bits()
	values := make([]float64, w.lanes*perLane)
	for i := 0; first != decode.None && i < len(values); i++ {
		lane, position := i/perLane, i%perLane*t.Bits()
		r := first + decode.Operand(position/32)
		values[i] = pack.at((uint64(w.reg(r)[lane])|uint64(w.reg(r + 1)[lane])<<32)>>(position%32), 0)
	}
	return values
}
