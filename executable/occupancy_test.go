package executable

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/codeobject"
)

func TestTheSuggestedSizeFillsAComputeUnit(t *testing.T) {
	// A gfx942 has 4 SIMDs, with 512 vector registers each.
	for _, tc := range []struct {
		why         string
		compiled    codeobject.Kernel
		sharedBytes int
		want        int
	}{
		{why: "of equals the largest wins", want: 1024},
		{why: "96 registers leave 20 waves", compiled: codeobject.Kernel{Resources: 96/8 - 1}, want: 640},
		{why: "256 registers leave 8 waves", compiled: codeobject.Kernel{Resources: 256/8 - 1}, want: 512},
		{why: "a part of a wave is wasted", compiled: codeobject.Kernel{MaxWorkgroupSize: 300}, want: 256},
		{why: "only one workgroup fits", compiled: codeobject.Kernel{MaxWorkgroupSize: 300}, sharedBytes: 40 << 10, want: 300},
		{why: "there is no choice", compiled: codeobject.Kernel{RequiredWorkgroupSize: [3]uint32{5, 3, 2}}, want: 30},
	} {
		tc.compiled.WavefrontSize = 64
		k := newKernel(&tc.compiled, "gfx942")
		got, err := k.SuggestGroupItems(tc.sharedBytes)
		require.NoError(t, err)
		assert.Equal(t, tc.want, got, tc.why)
	}
}

func TestOccupancyRefusesWhatItCannotKnow(t *testing.T) {
	fixed := &codeobject.Kernel{WavefrontSize: 64, RequiredWorkgroupSize: [3]uint32{64, 1, 1}}
	known, unknown := newKernel(fixed, "gfx942"), newKernel(fixed, "gfx1490")
	_, err := known.Occupancy(128, 0)
	require.ErrorContains(t, err, "requires 64 work-items")
	_, err = unknown.Occupancy(64, 0)
	require.ErrorIs(t, err, hal.ErrUnsupported)
	_, err = new(Kernel).Occupancy(64, 0)
	require.ErrorIs(t, err, hal.ErrInvalidArgument)
	_, err = (*Function)(nil).SuggestGroupItems(0)
	require.ErrorIs(t, err, hal.ErrInvalidArgument)
	_, err = new(Function).Occupancy(64, 0)
	require.ErrorIs(t, err, hal.ErrInvalidArgument)
}
