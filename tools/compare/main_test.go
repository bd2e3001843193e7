package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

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
	require.NoError(t, run(t.Context(), &out, options{uri: "vgpu://gfx942?runtime=rocr", runs: 1}))
	for _, row := range []string{"dispatch", "roundtrip", "replay", "cross_queue", "timestamp", "alloc", "alloca", "startup"} {
		assert.Regexp(t, `(?m)^ *`+row+` .* \d+\.\d\d$`, out.String())
	}
}

func TestCallsRunBesideIREE(t *testing.T) {
	testenv.RequireFull(t)
	testenv.CC(t)
	t.Setenv("LD_LIBRARY_PATH", filepath.Join(testenv.ROCm(t), "lib"))
	t.Setenv("PATH", filepath.Dir(testenv.IREE(t, "iree-compile").Path)+string(filepath.ListSeparator)+os.Getenv("PATH"))
	table := func(uri, minilm string) string {
		var out strings.Builder
		require.NoError(t, run(t.Context(), &out, options{uri: uri, runs: 1, calls: true, minilm: minilm, time: 50 * time.Millisecond}))
		return out.String()
	}
	const product, minilm = `IREE / gohal\n *product .* \d+\.\d\d\n`, ` *minilm .* \d+\.\d\d\n`
	assert.Regexp(t, product+minilm+"$", table("local", filepath.Join(testenv.MiniLM(t), "onnx", "model.onnx")))
	assert.Regexp(t, product+"$", table("vgpu://gfx942?runtime=rocr", ""))
}

func TestCallsTakePrebuiltProgramsAndAlternate(t *testing.T) {
	testenv.Program(t, "sh")
	t.Chdir(t.TempDir())
	for name, report := range map[string]string{
		"iree":   `{"benchmarks": [{"real_time": 3e3, "time_unit": "ns"}]}`,
		"halctl": `{"call_ns": 500, "mean_ns": 600}`,
	} {
		require.NoError(t, os.WriteFile(name, []byte("#!/bin/sh\necho $0 $* >> log\necho '"+report+"'\n"), 0o700))
	}
	t.Setenv("PATH", "")
	var out strings.Builder
	require.NoError(t, run(t.Context(), &out, options{
		uri: "cuda", runs: 2, calls: true, time: time.Second, halctl: "./halctl", iree: "./iree", product: "p.vmfb", minilm: "m.vmfb", weights: "m.irpa",
	}))
	assert.Regexp(t, `product +3000 .* 600 .* 5\.00\n *minilm `, out.String())
	log, err := os.ReadFile("log")
	require.NoError(t, err)
	assert.Regexp(t, `^(\./iree --device=cuda .*p\.vmfb.*\n\./halctl .*p\.vmfb.*\n\./iree .*model=m\.irpa\n\./halctl .*model=m\.irpa\n){2}$`, string(log))
}
