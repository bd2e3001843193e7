package main

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/amd/codeobject/codeobjecttest"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

// programs is absolute, since some tests change their folder.
var programs, _ = filepath.Abs("../../program/testdata")

func module(name string) string { return "--module=" + filepath.Join(programs, name+".vmfb") }

// runModule runs a program of package program's tests on the CPU.
func runModule(t *testing.T, name string, args ...string) outcome {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("programs' CPU code needs Linux")
	}
	return halctl(t, append([]string{"run-module", "--device=local-task", module(name)}, args...)...)
}

// printedRuns has what iree-run-module prints for a program and its flags, which | separates.
var printedRuns = map[string]string{
	"scale|--input=f32=2|--input=2x3xf32=[1 2 3][4 5 6]":                           "EXEC @main\nresult[0]: hal.buffer_view\n2x3xf32=[2 4 6][8 10 12]\n",
	"scale|--input=f32=2|--input=2x3xf32=1|--output_max_element_count=2":           "EXEC @main\nresult[0]: hal.buffer_view\n2x3xf32=[2 2...][...]\n",
	"scale|--input=f32=2|--input=0x3xf32":                                          "EXEC @main\nresult[0]: hal.buffer_view\n0x3xf32=\n",
	"async|--function=main|--input=3xf32=1 2 3|--input=3xf32=1":                    "EXEC @main\nresult[0]: hal.buffer_view\n3xf32=2 6 12\n",
	"results|--function=both|--input=3xf32=2|--input=3xf32=3|--output=|--output=-": "EXEC @both\nhal.buffer_view\n3xf32=6 6 6\n",
	"results|--function=primes|--expected_output=5xi32=2 3 5 7 11":                 "EXEC @primes\n" + success,
	"types|--function=scalars|--input=-5|--input=1e-7|--input=f32=3": "EXEC @scalars\nresult[0]: i32=-4\nresult[1]: f32=2e-07\n" +
		"result[2]: hal.buffer_view\nf32=3E-07\n",
	"types|--function=wide_scalars|--input=4294967296|--input=(null)": "EXEC @wide_scalars\nresult[0]: i64=4294967297\nresult[1]: f64=0\n",
	"types|--function=mask|--input=5xi1=01 01 00 00 01|--input=5xf32=1 -1 1 -1 2": "EXEC @mask\nresult[0]: hal.buffer_view\n5xi1=00 01 01 00 00\n" +
		"result[1]: hal.buffer_view\n5xf32=1 -1 0 0 2\n",
	"types|--function=halves|--input=3xbf16=1|--input=3xf16=3|--expected_output=(ignored)|--expected_output=3xf16=9": "EXEC @halves\n" + success,
	"library|" + module("linked") + "|--input=2xf32=1 2":                                                             "EXEC @main\nresult[0]: hal.buffer_view\n2xf32=4 16\n",
}

const success = "[SUCCESS] all function outputs matched their expected values.\n"

func TestRunModulePrints(t *testing.T) {
	for line, want := range printedRuns {
		args := strings.Split(line, "|")
		assert.Equal(t, want, runModule(t, args[0], args[1:]...).ok(t), line)
	}
}

func TestIREEPrintsTheSame(t *testing.T) {
	for line, want := range printedRuns {
		args := strings.Split(line, "|")
		out, err := testenv.IREE(t, "iree-run-module", append([]string{"--device=local-sync", module(args[0])}, args[1:]...)...).CombinedOutput()
		require.NoError(t, err, "%s", out)
		assert.Equal(t, want, string(out), line)
	}
}

func TestRunModuleChecksResults(t *testing.T) {
	scale := func(args ...string) outcome {
		return runModule(t, "scale", append([]string{"--input=f32=2", "--input=1x3xf32=0 1 500"}, args...)...)
	}
	const near, far = "--expected_output=1x3xf32=0.00009 2 1000.01", "--expected_output=1x3xf32=0 2.001 1000"
	scale(near).ok(t)
	scale(near, "--equality_mode=exact").fails(t, exitFailure, "2 of 3 elements differ")
	scale(near, "--expected_rtol=0").fails(t, exitFailure, "1 of 3 elements differ")
	scale(far, "--expected_f32_threshold=0.01").ok(t)
	got := scale(far, "--expected_f16_threshold=1", "--expected_bf16_threshold=1", "--expected_f64_threshold=1")
	got.fails(t, exitFailure, "result 0: 1 of 3 elements differ")
	assert.Regexp(t, `^EXEC @main\n\[FAILED\] result\[0\]: 1 of 3 elements differ \(atol 0.0001, rtol 1e-05\)\n.*\n\[0,1\] +2 +2.001 +0.001\n$`, got.stdout)
	scale("--expected_output=3xf32=0 2 1000").fails(t, exitFailure, "it is 1x3xf32, and 3xf32 is expected")
	scale(near, near).fails(t, exitFailure, "--expected_output gives 2 values, and the function has 1")

	scalars := []string{"--function=wide_scalars", "--input=1", "--input=f64=2", "--expected_output=2"}
	runModule(t, "types", append(scalars, "--expected_output=4")...).ok(t)
	runModule(t, "types", append(scalars, "--expected_output=5")...).fails(t, exitFailure, "result 1")
}

func TestRunModuleJSONAndFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	got := runModule(t, "types", "--json", "--function=scalars", "--input=1", "--input=inf", "--input=@"+writeArray(t, []float32{3}),
		"--output=@n.bin", "--output=-", "--output=+n.bin", "--expected_output=(ignored)", "--expected_output=(ignored)", "--expected_output=f64=1")
	got.fails(t, exitFailure, "result 2")
	assert.JSONEq(t, `{"device": "local", "function": "scalars", "results": [
		{"kind": "scalar", "type": "i32", "shape": [], "file": "n.bin", "values": [], "problem": ""},
		{"kind": "scalar", "type": "f32", "shape": [], "file": "", "values": ["+Inf"], "problem": ""},
		{"kind": "tensor", "type": "f32", "shape": [], "file": "n.bin", "values": [], "problem": "it is f32, and f64 is expected"}]}`, got.stdout)
	saved := bytesOf[uint32](t, 2, 0x7f800000)
	assert.Equal(t, saved, readFile(t, "n.bin"), "a mismatch still saves")

	runModule(t, "results", "--function=checked", "--input=3xf32", "--input=9", "--output=@n.bin").fails(t, exitFailure, "the status is not zero")
	assert.Equal(t, saved, readFile(t, "n.bin"), "a failure does not")
}

func TestRunModuleWithAFlagFileAndWeights(t *testing.T) {
	const header = `{"gain":{"dtype":"F32","shape":[3],"data_offsets":[0,12]},"bias":{"dtype":"F32","shape":[3],"data_offsets":[12,24]}}`
	net := append(append(bytesOf[uint32](t, uint32(len(header)), 0), header...), bytesOf[float32](t, 1, 2, 3, 10, 20, 30)...)
	t.Chdir(filepath.Dir(writeFile(t, "net.safetensors", net)))
	require.NoError(t, os.WriteFile("x.bin", bytesOf[float32](t, 1, 1, 2), 0o600))
	flags := "--flagfile=" + writeFile(t, "flags.txt", []byte(`# Paths are relative to the working folder.
--device=local-sync
--task_topology_group_count=4
--function="main"
--parameters=net=net.safetensors
--input=3xf32=@x.bin
--expected_output="3xf32=11 22 36"
`))
	device := func(args ...string) string {
		got := halctl(t, append([]string{"run-module", "--json", module("affine"), "--print_statistics"}, args...)...)
		assert.Contains(t, got.stderr, "ignored: --print_statistics, --task_topology_group_count\n")
		return decode[struct{ Device string }](t, got.ok(t)).Device
	}
	assert.Equal(t, virtual, device(flags, "--device="+virtual))
	assert.Equal(t, virtual, device("-d", virtual, flags))
	t.Setenv(deviceVariable, "locked")
	assert.Equal(t, "local", device(flags))

	runModule(t, "affine", "--parameters=net.safetensors", "--input=3xf32").fails(t, exitFailure, `"net"`)
	runModule(t, "affine", "--parameters=net=absent.irpa").fails(t, exitFailure, "--parameters", "absent.irpa")
	runModule(t, "affine", "--flagfile="+writeFile(t, "f", []byte("\n--inptu=1"))).fails(t, exitUsage, `f:2: unknown flag "--inptu"`)
}

func TestRunModuleTakesTheBestDeviceUnlessOneIsNamed(t *testing.T) {
	args := []string{"--input=f32=2", "--input=1x3xf32=1", "--expected_output=1x3xf32=2"}
	assert.Empty(t, runModule(t, "scale", args...).stderr)
	t.Setenv(deviceVariable, "")
	t.Setenv("ROCR_VISIBLE_DEVICES", "")
	t.Setenv("CUDA_VISIBLE_DEVICES", "")
	o := halctl(t, append([]string{"run-module", module("scale")}, args...)...)
	assert.Contains(t, o.stdout, success)
	assert.Contains(t, o.stderr, "using local")
}

func TestIREEsDevices(t *testing.T) {
	for uris, want := range map[string]string{
		"hip": "amdgpu", "hip://1": "amdgpu://1", "hip://GPU-1a2b": "amdgpu://GPU-1a2b", "cuda": "cuda", "local-task://": "local",
		"hip://0 hip://2": "amdgpu://0,2", "local-task local-sync": "local", virtual: virtual,
	} {
		got, err := joinDevices(strings.Fields(uris))
		require.NoError(t, err)
		assert.Equal(t, want, got, uris)
	}
	_, err := joinDevices([]string{"hip", "local-task"})
	assert.ErrorContains(t, err, "several drivers")
}

