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

func TestKernargRingNeverHandsOutWhatIsInFlight(t *testing.T) {
	type piece struct{ start, end, signal uint64 }
	memory := make([]byte, kernargBytes)
	rapid.Check(t, func(t *rapid.T) {
		ring, completed := kernargRing{bytes: memory}, &counter{cell: new(aql.Signal)}
		completed.cell.Add(countdownStart)
		var signals uint64
		var live []piece
		t.Repeat(map[string]func(*rapid.T){
			"take": func(t *rapid.T) {
				size := rapid.OneOf(rapid.Uint64Range(1, 300), rapid.Uint64Range(kernargBytes/8, kernargBytes)).Draw(t, "size")
				align := rapid.SampledFrom([]uint64{cacheLine, support.MaxArgumentAlign}).Draw(t, "align")
				bytes, start, ok := ring.take(size, align, completed)
				if !ok {
					require.NotEmpty(t, live, "an idle ring has room")
					return
				}
				require.Len(t, bytes, int(size))
				require.Zero(t, start%align)
				for _, p := range live {
					require.False(t, start < p.end && p.start < start+size, "%d bytes at %d overlap %+v", size, start, p)
				}
				live = append(live, piece{start, start + size, signals + 1})
			},
			"signal": func(*rapid.T) {
				signals++
				ring.mark(signals)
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
