//go:build linux

package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyTheLentRowsChange(t *testing.T) {
	for uri, target := range map[string]string{"": "gfx942", "vgpu://gfx1100?check=on": "gfx1100"} {
		t.Setenv("GOHAL_DEVICE", uri)
		var out strings.Builder
		require.NoError(t, run(t.Context(), &out))
		assert.Contains(t, out.String(), target)
		assert.Contains(t, out.String(), "[1 2 3]\n[-4 -5 -6]\n[7 8 9]\n[-10 -11 -12]\n")
	}
}