func TestRunModuleRefusesFlagsThatDoNotSuitTheFunction(t *testing.T) {
	for line, want := range map[string]string{
		"results":                                       "--function is needed, as there are several:\n  same(",
		"results --function=prime":                      "primes",
		"scale --input=f32=1":                           "--input gives 1 value, and the function has 2",
		"scale --input=f32=1 --input=1x4xf32":           "4",
		"scale --input=2 --input=1x3xf32":               `--input "2": invalid argument: "2" is not a shape and a type`,
		"types --function=scalars --input=2xi32=1":      "the function has a scalar i32 there",
		"results --function=primes --output= --output=": "--output gives 2 values",
		"results --function=primes --output=x.npy":      "is not @FILE",
	} {
		args := strings.Fields(line)
		got := runModule(t, args[0], args[1:]...)
		got.fails(t, exitUsage, want)
		assert.Empty(t, got.stdout)
	}
	runModule(t, "scale.cuda").fails(t, exitFailure, "--iree-hal-target-device=local")
	runModule(t, "absent").fails(t, exitFailure, "absent.vmfb")
}

func TestRunModuleTimeout(t *testing.T) {
	runModule(t, "loops", "--function=forever", "--input=4xf32=1", "--timeout=300ms").fails(t, exitFailure, "did not finish within the --timeout of 300ms")
}

func TestRunModuleBenchmarkAndTrace(t *testing.T) {
	file := filepath.Join(t.TempDir(), "trace.json")
	args := []string{"run-module", "-d", virtual, module("scale"), "--input=f32=2", "--input=1x3xf32=1", "--benchmark", "--time=0"}
	got := halctl(t, append(args, "--json", "--trace", file, "--expected_output=1x3xf32=2")...)
	report := decode[struct {
		Median float64 `json:"call_ns"`
		Least  float64 `json:"min_ns"`
		Calls  int
	}](t, got.ok(t))
	assert.Positive(t, report.Least)
	assert.GreaterOrEqual(t, report.Median, report.Least)
	assert.Regexp(t, `main_dispatch_0.* scale\.vmfb #1 `, got.stderr)
	assert.Equal(t, 1+report.Calls, strings.Count(string(readFile(t, file)), `"main_dispatch_0`), "every call is made")
	assert.Regexp(t, `^EXEC @main\n3 calls: median [^\n]*\n$`, halctl(t, args...).ok(t))
}

func TestInspectAProgram(t *testing.T) {
	t.Chdir(programs)
	assert.Regexp(t, `(?s)^affine.vmfb: iree-vmfb for gfx942\n\nmodule module, which needs io_parameters, hal\n  function main\(.*`+
		`device __device_0: .*hip \(rocm-hsaco-fb, gfx942\).*weight "gain" in scope "net": 12 B\n.*2 weights, 24 B\n.*kernel main_dispatch_0`,
		halctl(t, "inspect", "affine.vmfb").ok(t))
	for file, kind := range map[string]string{"scale.local.vmfb": "local", "scale.cuda.vmfb": "cuda", "scale.hip.vmfb": "hip"} {
		report := decode[struct {
			Format  string
			Targets []string
			Objects []struct{}
			Program struct {
				Functions []struct{ Name string }
				Devices   []struct{ Targets []struct{ Kind string } }
			}
		}](t, halctl(t, "inspect", "--json", file).ok(t))
		assert.Equal(t, "iree-vmfb", report.Format)
		assert.NotNil(t, report.Targets)
		assert.Len(t, report.Objects, len(report.Targets))
		assert.Equal(t, "main", report.Program.Functions[0].Name)
		assert.Equal(t, kind, report.Program.Devices[0].Targets[0].Kind)
	}
	assert.Contains(t, halctl(t, "inspect", "future.vmfb").ok(t), "iree-vmfb with no code for an AMD GPU\n")
	halctl(t, "inspect", "scale.cuda.vmfb", "--target=gfx942").fails(t, exitFailure, "no code for an AMD GPU")
}

func TestInspectListsTheKernelsOfAProgramThatCannotRun(t *testing.T) {
	file := writeFile(t, "other.vmfb", codeobjecttest.VMFB(t, codeobjecttest.File{Name: "a.bin", Data: codeobjecttest.Saxpy(t, "gfx942")}))
	assert.Regexp(t, `(?s)\n  the program cannot be run: .*kernel saxpy`, halctl(t, "inspect", file).ok(t))
	assert.Contains(t, halctl(t, "inspect", "--json", file).ok(t), `"program_problem":"inspect program`)
}
