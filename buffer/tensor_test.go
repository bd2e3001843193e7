package buffer_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/device/devicetest"
	"github.com/gohal/gohal/hal"
)

func allocate(t *testing.T, element hal.ElementType, shape ...int) *buffer.Tensor {
	t.Helper()
	tensor, err := devicetest.Open(t, "local").AllocateTensor(t.Context(), element, shape...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, tensor.Close()) })
	return tensor
}

func errorOf[T any](_ T, err error) error { return err }

func TestTypeOf(t *testing.T) {
	type token int32
	assert.Equal(t, []hal.ElementType{
		hal.Int8, hal.Int16, hal.Int32, hal.Int64, hal.Uint8, hal.Uint16, hal.Uint32, hal.Uint64,
		hal.Float16, hal.BFloat16, hal.Float32, hal.Float64, hal.Complex64, hal.Complex128,
	}, []hal.ElementType{
		buffer.TypeOf[int8](), buffer.TypeOf[int16](), buffer.TypeOf[token](), buffer.TypeOf[int64](),
		buffer.TypeOf[byte](), buffer.TypeOf[uint16](), buffer.TypeOf[uint32](), buffer.TypeOf[uint64](),
		buffer.TypeOf[buffer.Float16](), buffer.TypeOf[buffer.BFloat16](), buffer.TypeOf[float32](), buffer.TypeOf[float64](),
		buffer.TypeOf[complex64](), buffer.TypeOf[complex128](),
	})
}

func TestNewTensorNeedsExactlyItsBytes(t *testing.T) {
	b := allocate(t, hal.Uint8, 8).Buffer()
	assert.Equal(t, 1, must(buffer.NewTensor(b, hal.Float64)).Len())
	assert.Equal(t, 15, must(buffer.NewTensor(b, hal.Int4, 3, 5)).Len())
	assert.ErrorContains(t, errorOf(buffer.NewTensor(b, hal.Float16, 3)), "f16[3] takes 6 bytes, and the buffer has 8")
	assert.ErrorIs(t, errorOf(buffer.NewTensor(b, hal.Float16, 5)), hal.ErrInvalidArgument)
	assert.ErrorIs(t, errorOf(buffer.NewTensor(b, hal.Uint8, -2, -4)), hal.ErrInvalidArgument)
	assert.ErrorIs(t, errorOf(buffer.NewTensor(b, 0, 8)), hal.ErrInvalidArgument)
	assert.ErrorIs(t, errorOf(buffer.NewTensor(b, hal.Uint8, 1<<61+1, 8)), hal.ErrOutOfRange, "the product wraps around to 8")
}

func TestATensorSharesNoShapeWithItsCaller(t *testing.T) {
	shape, open := []int{2, 3}, []int{-1, 2}
	tensor := allocate(t, hal.Int8, shape...)
	view := must(tensor.Reshape(open...))
	assert.Equal(t, []int{-1, 2}, open)
	clear(shape)
	clear(open)
	clear(tensor.Shape())
	assert.Equal(t, []int{2, 3}, tensor.Shape())
	assert.Equal(t, []int{3, 2}, view.Shape())
}

func TestReshape(t *testing.T) {
	type shape = []int
	for _, c := range []struct{ from, to, want shape }{
		{shape{2, 6}, shape{3, 2, 2}, shape{3, 2, 2}},
		{shape{2, 6}, shape{2, -1, 2}, shape{2, 3, 2}},
		{nil, shape{-1}, shape{1}},
		{shape{1, 1}, nil, nil},
		{shape{0, 6}, shape{5, -1}, shape{5, 0}},
		{shape{0}, shape{math.MaxInt, math.MaxInt, 0}, shape{math.MaxInt, math.MaxInt, 0}},
	} {
		tensor := allocate(t, hal.Int4, c.from...)
		view := must(tensor.Reshape(c.to...))
		assert.Equal(t, c.want, view.Shape())
		assert.Equal(t, tensor.Len(), view.Len())
		assert.Equal(t, must(tensor.Buffer().Address()), must(view.Buffer().Address()))
	}
	for _, c := range []struct {
		from, to shape
		is       error
		says     string
	}{
		{shape{3}, shape{4}, hal.ErrInvalidArgument, "reshape i4[3] to [4]"}, // though both take two bytes
		{shape{12}, shape{5, -1}, hal.ErrInvalidArgument, "cannot have 12 elements"},
		{shape{12}, shape{13, -1}, hal.ErrInvalidArgument, "cannot have 12 elements"},
		{shape{0}, nil, hal.ErrInvalidArgument, "cannot have 0 elements"},
		{shape{12}, shape{-1, -1}, hal.ErrInvalidArgument, "one extent may be -1"},
		{shape{12}, shape{-3, -4}, hal.ErrInvalidArgument, "negative"},
		{shape{0}, shape{0, -1}, hal.ErrInvalidArgument, "could be any"},
		{shape{0}, shape{1 << 32, 1 << 32}, hal.ErrOutOfRange, "overflows"},
		{shape{0}, make(shape, 65), hal.ErrOutOfRange, "64 axes"},
	} {
		_, err := allocate(t, hal.Int4, c.from...).Reshape(c.to...)
		assert.ErrorIs(t, err, c.is)
		assert.ErrorContains(t, err, c.says)
	}
}

