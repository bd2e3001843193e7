package amdgpu_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
	cot "github.com/gohal/gohal/internal/amd/codeobject/codeobjecttest"
	"github.com/gohal/gohal/internal/devtools/rig"
)

func isOpen(t *testing.T, path string) bool {
	t.Helper()
	file := rig.Must(os.Stat(path))(t)
	return slices.ContainsFunc(rig.Must(filepath.Glob("/proc/self/fd/*"))(t), func(descriptor string) bool {
		other, err := os.Stat(descriptor)
		return err == nil && os.SameFile(file, other)
	})
}

func TestAKpackArchiveIsOpenAsLongAsItsExecutable(t *testing.T) {
	r, folder := rig.Open(t, "vgpu://gfx942?runtime=native"), t.TempDir()
	library, archive := filepath.Join(folder, "libblas.so"), filepath.Join(folder, "blas.kpack")
	require.NoError(t, os.WriteFile(library, cot.KpackedLibrary(t, "blas", "blas.kpack"), 0o600))
	load := func(target string, object []byte) (*executable.Executable, error) {
		require.NoError(t, os.WriteFile(archive, cot.Kpack(t, true, []cot.KpackObject{{Key: "blas#0", Target: target, Data: object}}), 0o600))
		return r.Dev.Load(r.Ctx, executable.File(library))
	}

	exe := rig.Must(load("gfx942", cot.Saxpy(t, "gfx942")))(t)
	assert.Equal(t, "saxpy", rig.Must(exe.Function("saxpy"))(t).Name())
	assert.True(t, isOpen(t, archive))
	require.NoError(t, exe.Close())
	assert.False(t, isOpen(t, archive))

	for target, want := range map[string]error{"gfx90a": hal.ErrIncompatible, "gfx942": hal.ErrMalformed, "amdgcnspirv": hal.ErrUnsupported} {
		_, err := load(target, []byte("no code"))
		assert.ErrorIs(t, err, want)
		assert.False(t, isOpen(t, archive), target)
	}
}

func TestFeaturesThatALabelLeavesOutAreCheckedAgainstTheDevice(t *testing.T) {
	r := rig.Open(t, "vgpu://gfx90a?runtime=native")
	for target, want := range map[string]error{"gfx90a:xnack-": nil, "gfx90a:xnack+": hal.ErrIncompatible} {
		exe, err := r.Dev.Load(r.Ctx, executable.Bytes(cot.Bundle(t, cot.HIPEntry("gfx90a", cot.Saxpy(t, target)))))
		assert.ErrorIs(t, err, want, target)
		assert.NoError(t, exe.Close())
	}
}
