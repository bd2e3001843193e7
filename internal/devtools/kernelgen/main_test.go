package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/devtools/testenv"
)

const portable = `
kernel void rotate(global uint *out) {
  local uint shared[64];
  shared[get_local_id(0)] = get_group_id(1) + get_num_groups(2);
  barrier(CLK_LOCAL_MEM_FENCE);
  out[get_global_id(0)] = shared[(get_local_id(0) + 1) % get_local_size(0)] + get_global_size(1);
}`

// generate runs the tool on source in a new folder, and returns the folder's files.
func generate(t *testing.T, source string, args ...string) (map[string]string, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("k.cl", []byte(source), 0o600))
	runErr := run(t.Context(), args)
	paths, err := filepath.Glob("*")
	require.NoError(t, err)
	files := make(map[string]string)
	for _, path := range paths {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		files[path] = string(data)
	}
	return files, runErr
}

func TestOneSourceServesEveryTarget(t *testing.T) {
	testenv.Clang(t)
	args := []string{"-targets", "gfx90a:xnack-,gfx1100,sm_70", "-o", "k.{target}", "k.cl"}
	files, err := generate(t, portable, args...)
	require.NoError(t, err)
	assert.Contains(t, files["k.gfx90a_xnack-"], "amdgcn-amd-amdhsa--gfx90a:xnack-")
	assert.Contains(t, files["k.gfx1100"], "amdgcn-amd-amdhsa--gfx1100")
	for _, want := range []string{".entry rotate", "%tid.x", "%ntid.x", "%ctaid.y", "%nctaid.z", "bar.sync"} {
		assert.Contains(t, files["k.sm_70"], want)
	}
	assert.NotContains(t, files["k.sm_70"], ".extern")

	again, err := generate(t, portable, args...)
	require.NoError(t, err)
	assert.Equal(t, files, again, "another folder gives the same bytes")
}

func TestBundle(t *testing.T) {
	testenv.Clang(t)
	bundler := testenv.LLVM(t, "clang-offload-bundler")
	bare, err := generate(t, portable, "-targets", "gfx1100", "-o", "k.out", "k.cl")
	require.NoError(t, err)
	files, err := generate(t, portable, "-targets", "gfx942,gfx1100", "-bundle", "-o", "k.out", "k.cl")
	require.NoError(t, err)
	assert.Equal(t, "CCOB", files["k.out"][:4])

	out, err := exec.CommandContext(t.Context(), bundler, "--type=o", "--unbundle", "--input=k.out",
		"--targets=hipv4-amdgcn-amd-amdhsa--gfx1100", "--output=entry").CombinedOutput()
	require.NoError(t, err, "%s", out)
	entry, err := os.ReadFile("entry")
	require.NoError(t, err)
	assert.Equal(t, bare["k.out"], string(entry))
}

func TestCompileErrorNamesTheLine(t *testing.T) {
	testenv.Clang(t)
	files, err := generate(t, "\nkernel void k() { oops; }", "-targets", "gfx942", "-o", "k.out", "k.cl")
	require.ErrorContains(t, err, "k.cl:2:")
	assert.NotContains(t, files, "k.out")
}

func TestWrongCalls(t *testing.T) {
	for says, args := range map[string][]string{
		"usage":               {"-o", "k.out", "k.cl"},
		"would share":         {"-targets", "gfx90a,gfx942", "-o", "k.out", "k.cl"},
		"AMDGPU targets only": {"-targets", "gfx942,sm_70", "-bundle", "-o", "k.out", "k.cl"},
		"absent.cl":           {"-targets", "gfx942", "-o", "k.out", "absent.cl"},
	} {
		_, err := generate(t, portable, args...)
		assert.ErrorContains(t, err, says)
	}
}