func TestSlice(t *testing.T) {
	for _, c := range []struct {
		tensor         *buffer.Tensor
		low, high      int
		want           string
		offset, length int64
	}{
		{allocate(t, hal.Float32, 4, 3), 1, 3, "f32[2 3]", 12, 24},
		{allocate(t, hal.Float32, 4, 3), 4, 4, "f32[0 3]", 48, 0},
		{allocate(t, hal.Float32, 4, 0), 1, 3, "f32[2 0]", 0, 0},
		{allocate(t, hal.Int8, 0, 1<<40, 1<<40), 0, 0, "i8[0 1099511627776 1099511627776]", 0, 0},
		{allocate(t, hal.Int4, 5, 3), 2, 4, "i4[2 3]", 3, 3},
		{allocate(t, hal.Int4, 5, 3), 2, 5, "i4[3 3]", 3, 5},
		{allocate(t, hal.Float6E2M3FN, 9), 4, 8, "f6e2m3fn[4]", 3, 3},
	} {
		view := must(c.tensor.Slice(c.low, c.high))
		assert.Equal(t, c.want, view.String())
		assert.Equal(t, c.offset, int64(must(view.Buffer().Address())-must(c.tensor.Buffer().Address())), c.want)
		assert.Equal(t, c.length, view.Buffer().Len(), c.want)
	}
	nibbles := allocate(t, hal.Int4, 5, 3)
	for _, bounds := range [][2]int{{-2, 2}, {4, 2}, {0, 6}, {0, math.MaxInt}} {
		assert.ErrorIs(t, errorOf(nibbles.Slice(bounds[0], bounds[1])), hal.ErrOutOfRange, bounds)
	}
	assert.ErrorContains(t, errorOf(nibbles.Slice(1, 2)), "inside a byte")
	assert.ErrorContains(t, errorOf(nibbles.Slice(0, 3)), "inside a byte")
	assert.ErrorContains(t, errorOf(allocate(t, hal.Int8).Slice(0, 0)), "a scalar has no axis")
}

func TestViewsOwnNothing(t *testing.T) {
	tensor := allocate(t, hal.Int8, 4)
	for _, view := range []*buffer.Tensor{must(tensor.Reshape(4)), must(tensor.Slice(0, 4))} {
		require.NoError(t, view.Close())
		assert.ErrorIs(t, errorOf(view.Slice(0, 1)), hal.ErrClosed)
	}
	view := must(tensor.Slice(0, 2))
	require.NoError(t, tensor.Close())
	assert.ErrorIs(t, errorOf(view.Buffer().Address()), hal.ErrClosed)
}

func TestViewsOfAReadOnlyTensorAreReadOnly(t *testing.T) {
	tensor := must(buffer.NewTensor(allocate(t, hal.Int8, 4).Buffer().ReadOnly(), hal.Int8, 4))
	assert.True(t, must(tensor.Reshape(2, 2)).Buffer().IsReadOnly())
	assert.True(t, must(tensor.Slice(1, 2)).Buffer().IsReadOnly())
}

func TestNilZeroAndClosedTensors(t *testing.T) {
	closed := allocate(t, hal.Int8, 0)
	require.NoError(t, closed.Close())
	for tensor, want := range map[*buffer.Tensor]error{nil: hal.ErrInvalidArgument, {}: hal.ErrInvalidArgument, closed: hal.ErrClosed} {
		assert.ErrorIs(t, errorOf(tensor.Reshape(0)), want)
		assert.ErrorIs(t, errorOf(tensor.Slice(0, 0)), want)
		assert.ErrorIs(t, errorOf(buffer.NewTensor(tensor.Buffer(), hal.Int8, 0)), want)
		assert.Zero(t, tensor.Len())
		assert.NoError(t, tensor.Close())
	}
}
