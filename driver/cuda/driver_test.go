package cuda

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

// refuses checks that every way into the driver reports why a library is of no use.
func refuses(t *testing.T, library string, sentinel error, words string) {
	t.Helper()
	c, uri := &cuda{load: func() (*api, error) { return openAPI(library) }}, hal.URI{Driver: name}
	_, err := c.Open(t.Context(), uri)
	require.ErrorIs(t, err, sentinel)
	assert.ErrorContains(t, err, words)
	_, listErr := c.Devices(t.Context(), uri)
	assert.EqualError(t, listErr, err.Error())
	findings := c.Diagnose(t.Context(), uri)
	require.Len(t, findings, 1)
	assert.Equal(t, hal.SeverityProblem, findings[0].Severity)
	assert.Equal(t, err.Error(), findings[0].Detail)
	assert.NotEmpty(t, findings[0].Remedy)
}

func TestWithoutTheLibraryOpenSaysWhatToInstall(t *testing.T) {
	refuses(t, filepath.Join(t.TempDir(), libraryName), hal.ErrNoRuntime, "NVIDIA's driver 550 or later")
}

func TestAnUnusableLibraryIsExplained(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux loads libraries")
	}
	t.Setenv(maskVariable, "7")
	for name, tc := range map[string]struct {
		version  int
		status   status
		sentinel error
		words    string
	}{
		"old":        {12020, statusSuccess, hal.ErrNoRuntime, "is of CUDA 12.2; install"},
		"incomplete": {13000, statusSuccess, hal.ErrNoRuntime, "lacks cuCtxGetStreamPriorityRange"},
		"stub":       {13000, statusStubLibrary, hal.ErrNoRuntime, "cuInit: the meaning (THE_NAME)"},
		"hidden":     {13000, statusNoDevice, hal.ErrNoDevice, `CUDA_VISIBLE_DEVICES is "7"`},
	} {
		t.Run(name, func(t *testing.T) {
			library := filepath.Join(t.TempDir(), libraryName)
			out, err := exec.CommandContext(t.Context(), testenv.CC(t), "-shared", "-fPIC", "-o", library, "testdata/library.c",
				fmt.Sprint("-DVERSION=", tc.version), fmt.Sprint("-DSTATUS=", tc.status)).CombinedOutput()
			require.NoError(t, err, "%s", out)
			refuses(t, library, tc.sentinel, tc.words)
		})
	}
}

func TestAWrongURIIsRefusedBeforeLoading(t *testing.T) {
	for _, uri := range []hal.URI{{Path: "0,1"}, {Path: "*"}, {Path: "-1"}, {Options: map[string]string{"runtime": "rocr"}}} {
		_, err := new(cuda).Open(t.Context(), uri)
		assert.ErrorIs(t, err, hal.ErrInvalidArgument, "%v", uri)
	}
}

// The rules are those of the directive .target in NVIDIA's PTX manual.
func TestWhichTargetsRun(t *testing.T) {
	for target, want := range map[string]bool{
		"sm_70": true, "sm_103": true, "sm_120": false, "sm_103a": true, "sm_100a": false,
		"sm_100f": true, "sm_90f": false, "sm_": false, "90": false, "gfx942": false,
	} {
		assert.Equal(t, want, runsOn(target, 103), target)
	}
}
