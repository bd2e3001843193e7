package main

import (
	"crypto/sha256"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/devtools/testenv"
)

const twoKernels = `func.func @main(%x: tensor<4xf32>, %y: tensor<2xi32>) -> (tensor<4xf32>, tensor<2xi32>) {
  %sum = arith.addf %x, %x : tensor<4xf32>
  %product = arith.muli %y, %y : tensor<2xi32>
  return %sum, %product : tensor<4xf32>, tensor<2xi32>
}`

// generate runs the tool on source in a new folder, and returns the folder and the program.
func generate(t *testing.T, source string, args ...string) (dir, program string, err error) {
	t.Helper()
	testenv.IREE(t, "iree-compile")
	dir = t.TempDir()
	path := filepath.Join(dir, "p.mlir")
	require.NoError(t, os.WriteFile(path, []byte(source), 0o600))
	if err := run(t.Context(), append(args, path)); err != nil {
		assert.NoFileExists(t, filepath.Join(dir, "p.vmfb"))
		return dir, "", err
	}
	data, err := os.ReadFile(filepath.Join(dir, "p.vmfb"))
	require.NoError(t, err)
	return dir, string(data), nil
}

func TestOneFileServesEveryTarget(t *testing.T) {
	args := []string{"-targets", "amdgpu:gfx1100,local:aarch64"}
	dir, program, err := generate(t, twoKernels, args...)
	require.NoError(t, err)
	assert.Equal(t, 2, strings.Count(program, "amdhsa-unknown-gfx1100"), "kernels for the GPU")
	assert.Equal(t, 4, strings.Count(program, "\x7fELF"), "kernels in all")
	assert.Positive(t, strings.Count(program, "p.mlir"))
	assert.Zero(t, strings.Count(program, dir), dir)

	_, again, err := generate(t, twoKernels, args...)
	require.NoError(t, err)
	assert.Equal(t, sha256.Sum256([]byte(program)), sha256.Sum256([]byte(again)), "another folder gives the same bytes")
}

func TestCompileErrorNamesTheLine(t *testing.T) {
	_, _, err := generate(t, "\noops")
	assert.ErrorContains(t, err, "p.mlir:2:")
}

func TestWrongCalls(t *testing.T) {
	for says, args := range map[string][]string{
		"usage":              {"-targets", "hip:gfx942", "--", "--iree-opt-level=O3"},
		"would share":        {"-o", "p.vmfb", "a.mlir", "b.mlir"},
		`"gfx942" is not`:    {"-targets", "gfx942", "a.mlir"},
		`"vulkan:rdna3" is `: {"-targets", "vulkan:rdna3", "a.mlir"},
	} {
		assert.ErrorContains(t, run(t.Context(), args), says)
	}
}
