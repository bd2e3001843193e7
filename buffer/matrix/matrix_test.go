package matrix_test

import (
	"encoding/binary"
	"errors"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/blas/blas32"
	"gonum.org/v1/gonum/mat"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/buffer/matrix"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/device/devicetest"
	"github.com/gohal/gohal/hal"
)

// pinned returns a buffer that holds values, and a mapping of it.
func pinned[T float32 | float64](t *testing.T, dev *device.Device, values ...T) (*buffer.Buffer, *buffer.Mapping) {
	t.Helper()
	b := must(dev.Allocate(t.Context(), int64(binary.Size(values)), buffer.Params{Type: hal.HostPinned}))
	mapping := must(b.Map())
	t.Cleanup(func() { assert.NoError(t, errors.Join(mapping.Close(), b.Close())) })
	copy(must(buffer.View[T](mapping)), values)
	return b, mapping
}

func TestAStrideSkipsElementsAndTheLastRowNeedsNoPadding(t *testing.T) {
	dev, layout := devicetest.Open(t, "local"), matrix.Layout{Rows: 2, Cols: 2, Stride: 3}
	_, doubles := pinned[float64](t, dev, 1, 2, 0, 3, 4)
	assert.True(t, mat.Equal(mat.NewDense(2, 2, []float64{1, 2, 3, 4}), must(matrix.Dense(doubles, layout))))
	_, singles := pinned[float32](t, dev, 1, 2, 0, 3, 4)
	assert.Equal(t, blas32.General{Rows: 2, Cols: 2, Stride: 3, Data: []float32{1, 2, 0, 3, 4}}, must(matrix.General32(singles, layout)))
}

func TestGonumCannotGrowAViewIntoItsNeighbours(t *testing.T) {
	_, mapping := pinned[float64](t, devicetest.Open(t, "local"), 1, 2, 3, 4)
	m := must(matrix.Dense(mapping, matrix.Layout{Rows: 1, Cols: 2}))
	m.Reset()
	m.ReuseAs(2, 2)
	assert.Equal(t, []float64{1, 2, 3, 4}, must(buffer.View[float64](mapping)))
}

func TestWhatWouldPanicInGonumIsAnError(t *testing.T) {
	b, mapping := pinned[float64](t, devicetest.Open(t, "local"), 1, 2, 3, 4, 5, 6)
	for layout, want := range map[matrix.Layout]error{
		{Rows: 0, Cols: 3}:                      hal.ErrInvalidArgument,
		{Rows: 2, Cols: -1}:                     hal.ErrInvalidArgument,
		{Rows: 2, Cols: 3, Stride: 2}:           hal.ErrInvalidArgument,
		{Rows: 2, Cols: 3, Stride: -3}:          hal.ErrInvalidArgument,
		{Rows: 2, Cols: 3, Stride: 4}:           hal.ErrOutOfRange,
		{Rows: 1, Cols: 7}:                      hal.ErrOutOfRange,
		{Rows: 7, Cols: 1}:                      hal.ErrOutOfRange,
		{Rows: 1<<62 + 1, Cols: 4}:              hal.ErrOutOfRange,
		{Rows: 3, Cols: 3, Stride: math.MaxInt}: hal.ErrOutOfRange,
	} {
		_, err := matrix.Dense(mapping, layout)
		assert.ErrorIs(t, err, want, "%+v", layout)
	}
	_, err := matrix.Vector32(mapping, 13)
	assert.EqualError(t, err, "matrix of 13x1 float32: out of range: the stride is 1, and the mapping has 12 elements")
	_, err = matrix.VecDense(nil, 1)
	assert.ErrorIs(t, err, hal.ErrInvalidArgument)

	unaligned := must(must(b.Subspan(4, 16)).Map())
	_, err = matrix.VecDense(unaligned, 1)
	assert.ErrorIs(t, err, hal.ErrInvalidArgument)
	require.NoError(t, unaligned.Close())
	_, err = matrix.General32(unaligned, matrix.Layout{Rows: 1, Cols: 1})
	assert.ErrorIs(t, err, hal.ErrClosed)
}
