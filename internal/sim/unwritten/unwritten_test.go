package unwritten

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBuffersKnowEachByte(t *testing.T) {
	const size = 5 * chunkSize
	random := rand.New(rand.NewPCG(1, 2))
	for range 20 {
		var buffers Buffers
		unwritten, edges := make([]bool, size), []uint64{3, 100, 100, 101, 200, 200 + 2*chunkSize, 3 * chunkSize, 4*chunkSize + 7}
		for _, i := range random.Perm(len(edges) / 2) {
			start, end := edges[2*i], edges[2*i+1]
			buffers.Track(start, end-start)
			copy(unwritten[start:], slices.Repeat([]bool{true}, int(end-start)))
		}
		someRange := func() (start, end uint64) {
			start = edges[random.IntN(len(edges))] - 3 + random.Uint64N(1<<random.IntN(18))
			return start, min(start+1+random.Uint64N(1<<random.IntN(21)), size)
		}
		for range 30 {
			start, end := someRange()
			buffers.Snapshot().Write(start, end)
			clear(unwritten[start:end])
			for range 10 {
				start, end = someRange()
				require.Equal(t, slices.Contains(unwritten[start:end], true), buffers.Snapshot().Any(start, end), "[%d, %d)", start, end)
			}
		}
	}
}

func TestSnapshotKeepsItsBuffersAndSeesTheirWrites(t *testing.T) {
	var buffers Buffers
	buffers.Track(100, 10)
	buffers.Track(200, 10)
	old := buffers.Snapshot()
	buffers.Track(0, 10)
	buffers.Forget(205)
	buffers.Snapshot().Write(100, 105)

	assert.False(t, old.Any(0, 105))
	assert.True(t, old.Any(105, 106))
	assert.False(t, old.Any(110, 300))
	added := buffers.Snapshot().Without(old)
	assert.True(t, added.Any(0, 1))
	assert.False(t, added.Any(10, 300))
}
