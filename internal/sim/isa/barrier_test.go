package isa

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gohal/gohal/internal/amd/chip"
)

func onSplitBarriers(t *testing.T, test func(*testing.T, *gpu)) {
	t.Helper()
	for _, name := range []string{"optimised", "wave64"} {
		for _, g := range build(t, name) {
			if g.chip.Generation >= chip.GFX12 {
				t.Run(g.chip.Name+"/"+name, func(t *testing.T) { test(t, g) })
			}
		}
	}
}

// The waves sleep for different times, so they signal in order. The last one has ended before the second does.
func TestSplitBarrier(t *testing.T) {
	type note struct{ Index, Sum, First, State uint32 }
	const valid, member, signal = 1, 1 << 4, 1 << 16
	onSplitBarriers(t, func(t *testing.T, g *gpu) {
		out, lanes := upload(g, make([]note, 3)), g.object.Kernel("split_barrier").WavefrontSize
		g.run(t, "split_barrier", line(4*lanes, uint16(4*lanes)), out)
		assert.Equal(t, []note{
			{0, 7, 1, valid | 4*member | signal},
			{1, 7, 0, valid | 3*member | 2*signal},
			{2, 7, 0, valid | 3*member},
		}, download[note](t, out))
	})
}

func TestWaitingWithoutSignallingIsAFault(t *testing.T) {
	onSplitBarriers(t, func(t *testing.T, g *gpu) {
		g.run(t, "unsignalled_barrier", line(32, 32)) // one wave has no barrier
		fault := faultOf(t, g, g.launch("unsignalled_barrier", line(128, 128)))
		assert.ErrorIs(t, fault, errDeadlock)
		assert.Equal(t, "s_barrier_wait", fault.Mnemonic)
	})
}
