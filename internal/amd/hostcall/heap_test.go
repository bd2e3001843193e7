package hostcall

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBlocksAreAlignedAndApart(t *testing.T) {
	const size = 8 * SlabBytes
	h, r := NewHeap(heapAddress, size), rand.New(rand.NewPCG(3, 4))
	var live []span
	for range 3000 {
		if i := r.IntN(len(live) + 8); i < len(live) && r.IntN(2) == 0 {
			require.False(t, h.Free(live[i].start+8))
			require.True(t, h.Free(live[i].start))
			require.False(t, h.Free(live[i].start))
			live = slices.Delete(live, i, i+1)
			continue
		}
		bytes, align := 1+r.Uint64N(SlabBytes/4), uint64(4096)
		if r.IntN(8) == 0 {
			bytes, align = SlabBytes, SlabBytes
		}
		if start := h.Allocate(bytes); start != 0 {
			block := span{start, start + bytes}
			require.Zero(t, start%align)
			require.True(t, heapAddress <= block.start && block.end <= heapAddress+size)
			require.False(t, slices.ContainsFunc(live, func(s span) bool { return s.start < block.end && block.start < s.end }))
			live = append(live, block)
		}
	}
	require.NotEmpty(t, live)
	for _, block := range live {
		assert.False(t, h.IsEmpty())
		require.True(t, h.Free(block.start))
	}
	assert.True(t, h.IsEmpty())
	for _, impossible := range []uint64{0, size + 1, math.MaxUint64} {
		assert.Zero(t, h.Allocate(impossible))
	}
	assert.EqualValues(t, heapAddress, h.Allocate(size))
}
