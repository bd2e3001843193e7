// Package compare holds a result to a reference, element by element.
package compare

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"math/cmplx"
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/tools/halctl/internal/element"
)

// worstKept is how many differences a [Result] lists.
const worstKept = 5

// Tolerance is that of numpy.isclose: |got - want| <= Absolute + Relative * |want|.
type Tolerance struct {
	Absolute float64 `json:"atol"`
	Relative float64 `json:"rtol"`
}

// DefaultTolerance returns the tolerance for results of a type. It follows
// torch.testing.assert_close, and is zero for integers and for floats of 8 bits or less.
func DefaultTolerance(t hal.ElementType) Tolerance {
	return map[hal.ElementType]Tolerance{
		hal.Float16:  {Absolute: 1e-5, Relative: 1e-3},
		hal.BFloat16: {Absolute: 1e-5, Relative: 1.6e-2},
		hal.Float32:  {Absolute: 1e-5, Relative: 1.3e-6},
		hal.Float64:  {Absolute: 1e-7, Relative: 1e-7},
	}[element.Part(t)]
}

// Reference is what a result should be.
type Reference struct {
	want   element.Array
	result hal.ElementType
}

// NewReference prepares for results of a type. Want may have another type of the
// same kind: floats keep their precision, and integers must fit in the result's.
func NewReference(want element.Array, result hal.ElementType) (*Reference, error) {
	err := element.CheckConvertible(want.Type, result)
	if err == nil && !element.IsInexact(result) {
		want, err = want.Convert(result)
	}
	if err != nil {
		return nil, err
	}
	return &Reference{want: want, result: result}, nil
}

// Poison returns a result in which every element is wrong. In an output that
// starts as this, an element that is never written cannot pass.
func (r *Reference) Poison() (element.Array, error) {
	poison, err := r.want.EmptyAs(r.result)
	if err != nil {
		return element.Array{}, err
	}
	if !element.IsInexact(r.result) {
		for _, b := range r.want.Data {
			poison.Data = append(poison.Data, ^b)
		}
		return poison, nil
	}
	for _, chunk := range r.want.Chunks() {
		values := chunk.Floats()
		for number := range slices.Chunk(values, len(values)/chunk.Len()) {
			// The sign matters in a type with no NaN, which takes its farthest number instead.
			wrong := math.Copysign(math.NaN(), -number[0])
			if slices.ContainsFunc(number, math.IsNaN) {
				wrong = 1
			}
			number[0], number[len(number)-1] = wrong, wrong
		}
		poison.Data = append(poison.Data, element.FromFloats(r.result, values).Data...)
	}
	return poison, nil
}

// Result is the outcome of a comparison.
type Result struct {
	Tolerance
	Elements, Differing int
	// Unchanged counts the differing elements that are as they were before the work.
	Unchanged int
	// LargestError is that of any element, within the tolerance or not.
	LargestError float64
	// Worst has the differing elements of largest error, the largest first.
	Worst []Difference
}

// Difference is an element that is out of tolerance.
type Difference struct {
	// Index is its place along each axis.
	Index     []int
	Got, Want string
	// Error is |Got - Want|. It is infinite if only one of them is NaN.
	Error float64

	flat int
}

// Compare holds got to the reference. Before is nil, or the data that got's memory started with.
//
// Integers must be equal. A float passes within the tolerance, or if it is the
// number of its type that is nearest to the reference. NaN matches only NaN, and
// an infinity only itself.
func (r *Reference) Compare(got element.Array, before []byte, tolerance Tolerance) (Result, error) {
	if !element.IsInexact(got.Type) {
		return r.compare(got, before, Tolerance{}, integers)
	}
	return r.compare(got, before, tolerance, tolerance.floats)
}

// CompareBits requires each element to have the bits of a reference of its own type.
// So zeros of different signs differ, as do NaNs with different payloads.
func (r *Reference) CompareBits(got element.Array) (Result, error) {
	measure := Tolerance{}.floats
	if !element.IsInexact(got.Type) {
		measure = integers
	}
	return r.compare(got, nil, Tolerance{}, func(got, want element.Array) verdict {
		errorAt := measure(got, want)
		return func(i int) (float64, bool) {
			distance, _ := errorAt(i)
			return distance, bytes.Equal(got.Element(i), want.Element(i))
		}
	})
}

func (r *Reference) compare(got element.Array, before []byte, tolerance Tolerance, judge func(got, want element.Array) verdict) (Result, error) {
	if got.Type != r.result || got.Len() != r.want.Len() {
		return Result{}, fmt.Errorf("%w: the result is %s, and the reference is for %s", hal.ErrInvalidArgument,
			got.Layout(), element.Array{Type: r.result, Shape: r.want.Shape}.Layout())
	}
	result, start := Result{Tolerance: tolerance, Elements: got.Len()}, element.Array{Type: got.Type, Data: before}
	for first, chunk := range got.Chunks() {
		errorAt := judge(chunk, r.want.Slice(first, first+chunk.Len()))
		for i := range chunk.Len() {
			distance, passes := errorAt(i)
			if result.LargestError = max(result.LargestError, distance); passes {
				continue
			}
			result.add(Difference{Error: distance, flat: first + i})
			if before != nil && bytes.Equal(chunk.Element(i), start.Element(first+i)) {
				result.Unchanged++
			}
		}
	}
	for i := range result.Worst {
		d := &result.Worst[i]
		d.Index, d.Got, d.Want = unravel(d.flat, got.Shape), got.Text(d.flat), r.want.Text(d.flat)
	}
	return result, nil
}

func (r *Result) add(d Difference) {
	r.Differing++
	if len(r.Worst) < worstKept || d.Error > r.Worst[worstKept-1].Error {
		r.Worst = append(r.Worst, d)
		slices.SortStableFunc(r.Worst, func(a, b Difference) int { return cmp.Compare(b.Error, a.Error) })
		r.Worst = r.Worst[:min(len(r.Worst), worstKept)]
	}
}

func unravel(flat int, shape []int) []int {
	index := make([]int, len(shape))
	for axis, extent := range slices.Backward(shape) {
		index[axis], flat = flat%extent, flat/extent
	}
	return index
}

// verdict gives an element's error, and whether it passes.
type verdict func(i int) (distance float64, passes bool)

func integers(got, want element.Array) verdict {
	return func(i int) (float64, bool) {
		g, w := got.Integer(i), want.Integer(i)
		if g.Negative != w.Negative {
			return float64(g.Magnitude) + float64(w.Magnitude), false
		}
		return float64(max(g.Magnitude, w.Magnitude) - min(g.Magnitude, w.Magnitude)), g == w
	}
}

func (t Tolerance) floats(got, want element.Array) verdict {
	gots, wants := got.Floats(), want.Floats()
	nearest := element.FromFloats(got.Type, wants).Floats()
	at := func(values []float64, i int) complex128 {
		if len(values) == got.Len() {
			return complex(values[i], 0)
		}
		return complex(values[2*i], values[2*i+1])
	}
	isNaN := func(c complex128) bool { return math.IsNaN(real(c)) || math.IsNaN(imag(c)) }
	return func(i int) (float64, bool) {
		g, w := at(gots, i), at(wants, i)
		switch {
		case g == w, isNaN(g) && isNaN(w):
			return 0, true
		case isNaN(g), isNaN(w), cmplx.IsInf(g), cmplx.IsInf(w):
			return math.Inf(1), false
		}
		distance := cmplx.Abs(g - w)
		return distance, distance <= t.Absolute+t.Relative*cmplx.Abs(w) || g == at(nearest, i)
	}
}
