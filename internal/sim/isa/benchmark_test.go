package isa

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/sim/access"
)

func tripleLoop(n int, a, b, c []float32) {
	for i := range n {
		for j := range n {
			var sum float32
			for k := range n {
				sum += a[i*n+k] * b[k*n+j]
			}
			c[i*n+j] = sum
		}
	}
}

// BenchmarkTiledProduct reports the interpreter's time as a multiple of plain Go's.
func BenchmarkTiledProduct(b *testing.B) {
	const n = 256
	random := rand.New(rand.NewPCG(5, 6))
	x, y := generate(n*n, func(int) float32 { return random.Float32() }), generate(n*n, func(int) float32 { return random.Float32() })
	for _, g := range build(b, "optimised") {
		for _, footprint := range []*access.Footprint{nil, {}} {
			b.Run(g.chip.Name+choose(footprint == nil, "", "/footprint"), func(b *testing.B) {
				want := make([]float32, n*n)
				got := upload(g, want)
				l := g.launch("matmul", tiles(n), upload(g, x), upload(g, y), got, uint32(n))
				l.Footprint = footprint
				var native time.Duration
				for b.Loop() {
					require.NoError(b, g.Run(b.Context(), l))
					b.StopTimer()
					start := time.Now()
					tripleLoop(n, x, y, want)
					native += time.Since(start)
					b.StartTimer()
				}
				b.ReportMetric(float64(b.Elapsed())/float64(native), "x-go")
				require.InEpsilonSlice(b, want, download[float32](b, got), 1e-5)
			})
		}
	}
}

func BenchmarkSmallDispatch(b *testing.B) {
	for _, g := range build(b, "optimised") {
		b.Run(g.chip.Name, func(b *testing.B) {
			data := upload(g, make([]uint32, 64))
			l := g.launch("copy", line(64, 64), data, data, uint32(1))
			b.ReportAllocs()
			for b.Loop() {
				require.NoError(b, g.Run(b.Context(), l))
			}
		})
	}
}

// BenchmarkChainOfWorkgroups is the worst case of a single-pass scan: each workgroup waits for another.
func BenchmarkChainOfWorkgroups(b *testing.B) {
	const groups = 256
	for _, g := range build(b, "optimised") {
		b.Run(g.chip.Name, func(b *testing.B) {
			finished, out := upload(g, []uint32{0}), upload(g, make([]uint32, groups))
			l := g.launch("await_turn", line(groups, 1), finished, out)
			for b.Loop() {
				clear(finished.Data)
				require.NoError(b, g.Run(b.Context(), l))
			}
			require.Equal(b, generate(groups, func(i int) uint32 { return uint32(groups - 1 - i) }), download[uint32](b, out))
		})
	}
}
