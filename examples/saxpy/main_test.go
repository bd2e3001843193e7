//go:build linux

package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
)

func TestItSaysWhetherTheGPUIsVirtual(t *testing.T) {
	t.Setenv("GOHAL_DEVICE", "")
	var out strings.Builder
	require.NoError(t, run(t.Context(), &out))
	assert.Contains(t, out.String(), "All 4096 results are right.")
	assert.Equal(t, strings.Contains(out.String(), "vgpu:"), strings.Contains(out.String(), "a virtual one is used"))
}

func TestANamedDeviceIsNeverReplaced(t *testing.T) {
	var out strings.Builder
	t.Setenv("GOHAL_DEVICE", "vgpu://gfx1100")
	require.NoError(t, run(t.Context(), &out))
	assert.Contains(t, out.String(), "gfx1100")

	t.Setenv("GOHAL_DEVICE", "amdgpu://99")
	err := run(t.Context(), &out)
	require.Error(t, err)
	assert.NotErrorIs(t, err, hal.ErrInvalidArgument)
}
