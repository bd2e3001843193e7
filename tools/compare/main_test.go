package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/devtools/testenv"
)

func TestTheRatioIsOfMedians(t *testing.T) {
	ours := &side{name: "gohal", rows: []string{"dispatch", "own"}, samples: map[string][]float64{"dispatch": {900, 100, 200}, "own": {7}}}
	theirs := &side{name: "HIP", samples: map[string][]float64{"dispatch": {700, 800, 5000}}}
	var out strings.Builder
	require.NoError(t, writeTable(&out, ours, theirs))
	assert.Equal(t, "row HIP ns gohal ns HIP / gohal dispatch 800 (700 to 5000) 200 (100 to 900) 4.00 own 7 (7 to 7)",
		strings.Join(strings.Fields(out.String()), " "))
}

func TestBothSidesRunOnTheVirtualGPU(t *testing.T) {
	testenv.RequireFull(t)
	testenv.CC(t)
	t.Setenv("LD_LIBRARY_PATH", filepath.Join(testenv.ROCm(t), "lib"))
	var out strings.Builder
	require.NoError(t, run(t.Context(), &out, "vgpu://gfx942?runtime=rocr", "", 1))
	for _, row := range []string{"dispatch", "roundtrip", "replay", "cross_queue", "alloc", "alloca", "startup"} {
		assert.Regexp(t, `(?m)^ *`+row+` .* \d+\.\d\d$`, out.String())
	}
}
