package dlpack

import (
	"math"
	"math/big"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gohal/gohal/hal"
	_ "github.com/gohal/gohal/internal/devtools/testenv/seeded"
)

type dims = []int64

func TestSize(t *testing.T) {
	for name, c := range map[string]struct {
		layout Layout
		size   int64
	}{
		"scalar":           {Layout{Type: Complex128}, 16},
		"row-major":        {Layout{Type: Float32, Shape: dims{2, 3}}, 24},
		"column-major":     {Layout{Type: Float32, Shape: dims{2, 3}, Strides: dims{1, 2}}, 24},
		"rows with gaps":   {Layout{Type: BFloat16, Shape: dims{2, 3}, Strides: dims{10, 1}}, 26},
		"broadcast":        {Layout{Type: Float8E4M3FNUZ, Shape: dims{1 << 40, 3}, Strides: dims{0, 1}}, 3},
		"unused stride":    {Layout{Type: Bool, Shape: dims{1, 3}, Strides: dims{math.MinInt64, 1}}, 3},
		"empty":            {Layout{Type: Float32, Shape: dims{5, 0}, Strides: dims{-1, 1}}, 0},
		"packed 4 bits":    {Layout{Type: Int4, Shape: dims{7}}, 4},
		"packed 6 bits":    {Layout{Type: Float6E2M3FN, Shape: dims{4}}, 3},
		"padded 4 bits":    {Layout{Type: Float4E2M1FN, Shape: dims{7}, Padded: true}, 7},
		"pairs of 4 bits":  {Layout{Type: Float4E2M1FN.WithLanes(2), Shape: dims{7}}, 7},
		"more than 32 GiB": {Layout{Type: Float64, Shape: dims{1 << 16, 1 << 17}}, 1 << 36},
	} {
		size, err := c.layout.Size()
		assert.NoError(t, err, name)
		assert.Equal(t, c.size, size, name)
	}
}

func TestBadLayoutsAreRefusedByName(t *testing.T) {
	for _, c := range []struct {
		layout Layout
		is     error
		says   string
	}{
		{Layout{}, hal.ErrInvalidArgument, "element type"},
		{Layout{Type: Float32.WithLanes(0)}, hal.ErrInvalidArgument, "0 lanes"},
		{Layout{Type: 17 | 8<<8 | 1<<16}, hal.ErrUnsupported, "code 17, 8 bits"},
		{Layout{Type: Int8, Shape: make(dims, 65)}, hal.ErrOutOfRange, "65 dimensions"},
		{Layout{Type: Int8, Shape: dims{0, -1}}, hal.ErrInvalidArgument, "negative extent"},
		{Layout{Type: Int8, Shape: dims{2, 2}, Strides: dims{1}}, hal.ErrInvalidArgument, "1 strides for 2"},
		{Layout{Type: Int8, Shape: dims{2, 2}, Strides: dims{2, -1}}, hal.ErrUnsupported, "negative stride -1 of dimension 1"},
		{Layout{Type: Int8, Shape: dims{1 << 32, 1 << 32}}, hal.ErrOutOfRange, "overflows"},
		{Layout{Type: Int8, Shape: dims{1 << 32, 1 << 32}, Strides: dims{0, 0}}, hal.ErrOutOfRange, "overflows"},
		{Layout{Type: Int8.WithLanes(4), Shape: dims{5}, Strides: dims{1 << 62}}, hal.ErrOutOfRange, "int8x4[5]"},
	} {
		_, err := c.layout.Size()
		assert.ErrorIs(t, err, c.is)
		assert.ErrorContains(t, err, c.says)
	}
}

func TestSizeNeverWrapsAround(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rank := rapid.IntRange(1, 3).Draw(t, "rank")
		l := Layout{
			Type:    Float32,
			Shape:   rapid.SliceOfN(rapid.Int64Range(1, 1<<20), rank, rank).Draw(t, "shape"),
			Strides: rapid.SliceOfN(rapid.Int64Min(0), rank, rank).Draw(t, "strides"),
		}
		reach := big.NewInt(1)
		for i, extent := range l.Shape {
			reach.Add(reach, new(big.Int).Mul(big.NewInt(extent-1), big.NewInt(l.Strides[i])))
		}
		size, err := l.Size()
		if !new(big.Int).Lsh(reach, 5).IsInt64() { // Sizes are counted in bits.
			require.ErrorIs(t, err, hal.ErrOutOfRange)
			return
		}
		require.NoError(t, err)
		require.Equal(t, 4*reach.Int64(), size)
	})
}
