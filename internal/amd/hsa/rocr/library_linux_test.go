package rocr_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa/rocr"
	"github.com/gohal/gohal/internal/devtools/testenv"
	"github.com/gohal/gohal/internal/sim"
)

const libraryName = "libhsa-runtime64.so.1"

// hideLoadersROCr runs the test in a process whose loader finds a file that is no library, and stops there.
func hideLoadersROCr(t *testing.T) bool {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, libraryName), bytes.Repeat([]byte("text"), 100), 0o600))
	return testenv.InSubprocess(t, "LD_LIBRARY_PATH="+dir, "GOHAL_HSA_LIBRARY=", "ROCM_PATH=")
}

// install makes a prefix that has ROCr and its neighbours under their versioned names alone.
func install(t *testing.T, prefix, version string) (file string) {
	t.Helper()
	file, err := filepath.EvalSymlinks(testenv.ROCr(t, version).Library)
	require.NoError(t, err)
	require.NoError(t, os.MkdirAll(filepath.Join(prefix, "lib"), 0o700))
	versioned, err := filepath.Glob(filepath.Join(filepath.Dir(file), "*.so.*"))
	require.NoError(t, err)
	for _, lib := range versioned {
		require.NoError(t, os.Symlink(lib, filepath.Join(prefix, "lib", filepath.Base(lib))))
	}
	return file
}

func TestLoadSearchesInOrder(t *testing.T) {
	for _, variable := range []string{"", "ROCM_PATH"} {
		t.Run("with "+variable, func(t *testing.T) {
			if !hideLoadersROCr(t) {
				return
			}
			dir := t.TempDir()
			*rocr.UsualPrefixes = []string{filepath.Join(dir, "rocm-*")}
			older := install(t, filepath.Join(dir, "rocm-7.9.0"), testenv.ROCr5)
			want, version := install(t, filepath.Join(dir, "rocm-7.10.0"), testenv.ROCr6), "1.14.0"
			if variable != "" {
				t.Setenv(variable, filepath.Join(dir, "rocm-7.9.0"))
				want, version = older, "1.5.0"
			}
			lib, err := rocr.Load()
			require.NoError(t, err)
			assert.Equal(t, want, lib.Path())
			assert.Equal(t, version, lib.Version())
		})
	}
}

func TestLoadListsEachPlaceTried(t *testing.T) {
	if !hideLoadersROCr(t) {
		return
	}
	dir := t.TempDir()
	*rocr.UsualPrefixes = []string{filepath.Join(dir, "usual")}
	t.Setenv("ROCM_PATH", filepath.Join(dir, "named"))
	_, err := rocr.Load()
	require.ErrorIs(t, err, hal.ErrNoRuntime)
	for _, place := range []string{
		libraryName + " (on the loader's path)",
		filepath.Join(dir, "named/lib", libraryName) + " (from ROCM_PATH): cannot open",
		filepath.Join(dir, "usual/lib64", libraryName) + " (a usual prefix)",
	} {
		assert.ErrorContains(t, err, "\n  "+place)
	}
}

func TestLoadNeverPassesOverTheNamedFile(t *testing.T) {
	for file, says := range map[string]string{"/no/such/file": "No such file", "libc.so.6": "no function hsa_init"} {
		t.Run(filepath.Base(file), func(t *testing.T) {
			if testenv.InSubprocess(t, "GOHAL_HSA_LIBRARY="+file) {
				_, err := rocr.Load()
				require.ErrorIs(t, err, hal.ErrNoRuntime)
				assert.ErrorContains(t, err, says)
			}
		})
	}
}

func TestOpenWithoutADriverIsAnInitError(t *testing.T) {
	onEach(t, sim.Config{NoDriver: true}, func(t *testing.T, r rig) {
		_, err := r.lib.Open(r.machine)
		require.ErrorAs(t, err, new(*rocr.InitError))
		assert.ErrorIs(t, err, hal.ErrNoDevice)
		assert.NotErrorIs(t, err, hal.ErrOutOfMemory)
	})
}
