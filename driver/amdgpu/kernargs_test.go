package amdgpu

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gohal/gohal/internal/amd/codeobject/support"

	"github.com/gohal/gohal/internal/amd/aql"
	_ "github.com/gohal/gohal/internal/devtools/testenv/seeded"
)

func TestKernargRingNeverHandsOutWhatIsInFlightOrCached(t *testing.T) {
	type piece struct{ start, end, signal uint64 }
	memory := make([]byte, kernargBytes)
	rapid.Check(t, func(t *rapid.T) {
		completed := &counter{cell: new(aql.Signal)}
		q := &queue{kernargs: kernargRing{bytes: (*[kernargBytes]byte)(memory)}, epoch: &epoch{counter: completed}}
		// cached holds all that the GPU may have read since it last dropped its caches.
		var cached []piece
		completed.cell.Add(countdownStart)
		var signals uint64
		var live []piece
		t.Repeat(map[string]func(*rapid.T){
			"take": func(t *rapid.T) {
				size := rapid.OneOf(rapid.Uint64Range(1, 300), rapid.Uint64Range(kernargBytes/8, kernargBytes)).Draw(t, "size")
				align := rapid.SampledFrom([]uint64{leastArgumentAlign, support.MaxArgumentAlign}).Draw(t, "align")
				bytes, start, ok := q.takeKernargs(uint32(size), uint32(align))
				if !ok {
					require.NotEmpty(t, live, "an idle ring has room")
					return
				}
				require.Len(t, bytes, int(size))
				require.Zero(t, start%align)
				if q.stale {
					cached, q.stale = nil, false
				}
				for _, p := range slices.Concat(live, cached) {
					require.False(t, start < p.end && p.start < start+size, "%d bytes at %d overlap %+v", size, start, p)
				}
				live = append(live, piece{start, start + size, signals + 1})
				cached = append(cached, piece{start, (start + size + overread + cacheLine - 1) &^ (cacheLine - 1), signals + 1})
			},
			"signal": func(*rapid.T) {
				signals++
				q.kernargs.mark(signals)
			},
			"complete": func(*rapid.T) {
				if completed.count() < signals {
					completed.cell.Add(-1)
				}
				live = slices.DeleteFunc(live, func(p piece) bool { return p.signal <= completed.count() })
			},
		})
	})
}
