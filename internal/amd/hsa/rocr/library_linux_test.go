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
	"github.com/gohal/gohal/internal/base/ffi"
	"github.com/gohal/gohal/internal/devtools/testenv"
	"github.com/gohal/gohal/internal/sim"
)

const libraryName = "libhsa-runtime64.so.1"

// hideLoadersROCr runs the test in a process whose loader finds a file that is no library, and stops there.
func hideLoadersROCr(t *testing.T) bool {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, libraryName), bytes.Repeat([]byte("text"), 100), 0o600))
	return testenv.InSubprocess(t, "LD_LIBRARY_PATH="+dir, "GOHAL_HSA_LIBRARY=", "ROCM_PATH=", "VIRTUAL_ENV=", "CONDA_PREFIX=")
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

// Debian's ROCr 5 is on the loader's path, as a distribution's is.
func TestLoadPrefersWhatTheUserChose(t *testing.T) {
	const sitePackages = "lib/python3.12/site-packages/_rocm_sdk_core"
	for name, tc := range map[string]struct {
		variable, under string
		// loaded has other code load the distribution's first, and first puts it on LD_LIBRARY_PATH.
		loaded, first bool
		want          string
	}{
		"prefix":               {variable: "ROCM_PATH", want: testenv.ROCr6},
		"venv":                 {variable: "VIRTUAL_ENV", under: sitePackages, want: testenv.ROCr6},
		"conda":                {variable: "CONDA_PREFIX", under: sitePackages, want: testenv.ROCr6},
		"venv without ROCm":    {variable: "VIRTUAL_ENV", under: "elsewhere", want: testenv.ROCr5},
		"user site":            {variable: "PYTHONUSERBASE", under: sitePackages, want: testenv.ROCr5},
		"prefix and loaded":    {variable: "ROCM_PATH", loaded: true, want: testenv.ROCr5},
		"prefix and libraries": {variable: "ROCM_PATH", first: true, want: testenv.ROCr5},
	} {
		t.Run(name, func(t *testing.T) {
			distribution, libraryPath := testenv.ROCr(t, testenv.ROCr5).Library, ""
			if tc.first {
				libraryPath = filepath.Dir(distribution)
			}
			if !testenv.InSubprocess(t, "LD_LIBRARY_PATH="+libraryPath, "GOHAL_HSA_LIBRARY=", "ROCM_PATH=", "VIRTUAL_ENV=", "CONDA_PREFIX=") {
				return
			}
			if tc.loaded {
				_, err := ffi.Open(distribution)
				require.NoError(t, err)
			}
			dir := filepath.Join(t.TempDir(), "not a [pattern]")
			install(t, filepath.Join(dir, tc.under), testenv.ROCr6)
			t.Setenv(tc.variable, dir)
			lib, err := rocr.Load()
			require.NoError(t, err)
			assert.Equal(t, filepath.Base(testenv.ROCr(t, tc.want).Library), filepath.Base(lib.Path()))
		})
	}
}

func TestLoadFindsWhatPipInstalledForTheUser(t *testing.T) {
	if !hideLoadersROCr(t) {
		return
	}
	home := t.TempDir()
	*rocr.UsualPrefixes = nil
	t.Setenv("GOHAL_TOOLS", filepath.Dir(testenv.ROCm(t))) // By default it follows HOME.
	t.Setenv("HOME", home)
	t.Setenv("PYTHONUSERBASE", "")
	install(t, filepath.Join(home, ".local/lib/python3.9/site-packages/_rocm_sdk_core"), testenv.ROCr5)
	want := install(t, filepath.Join(home, ".local/lib/python3.13/site-packages/_rocm_sdk_core"), testenv.ROCr6)
	lib, err := rocr.Load()
	require.NoError(t, err)
	assert.Equal(t, want, lib.Path())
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
