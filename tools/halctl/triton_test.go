package main

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
)

const (
	tritonKernels = "../../examples/triton/kernels"
	rmsnorm       = tritonKernels + "/gfx942/rmsnorm"
)

// rmsnormArgs returns the arguments for one row of 256, with a reference in float64.
func rmsnormArgs(t *testing.T) []string {
	t.Helper()
	x := make([]float64, 256)
	for i := range x {
		x[i] = float64(i - 100) // exact in bf16
	}
	want := floats.ScaleTo(make([]float64, len(x)), 2*math.Sqrt(256)/floats.Norm(x, 2), x)
	return []string{"expect:bf16=@" + writeArray(t, want, 1, 256), "in:bf16=@" + writeArray(t, x, 1, 256), "in:256xbf16=2", "i32:256", "f32:0"}
}

func runRMSNorm(t *testing.T, file string, args []string, flags ...string) outcome {
	t.Helper()
	return halctl(t, append(append([]string{"-d", virtual, "run", file, "rmsnorm", "--groups", "1"}, flags...), args...)...)
}

func TestRunTriton(t *testing.T) {
	args := rmsnormArgs(t)
	for file, target := range map[string]string{rmsnorm + ".json": "gfx942", tritonKernels: "gfx1100"} {
		got := runRMSNorm(t, file, args, "-d", "vgpu://"+target+"?check=on")
		assert.Contains(t, got.ok(t), "# argument 0 (y): 1x256xbf16\n256 of 256 elements match")
		assert.Empty(t, got.stderr)
	}
	runRMSNorm(t, rmsnorm+".json", args, "--group-size", "256", "--lds", "16").ok(t)
	runRMSNorm(t, rmsnorm+".json", args, "--group-size", "64").fails(t, exitUsage, "256")
	runRMSNorm(t, rmsnorm+".json", args, "--lds", "4").fails(t, exitUsage, "shared memory")
	runRMSNorm(t, rmsnorm+".json", args, "-d", "vgpu://gfx90a").fails(t, exitFailure, "rmsnorm.json", "gfx942", "gfx90a")
}

func TestTritonsTypesAreChecked(t *testing.T) {
	good := rmsnormArgs(t)
	with := func(i int, text string) outcome {
		args := append([]string{}, good...)
		args[i] = text
		return runRMSNorm(t, rmsnorm+".json", args)
	}
	with(0, strings.Replace(good[0], "bf16=@", "", 1)).fails(t, exitUsage, "it is of f64", "write "+strings.TrimPrefix(good[0], "expect:"))
	with(2, "in:256xf16=2").fails(t, exitUsage, "a buffer of bf16")
	with(4, "i32:0").fails(t, exitUsage, "a scalar (f32:NUMBER)")
	with(3, "i32:250").fails(t, exitUsage, "a multiple of 16")
	with(2, "in:"+writeFile(t, "twos", []byte(strings.Repeat("\x00\x40", 256)))).ok(t)
}

func TestBareCodeWarnsOfWhatItsJSONSays(t *testing.T) {
	args := append(rmsnormArgs(t), "null", "null")
	for _, flags := range []string{"--group-size 256", "--group-size 64 --lds 16", "--lds 16"} {
		got := runRMSNorm(t, rmsnorm+".hsaco", args, strings.Fields(flags)...)
		assert.Contains(t, got.stderr, "warning: Triton compiled rmsnorm for --group-size 256 --lds 16", flags)
		assert.Contains(t, got.stderr, "run "+rmsnorm+".json", flags)
	}
	got := runRMSNorm(t, rmsnorm+".hsaco", args, "--group-size", "256", "--lds", "16")
	got.ok(t)
	assert.Empty(t, got.stderr)
}

func TestInspectTriton(t *testing.T) {
	text := halctl(t, "inspect", rmsnorm+".json").ok(t)
	assert.Contains(t, text, "workgroup 256,1,1, wavefront 64, LDS 16 B")
	assert.Contains(t, text, "buffer *bf16:16 gain")
	assert.Equal(t, "triton", decode[inspectReport](t, halctl(t, "inspect", "--json", tritonKernels).ok(t)).Format)
	assert.Equal(t, []string{"attention_128", "attention_64", ":4"}, strings.Fields(halctl(t, "__complete", "run", tritonKernels, "att").ok(t)))
	halctl(t, "inspect", tritonKernels+"/constants.json").fails(t, exitFailure, "not the JSON that Triton writes")
}

func TestInspectAndRunRefuseTheSameTritonKernels(t *testing.T) {
	for words, edit := range map[string][2]string{
		"clusters":      {`"num_ctas": 1`, `"num_ctas": 2`},
		"shared memory": {`"shared": 16`, `"shared": 100000`},
	} {
		path := writeFile(t, "k.json", []byte(strings.Replace(string(readFile(t, rmsnorm+".json")), edit[0], edit[1], 1)))
		require.NoError(t, os.WriteFile(filepath.Join(filepath.Dir(path), "k.hsaco"), readFile(t, rmsnorm+".hsaco"), 0o600))
		refusal := decode[inspectReport](t, halctl(t, "inspect", "--json", path).ok(t)).Objects[0].Kernels[0].Refusal
		assert.Contains(t, refusal, words)
		runRMSNorm(t, path, nil).fails(t, exitFailure, refusal)
	}
}

// An MI300X holds 8 of this kernel's workgroups on each of its 304 compute units.
func TestRunCooperatively(t *testing.T) {
	args := rmsnormArgs(t)
	runRMSNorm(t, rmsnorm+".json", args, "--cooperative").ok(t)
	runRMSNorm(t, rmsnorm+".json", args, "--cooperative", "--groups", "2433").fails(t, exitUsage, "the GPU holds 2432")

	path := writeFile(t, "k.json", []byte(strings.Replace(string(readFile(t, rmsnorm+".json")), `grid": false`, `grid": true`, 1)))
	require.NoError(t, os.WriteFile(filepath.Join(filepath.Dir(path), "k.hsaco"), readFile(t, rmsnorm+".hsaco"), 0o600))
	runRMSNorm(t, path, args).ok(t)
	runRMSNorm(t, path, args, "--groups", "2433").fails(t, exitUsage, "the GPU holds 2432")
}
