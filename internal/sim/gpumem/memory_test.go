//go:build linux

package gpumem

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	_ "github.com/gohal/gohal/internal/devtools/testenv/seeded"
	"github.com/gohal/gohal/internal/sim/access"
)

// A window must show no byte that lacks its garbage, and garbage must never come over a write.
func TestWindowsOfFreshMemory(t *testing.T) {
	const size, addr = 67*chunkSize + 4096, 1 << 32
	rapid.Check(t, func(t *rapid.T) {
		memory, err := Allocate("test", size)
		require.NoError(t, err)
		defer memory.Release()
		memory.Soil(new(Garbage), 1)
		offset := 4096 * rapid.Uint64Range(0, 20).Draw(t, "offset")
		var space Space
		mapping := &Mapping{Addr: addr, Size: size - offset, Memory: memory, Offset: offset, Perm: access.PermWrite}
		require.NoError(t, space.Map(mapping))
		_, view := space.Open(t.Context())
		defer view.Close()

		nearEnds := rapid.OneOf(rapid.Uint64Range(0, 4*chunkSize), rapid.Uint64Range(60*chunkSize, mapping.Size-1))
		places := rapid.SliceOfN(nearEnds, 1, 8).Draw(t, "places")
		for _, at := range places {
			w, ok := view.Window(addr + at)
			require.True(t, ok)
			require.Equal(t, -1, bytes.IndexByte(w.Data, 0))
			require.LessOrEqual(t, w.Addr+uint64(len(w.Data)), mapping.End())
			w.Data[addr+at-w.Addr] = 1
		}
		memory.share()
		for _, at := range places {
			require.EqualValues(t, 1, memory.Bytes(offset+at, 1)[0])
		}
		_, ok := view.Window(mapping.End())
		require.False(t, ok)
	})
}

func TestARunOfChunksCrossesWords(t *testing.T) {
	s := newChunkSet(400 * chunkSize)
	for _, want := range [][2]uint64{{0, 3}, {5, 64}, {65, 200}, {256, 320}, {399, 400}} {
		for chunk := want[0]; chunk < want[1]; chunk++ {
			s.add(chunk)
		}
		for chunk := want[0]; chunk < want[1]; chunk++ {
			first, after := s.runAround(chunk)
			require.Equal(t, want, [2]uint64{first, after}, chunk)
		}
	}
}
