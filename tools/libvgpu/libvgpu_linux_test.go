package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

const scaleKernel = `
extern "C" __attribute__((global)) void scale(unsigned factor, const unsigned *x, unsigned *y, unsigned count) {
  unsigned i = __builtin_amdgcn_workgroup_id_x() * __builtin_amdgcn_workgroup_size_x() + __builtin_amdgcn_workitem_id_x();
  if (i < count) y[i] += factor * x[i];
}`

// library is the path of a built libvgpu.
type library string

// run returns what cmd prints with l preloaded.
func (l library) run(cmd *exec.Cmd, device string, env ...string) (stdout, stderr string, err error) {
	var out, errs strings.Builder
	cmd.Stdout, cmd.Stderr = &out, &errs
	cmd.Env = append(cmd.Environ(), "LD_PRELOAD="+string(l), "GOHAL_DEVICE="+device, "GOHAL_HSA_LIBRARY=")
	cmd.Env = append(cmd.Env, env...)
	err = cmd.Run()
	return out.String(), errs.String(), err
}

func build(tb testing.TB, program string, args ...string) {
	tb.Helper()
	cmd := exec.CommandContext(tb.Context(), program, args...)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=1")
	mustRun(tb, cmd)
}

func mustRun(tb testing.TB, cmd *exec.Cmd) {
	tb.Helper()
	out, err := cmd.CombinedOutput()
	require.NoError(tb, err, "%v\n%s", cmd, out)
}

// built is the library, once a test has needed it.
var built library

func TestMain(m *testing.M) {
	m.Run()
	if built != "" {
		_ = os.RemoveAll(filepath.Dir(string(built)))
	}
}

// libvgpu builds the library, once for all tests.
func libvgpu(tb testing.TB) library {
	tb.Helper()
	testenv.CC(tb)
	if built == "" {
		dir, err := os.MkdirTemp("", "libvgpu") //nolint:usetesting // It outlives the test.
		require.NoError(tb, err)
		built = buildLibrary(tb, ".", dir)
	}
	return built
}

// buildLibrary builds the package in the folder source into dir.
func buildLibrary(tb testing.TB, source, dir string) library {
	tb.Helper()
	path := filepath.Join(dir, "libvgpu.so")
	build(tb, testenv.Program(tb, "go"), "build", "-C", source, "-buildvcs=false", "-buildmode=c-shared", "-o", path, ".")
	return library(path)
}

func TestPreloaded(t *testing.T) {
	testenv.ROCm(t)
	lib := libvgpu(t)
	t.Run("HIP", lib.testHIP)
	t.Run("debugging", lib.testDebugging)
	t.Run("ledger", lib.testLedger)
	t.Run("shell", lib.testShell)
	t.Run("refusals", lib.testRefusals)
}

// buildWithHIP returns a program of testdata, in a folder of its own.
func buildWithHIP(t *testing.T, name string, libraries ...string) string {
	t.Helper()
	program, libs := filepath.Join(t.TempDir(), name), filepath.Join(testenv.ROCm(t), "lib")
	flags := []string{"-Wall", "-Werror", "-o", program, "testdata/" + name + ".c", "-L" + libs, "-lamdhip64", "-Wl,-rpath," + libs, "-Wl,--allow-shlib-undefined"}
	build(t, testenv.CC(t), append(flags, libraries...)...)
	return program
}

