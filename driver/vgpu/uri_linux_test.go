package vgpu_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/rig"
)

func TestEachListedURIOpensItsOwnGPU(t *testing.T) {
	rig.OnPlatforms(t, func(t *testing.T, p rig.Platform) {
		listings := rig.Must(device.List(t.Context(), p.URI("gpus=2")))(t)
		require.Len(t, listings, 2)
		for i, address := range []string{"0000:01:00.0", "0000:02:00.0"} {
			gpus := rig.Open(t, listings[i].URI).Dev.Info().GPUs
			require.Len(t, gpus, 1)
			assert.Equal(t, address, gpus[0].PCI)
		}
		_, err := device.Open(t.Context(), p.URI("gpus=2&select=2"))
		assert.ErrorIs(t, err, hal.ErrNotFound)
	})
}

func TestListingRefusesAnUnknownRuntime(t *testing.T) {
	_, err := device.List(t.Context(), "vgpu?runtime=hip")
	assert.ErrorIs(t, err, hal.ErrInvalidArgument)
}

func TestAnOverrideOfAVirtualTargetIsRefused(t *testing.T) {
	t.Setenv("HSA_OVERRIDE_GFX_VERSION", "11.0.0")
	rig.Open(t, "vgpu://gfx1100")
	_, err := device.Open(t.Context(), "vgpu://gfx942")
	assert.ErrorIs(t, err, hal.ErrInvalidArgument)
	assert.ErrorContains(t, err, "HSA_OVERRIDE_GFX_VERSION makes the virtual gfx942:sramecc+:xnack- pass for gfx1100")
}
