package hostmem

import (
	"bytes"
	"io"
	"math"
	"math/rand/v2"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
)

func TestMake(t *testing.T) {
	for _, n := range []int{0, 1, small, batch} {
		values, err := Make[uint16](n)
		require.NoError(t, err)
		assert.Len(t, values, n)
	}
	for _, n := range []int64{-1, 1 << 45, 1 << 61, math.MaxInt64} {
		_, err := Make[uint64](n)
		assert.ErrorIs(t, err, hal.ErrOutOfMemory, n)
	}
}

func TestReadAll(t *testing.T) {
	data := make([]byte, 100_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	for _, size := range []int{0, 1, 511, 512, 513, 1024, len(data)} {
		got, err := ReadAll(iotest.DataErrReader(iotest.HalfReader(bytes.NewReader(data[:size]))))
		require.NoError(t, err)
		assert.Equal(t, data[:size], got)
	}
	_, err := ReadAll(io.MultiReader(bytes.NewReader(data), iotest.ErrReader(io.ErrUnexpectedEOF)))
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
}

func BenchmarkCheck(b *testing.B) {
	for b.Loop() {
		require.NoError(b, Check(2*batch))
	}
}
