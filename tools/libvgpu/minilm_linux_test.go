package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/rig"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

// BenchmarkMiniLM times a process of IREE's runtime that embeds one sentence through HIP.
// If GOHAL_BASELINE is the absolute path of another checkout, it runs that one's libvgpu too, in turns.
//
//	GOHAL_FULL=1 GOHAL_BASELINE=/old/gohal go test ./tools/libvgpu -run '^$' -bench MiniLM
func BenchmarkMiniLM(b *testing.B) {
	model, lib := importMiniLM(b), libvgpu(b)
	var baseline library
	if checkout := os.Getenv("GOHAL_BASELINE"); checkout != "" {
		baseline = buildLibrary(b, filepath.Join(checkout, "tools/libvgpu"), b.TempDir())
	}
	hipLibraries := "LD_LIBRARY_PATH=" + filepath.Join(testenv.ROCm(b), "lib")
	cpuModule := model.compile(b, "--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=llvm-cpu", "--iree-opt-level=O1")
	mustRun(b, model.command(b, "local-sync", cpuModule))
	want := model.takeOutput(b)

	for _, target := range []string{"gfx942", "gfx1100"} {
		b.Run(target, func(b *testing.B) {
			module := model.compile(b, "--iree-hal-target-device=hip", "--iree-rocm-target="+target, "--iree-opt-level=O3")
			measure := func(l library, total *cost) []float32 {
				cmd, start := model.command(b, "hip", module), time.Now()
				_, stderr, err := l.run(cmd, "vgpu://"+target, hipLibraries)
				require.NoError(b, err, stderr)
				total.wall += time.Since(start)
				total.cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
				return model.takeOutput(b)
			}
			var ours, theirs cost
			for b.Loop() {
				got := measure(lib, &ours)
				require.InDeltaSlice(b, want, got, tolerance, "the virtual GPU against the CPU")
				if baseline != "" {
					require.InDeltaSlice(b, measure(baseline, &theirs), got, tolerance, "this library against the baseline")
				}
			}
			b.ReportMetric(0, "ns/op") // It would mix both libraries' times.
			ours.report(b, "")
			if baseline != "" {
				theirs.report(b, "baseline-")
				b.ReportMetric(theirs.cpu.Seconds()/ours.cpu.Seconds(), "cpu-speedup")
				b.ReportMetric(theirs.wall.Seconds()/ours.wall.Seconds(), "wall-speedup")
			}
		})
	}
}

// tolerance is how far two results for an element of MiniLM's output may be apart.
const tolerance = 1e-4

// cost is the time that processes took.
type cost struct{ cpu, wall time.Duration }

func (c cost) report(b *testing.B, prefix string) {
	b.Helper()
	b.ReportMetric(c.cpu.Seconds()/float64(b.N), prefix+"cpu-s/op")
	b.ReportMetric(c.wall.Seconds()/float64(b.N), prefix+"wall-s/op")
}

// miniLM is the paths of the model's files.
type miniLM struct{ source, weights, output string }

func importMiniLM(b *testing.B) miniLM {
	b.Helper()
	onnx, dir := filepath.Join(testenv.MiniLM(b), "onnx/model.onnx"), b.TempDir()
	m := miniLM{filepath.Join(dir, "model.mlir"), filepath.Join(dir, "model.irpa"), filepath.Join(dir, "output.bin")}
	mustRun(b, testenv.IREE(b, "iree-import-onnx", onnx, "--opset-version=17", "--externalize-params", "--save-params-to", m.weights, "-o", m.source))
	return m
}

// compile returns the path of a new module.
func (m miniLM) compile(b *testing.B, flags ...string) string {
	b.Helper()
	module := filepath.Join(b.TempDir(), "model.vmfb")
	mustRun(b, testenv.IREE(b, "iree-compile", append(flags, m.source, "-o", module)...))
	return module
}

// command runs a module on "The quick brown fox jumps over the lazy old dog."
func (m miniLM) command(b *testing.B, device, module string) *exec.Cmd {
	b.Helper()
	const (
		tokens = "1x13xi64=101 1996 4248 2829 4419 14523 2058 1996 13971 2214 3899 1012 102"
		mask   = "1x13xi64=1"
		types  = "1x13xi64=0"
	)
	return testenv.IREERunModule(b, "--device="+device, "--module="+module, "--parameters=model="+m.weights,
		"--function=torch_jit", "--input="+tokens, "--input="+mask, "--input="+types, "--output=@"+m.output)
}

// takeOutput reads the last run's output, and removes it so that it cannot pass for the next one's.
func (m miniLM) takeOutput(b *testing.B) []float32 {
	b.Helper()
	values := rig.Must(buffer.DecodeFloats[float32](hal.Float32, rig.Must(os.ReadFile(m.output))(b)))(b)
	require.Len(b, values, 13*384)
	require.NoError(b, os.Remove(m.output))
	return values
}
