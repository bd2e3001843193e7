// Package matrix views mapped buffers as gonum's matrices and vectors, without
// copying. It is the only package of the library that links gonum.
//
// A view is the mapping's memory, under the rules of [buffer.Mapping]: it must
// not be used after the mapping is closed, nor written if the buffer is
// read-only. To start at an offset, map a subspan.
package matrix

import (
	"cmp"
	"fmt"

	"gonum.org/v1/gonum/blas/blas32"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/mat"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/hal"
)

// Layout is the shape of a row-major matrix, which has at least one element.
type Layout struct {
	Rows, Cols int
	// Stride is the number of elements from one row's start to the next's. Zero
	// means Cols.
	Stride int
}

// Dense views the start of m as a matrix of float64. One that does not fit is
// [hal.ErrOutOfRange].
func Dense(m *buffer.Mapping, l Layout) (*mat.Dense, error) {
	data, err := elements[float64](m, l)
	if err != nil {
		return nil, err
	}
	dense := new(mat.Dense)
	dense.SetRawMatrix(blas64.General{Rows: l.Rows, Cols: l.Cols, Stride: l.stride(), Data: data})
	return dense, nil
}

// General32 is [Dense] for float32.
func General32(m *buffer.Mapping, l Layout) (blas32.General, error) {
	data, err := elements[float32](m, l)
	if err != nil {
		return blas32.General{}, err
	}
	return blas32.General{Rows: l.Rows, Cols: l.Cols, Stride: l.stride(), Data: data}, nil
}

// VecDense views the start of m as a vector of n float64, at least one.
func VecDense(m *buffer.Mapping, n int) (*mat.VecDense, error) {
	data, err := elements[float64](m, Layout{Rows: n, Cols: 1})
	if err != nil {
		return nil, err
	}
	return mat.NewVecDense(n, data), nil
}

// Vector32 is [VecDense] for float32.
func Vector32(m *buffer.Mapping, n int) (blas32.Vector, error) {
	data, err := elements[float32](m, Layout{Rows: n, Cols: 1})
	if err != nil {
		return blas32.Vector{}, err
	}
	return blas32.Vector{N: n, Inc: 1, Data: data}, nil
}

func (l Layout) stride() int { return cmp.Or(l.Stride, l.Cols) }

// elements returns the part of m that l covers, with no capacity beyond it:
// gonum would grow a matrix into that.
func elements[T float32 | float64](m *buffer.Mapping, l Layout) ([]T, error) {
	data, err := buffer.View[T](m)
	switch {
	case err != nil:
	case l.Rows < 1 || l.Cols < 1:
		err = fmt.Errorf("%w: gonum needs at least one row and one column", hal.ErrInvalidArgument)
	case l.stride() < l.Cols:
		err = fmt.Errorf("%w: the stride %d is less than a row", hal.ErrInvalidArgument, l.Stride)
	case l.Cols > len(data) || l.Rows-1 > (len(data)-l.Cols)/l.stride():
		err = fmt.Errorf("%w: the stride is %d, and the mapping has %d elements", hal.ErrOutOfRange, l.stride(), len(data))
	default:
		n := (l.Rows-1)*l.stride() + l.Cols
		return data[:n:n], nil
	}
	return nil, fmt.Errorf("matrix of %dx%d %T: %w", l.Rows, l.Cols, T(0), err)
}