func (l library) testHIP(t *testing.T) {
	program := buildWithHIP(t, "scale")
	dir := filepath.Dir(program)
	scale := func(t *testing.T, target, options string, args ...string) (stdout, stderr string, err error) {
		t.Helper()
		code := filepath.Join(dir, target+".hsaco")
		require.NoError(t, os.WriteFile(code, testenv.HIP(t, target, scaleKernel, "-g"), 0o600))
		cmd := exec.CommandContext(t.Context(), program, append([]string{code}, args...)...)
		cmd.Dir = dir // A fault may leave a core dump.
		return l.run(cmd, "vgpu://"+target+options)
	}

	var want strings.Builder
	for i := range 1000 {
		fmt.Fprintln(&want, 3*i+0x01010101)
	}
	devices := [][2]string{{"gfx942", "?strict=on"}, {"gfx90a", "?strict=on&bar=large"}, {"gfx1100", "?strict=on&gpus=2"}}
	if testenv.Full() { // This HIP is too old for gfx950.
		devices = append(devices, [][2]string{{"gfx1030", "?strict=on"}, {"gfx1151", "?strict=on"}, {"gfx1201", "?strict=on"}}...)
	}
	for _, device := range devices {
		t.Run(device[0]+device[1], func(t *testing.T) {
			out, stderr, err := scale(t, device[0], device[1])
			require.NoError(t, err, stderr)
			assert.Empty(t, stderr)
			assert.Equal(t, want.String(), out)
		})
	}
	t.Run("fault", func(t *testing.T) {
		_, stderr, err := scale(t, "gfx942", "", "fault")
		require.Error(t, err)
		assert.Regexp(t, `libvgpu: .*0x7[0-9a-f]{3}\b`, stderr)
		assert.Regexp(t, `libvgpu:   in scale \(.*<stdin>:4:\d+\)`, stderr)
	})
}

func (l library) testLedger(t *testing.T) {
	program := buildWithHIP(t, "ledger")
	dir := filepath.Dir(program)
	run := func(file string) (stdout, stderr string) {
		// The shell and the last command have the library too, and no use for the GPU.
		cmd := exec.CommandContext(t.Context(), "sh", "-c", `"$0" && env true`, program)
		cmd.Dir = dir
		stdout, stderr, err := l.run(cmd, "", "GOHAL_LEDGER="+file, "LD_LIBRARY_PATH="+filepath.Join(testenv.ROCm(t), "lib"))
		require.NoError(t, err, stderr)
		return stdout, stderr
	}
	out, stderr := run("ledger.%p.json")
	assert.Empty(t, stderr)
	text := strings.Fields(out)[4]
	assert.Equal(t, fmt.Sprintf("1 %d {\"si xx %s\n", len(text), text), out)
	var during, atExit hal.Ledger
	require.NoError(t, json.Unmarshal([]byte(text), &during))
	assert.Positive(t, during.Ioctls)

	files, _ := filepath.Glob(filepath.Join(dir, "ledger.[0-9]*.json"))
	require.Len(t, files, 1)
	saved, err := os.ReadFile(files[0])
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(saved, &atExit))
	assert.GreaterOrEqual(t, atExit.Ioctls, during.Ioctls)
	assert.GreaterOrEqual(t, atExit.ComputeQueues, during.ComputeQueues)

	_, stderr = run("missing/ledger.json")
	assert.Regexp(t, `^libvgpu: GOHAL_LEDGER: .*missing/ledger.json`, stderr)
}

// A script inherits the library, forks, and passes it on.
func (l library) testShell(t *testing.T) {
	rocminfo := testenv.Rocminfo(t, testenv.ROCr(t, testenv.ROCr6))
	cmd := exec.CommandContext(t.Context(), "sh", "-c", `"$0" </dev/null | grep -c 'Name: *gfx942'`, rocminfo.Path)
	cmd.Env = rocminfo.Env
	out, stderr, err := l.run(cmd, "")
	require.NoError(t, err, stderr)
	assert.Equal(t, "1\n", out)
}

func (l library) testRefusals(t *testing.T) {
	older := "GOHAL_HSA_LIBRARY=" + testenv.ROCr(t, testenv.ROCr5).Library
	for _, tc := range []struct{ device, env, says string }{
		{device: "amdgpu", says: "not the virtual GPU's driver"},
		{device: "vgpu://sm_90", says: "sm_90"},
		{device: "vgpu?vram=lots", says: `vram="lots"`},
		{device: "vgpu?exec=off", says: "unsupported"},
		{device: "vgpu", env: older, says: "unset GOHAL_HSA_LIBRARY"},
	} {
		cmd := testenv.Rocminfo(t, testenv.ROCr(t, testenv.ROCr6))
		out, stderr, err := l.run(cmd, tc.device, strings.Fields(tc.env)...)
		require.Error(t, err, tc.device)
		assert.Equal(t, 2, cmd.ProcessState.ExitCode(), tc.device)
		assert.Contains(t, stderr, tc.says)
		assert.Empty(t, out)
	}
}
