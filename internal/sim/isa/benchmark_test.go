package isa

import (
	"testing"

	"github.com/stretchr/testify/require"
)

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
