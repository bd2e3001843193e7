package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// build builds this program against the module in a folder.
func build(b *testing.B, module string) string {
	b.Helper()
	source, err := filepath.Abs("main_linux.go")
	require.NoError(b, err)
	program := filepath.Join(b.TempDir(), "simspeed")
	output, err := exec.CommandContext(b.Context(), "go", "build", "-C", module, "-o", program, source).CombinedOutput()
	require.NoError(b, err, string(output))
	return program
}

// addRun runs the program once, and adds its times.
func (t *times) addRun(b *testing.B, program, target, kernel string) {
	b.Helper()
	output, err := exec.CommandContext(b.Context(), program, "vgpu://"+target, kernel).CombinedOutput()
	require.NoError(b, err, string(output))
	var run times
	require.NoError(b, json.Unmarshal(output, &run))
	*t = times{t.CPU + run.CPU, t.Wall + run.Wall, t.PlainGo + run.PlainGo}
}

// BenchmarkKernels gives each kernel's CPU time as a multiple of plain Go's. If GOHAL_BASELINE
// is the absolute path of another checkout, it runs that one's virtual GPU too, in turns.
func BenchmarkKernels(b *testing.B) {
	program, baseline := build(b, "."), ""
	if checkout := os.Getenv("GOHAL_BASELINE"); checkout != "" {
		baseline = build(b, checkout)
	}
	for _, target := range []string{"gfx90a", "gfx942", "gfx1100"} {
		for _, w := range workloads {
			b.Run(target+"/"+w.kernel, func(b *testing.B) {
				var ours, theirs times
				for b.Loop() {
					ours.addRun(b, program, target, w.kernel)
					if baseline != "" {
						theirs.addRun(b, baseline, target, w.kernel)
					}
				}
				b.ReportMetric(0, "ns/op") // It would count the uploads, and both programs.
				b.ReportMetric(1000*ours.CPU.Seconds()/float64(b.N), "cpu-ms/op")
				b.ReportMetric(ours.CPU.Seconds()/ours.PlainGo.Seconds(), "x-go")
				if baseline != "" {
					b.ReportMetric(theirs.CPU.Seconds()/ours.CPU.Seconds(), "cpu-speedup")
					b.ReportMetric(theirs.Wall.Seconds()/ours.Wall.Seconds(), "wall-speedup")
				}
			})
		}
	}
}

// BenchmarkChecks gives each kernel's time with check=on as a multiple of its time without.
func BenchmarkChecks(b *testing.B) {
	program := build(b, ".")
	for _, target := range []string{"gfx90a", "gfx942", "gfx1100"} {
		for _, w := range workloads {
			b.Run(target+"/"+w.kernel, func(b *testing.B) {
				var plain, checked times
				for b.Loop() {
					plain.addRun(b, program, target, w.kernel)
					checked.addRun(b, program, target+"?check=on", w.kernel)
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(checked.CPU.Seconds()/plain.CPU.Seconds(), "x-cpu")
				b.ReportMetric(checked.Wall.Seconds()/plain.Wall.Seconds(), "x-wall")
			})
		}
	}
}
