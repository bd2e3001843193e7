package executable_test

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/executable"
	cot "github.com/gohal/gohal/internal/amd/codeobject/codeobjecttest"
)

func TestKpackArchivesAreFoundFromTheLibrarysRealFolder(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("symbolic links need a privilege")
	}
	t.Chdir(t.TempDir())
	for name, data := range map[string][]byte{
		"rocm/lib/libblas.so":           cot.KpackedLibrary(t, "libblas.so", "../.kpack/blas_@GFXARCH@.kpack"),
		"rocm/.kpack/blas_gfx942.kpack": cot.Kpack(t, true, []cot.KpackObject{{Key: "libblas.so#0", Target: "gfx942", Data: cot.Saxpy(t, "gfx942")}}),
	} {
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o700))
		require.NoError(t, os.WriteFile(name, data, 0o600))
	}
	require.NoError(t, os.Symlink("rocm/lib/libblas.so", "link.so"))
	require.NoError(t, os.Symlink("rocm/lib", "lib"))
	inspect := func(path string) {
		in, err := executable.Inspect(executable.File(path))
		require.NoError(t, err, path)
		assert.Equal(t, []string{"gfx942"}, in.Targets())
		assert.NoError(t, in.Close())
	}
	inspect("link.so")
	t.Chdir("lib")
	inspect("libblas.so")
}
