package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

func TestOnlyCostsAreMarked(t *testing.T) {
	hip := hal.Ledger{DispatchPackets: 100, SystemFences: 10, Signals: 1, Interrupts: 2, Doorbells: 2, CachedArguments: 100, DMABytesRead: 4096}
	for want, ours := range map[string][]hal.Ledger{
		"": {{
			Signals: 4, AgentFences: 10, VRAMArguments: 100, VRAMArgumentBytes: 2000, Doorbells: 103, KernelBytesRead: 4096 + 384, BusReads: 9,
		}},
		"job: signals: 5, of at most 4":                         {{Signals: 9}, {Signals: 5}},
		"job: ioctls on events: 6, of at most 5":                {{EventIoctls: 6}},
		"job: fences: 14, of at most 13":                        {{AgentFences: 7, SystemFences: 7}},
		"job: uncached: 100, of at most 3":                      {{UncachedArguments: 100}},
		"job: arguments over the bus: 104, of at most 103":      {{CachedArguments: 102, UncachedArguments: 2}},
		"job: doorbells seen: 104, of at most 103":              {{Doorbells: 104}},
		"job: bytes read over the bus: 4481, of at most 4480":   {{KernelBytesRead: 4096, CachedArgumentBytes: 385}},
		"job: bytes written over the bus: 4096, of at most 384": {{DMABytesWritten: 4096}},
	} {
		var out strings.Builder
		above, err := writeLedgers(&out, []tally{{job: "job", ours: ours, theirs: []hal.Ledger{hip}}})
		require.NoError(t, err)
		assert.Equal(t, want, strings.Join(above, "\n"))
		assert.Equal(t, len(above), strings.Count(out.String(), "*"), want)
	}
}

func TestLedgersNeedAVirtualGPU(t *testing.T) {
	err := run(t.Context(), nil, options{uri: "amdgpu", ledger: true, halctl: "unused"})
	assert.ErrorContains(t, err, "only a virtual GPU")
}

func TestJobsCostNoMoreThanInHIP(t *testing.T) {
	testenv.RequireFull(t)
	testenv.CC(t)
	t.Setenv("LD_LIBRARY_PATH", filepath.Join(testenv.ROCm(t), "lib"))
	var out strings.Builder
	err := run(t.Context(), &out, options{ledger: true, runs: 7, length: 100})
	t.Log("\n" + out.String())
	require.NoError(t, err)
	assert.Equal(t, 4, strings.Count(out.String(), "gohal / HIP"))
}

func TestCallsCostNoMoreThanInIREE(t *testing.T) {
	testenv.RequireFull(t)
	testenv.CC(t)
	t.Setenv("LD_LIBRARY_PATH", filepath.Join(testenv.ROCm(t), "lib"))
	t.Setenv("PATH", filepath.Dir(testenv.IREE(t, "iree-compile").Path)+string(filepath.ListSeparator)+os.Getenv("PATH"))
	minilm := filepath.Join(testenv.MiniLM(t), "onnx", "model.onnx")
	// Each machine takes minutes, so these two have each chip and each BAR once.
	for _, uri := range []string{machines[0], machines[3]} {
		var out strings.Builder
		err := run(t.Context(), &out, options{uri: uri, ledger: true, calls: true, runs: 1, minilm: minilm})
		t.Log("\n" + out.String())
		require.NoError(t, err)
		assert.Regexp(t, `gohal / IREE\n +product +minilm\n`, out.String())
	}
}
