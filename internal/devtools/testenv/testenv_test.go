package testenv

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const scenarioVar = "GOHAL_TESTENV_SCENARIO"

// scenarios are test bodies whose verdicts TestVerdicts reads from outside.
var scenarios = map[string]func(*testing.T){
	"tool":      func(t *testing.T) { Piglit(t) },
	"program":   func(t *testing.T) { Flatc(t) },
	"full tool": func(t *testing.T) { RocSPARSE(t) },
	"child fails": func(t *testing.T) {
		if InSubprocess(t) {
			t.Error("the cause")
		}
	},
	"child skips": func(t *testing.T) {
		if InSubprocess(t) {
			t.Skip("the reason")
		}
	},
	"child exits": func(t *testing.T) {
		if InSubprocess(t) {
			os.Exit(0)
		}
	},
}

func TestVerdicts(t *testing.T) {
	if name := os.Getenv(scenarioVar); name != "" {
		scenarios[name](t)
		return
	}
	self, err := os.Executable()
	require.NoError(t, err)
	for _, tc := range []struct{ scenario, env, verdict, says string }{
		{"tool", "", "SKIP", "needs piglit"},
		{"tool", "GOHAL_CI=1", "FAIL", "needs piglit"},
		{"program", "", "SKIP", "needs flatc"},
		{"program", "GOHAL_CI=1", "FAIL", "needs flatc"},
		{"full tool", "GOHAL_CI=1", "SKIP", "GOHAL_FULL=1"},
		{"full tool", "GOHAL_CI=1 GOHAL_FULL=1", "FAIL", "needs rocSPARSE"},
		{"child fails", "", "FAIL", "the cause"},
		{"child skips", "", "SKIP", "the reason"},
		{"child exits", "", "FAIL", "did not finish"},
	} {
		t.Run(tc.scenario+" "+tc.env, func(t *testing.T) {
			empty := t.TempDir()
			cmd := exec.CommandContext(t.Context(), self, "-test.v", "-test.run=^TestVerdicts$")
			cmd.Env = append(os.Environ(), scenarioVar+"="+tc.scenario,
				"GOHAL_TOOLS="+empty, "PATH="+empty, "GOHAL_CI=", "GOHAL_FULL=", "GORACE=atexit_sleep_ms=0")
			cmd.Env = append(cmd.Env, strings.Fields(tc.env)...)
			out, err := cmd.CombinedOutput()
			assert.Equal(t, tc.verdict == "FAIL", err != nil, "exit status: %v", err)
			assert.Contains(t, string(out), "\n--- "+tc.verdict+": TestVerdicts")
			assert.Contains(t, string(out), tc.says)
		})
	}
}

func TestInSubprocessNestsAndSetsTheEnvironment(t *testing.T) {
	if os.Getenv(subprocessVar) == "" {
		proof := filepath.Join(t.TempDir(), "proof")
		t.Setenv("PROOF", proof)
		defer func() {
			got, err := os.ReadFile(proof)
			require.NoError(t, err)
			assert.Equal(t, "outer inner", string(got))
		}()
	}
	if !InSubprocess(t, "A=outer") {
		return
	}
	t.Run("vgpu://gfx942?a=(1+2)", func(t *testing.T) {
		if InSubprocess(t, "B=inner") {
			require.NoError(t, os.WriteFile(os.Getenv("PROOF"), []byte(os.ExpandEnv("$A $B")), 0o600))
		}
	})
}

func TestRunPattern(t *testing.T) {
	assert.Equal(t, `^TestA$/^6\.3$`, runPattern("TestA/6.3", ""))
	assert.Equal(t, `^TestA$/copy/small`, runPattern("TestA", "A/copy/small"))
	assert.Equal(t, `^TestA$`, runPattern("TestA", "TestB/copy|TestA"))
}

func TestCompileCachesByContent(t *testing.T) {
	t.Setenv("GOHAL_TOOLS", t.TempDir())
	const source = `extern "C" __attribute__((global)) void k(int *p) { *p = N; }`
	first := HIP(t, "gfx942", source, "-DN=1")
	require.True(t, bytes.HasPrefix(first, []byte("\x7fELF")))

	cached, err := filepath.Glob(filepath.Join(toolsDir(t), "objects", "*"))
	require.NoError(t, err)
	require.Len(t, cached, 1)
	require.NoError(t, os.WriteFile(cached[0], []byte("cached"), 0o600))
	assert.Equal(t, "cached", string(HIP(t, "gfx942", source, "-DN=1")))

	for _, other := range [][]byte{
		HIP(t, "gfx942", source, "-DN=2"),
		HIP(t, "gfx1100", source, "-DN=1"),
		HIP(t, "gfx942", source+"\n", "-DN=1"),
	} {
		assert.NotEqual(t, "cached", string(other))
	}
}

func TestInstalledToolsWork(t *testing.T) {
	t.Run("device libraries", func(t *testing.T) {
		// A built-in that is not linked in stays behind as a mangled symbol.
		object := OpenCL(t, "gfx942", `kernel void k(global float *p) { *p = tgamma(*p); }`)
		assert.NotContains(t, string(object), "_Z6tgamma")
	})
	t.Run("NumPy", func(t *testing.T) {
		out, err := NumPy(t, "-c", "import numpy; print(numpy.arange(5).sum())").CombinedOutput()
		require.NoError(t, err, "%s", out)
		assert.Equal(t, "10\n", string(out))
	})
	t.Run("Triton", func(t *testing.T) {
		out, err := Triton(t, "-c", "import triton.backends; print(*triton.backends.backends)").CombinedOutput()
		require.NoError(t, err, "%s", out)
		assert.Contains(t, string(out), "amd")
	})
}
