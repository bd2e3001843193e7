package modulearg

import (
	"fmt"
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/tools/halctl/internal/compare"
	"github.com/gohal/gohal/tools/halctl/internal/element"
)

// Thresholds has the tolerance of each type that has one. Other types must have the same bits.
type Thresholds map[hal.ElementType]compare.Tolerance

// Set gives a type its tolerance.
func (t Thresholds) Set(of hal.ElementType, absolute, relative float64) {
	if of != hal.Float64 { // IREE keeps these as float32, which decides a result at the very edge.
		absolute = float64(float32(absolute))
	}
	t[of] = compare.Tolerance{Absolute: absolute, Relative: relative}
}

// Compare holds a result to the expected value. Another shape or type is an error.
func (t Thresholds) Compare(got, want Value) (compare.Result, error) {
	if want.fromNumPy && element.IsSignless(got.Type) && got.Type.Matches(want.Type) {
		got.Type = want.Type
	}
	if got.Type != want.Type || !slices.Equal(got.Shape, want.Shape) {
		return compare.Result{}, fmt.Errorf("it is %s, and %s is expected", layout(got.Array), layout(want.Array))
	}
	reference, err := compare.NewReference(want.Array, got.Type)
	if err != nil {
		return compare.Result{}, err
	}
	if tolerance, ok := t[got.Type]; ok {
		return reference.Compare(got.Array, nil, tolerance)
	}
	return reference.CompareBits(got.Array)
}
