package main

import (
	"bytes"
	"debug/elf"
	"fmt"
	"io"
	"runtime"
	"runtime/metrics"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/internal/amd/codeobject/codeobjecttest"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

type inspectReport struct {
	Format  string
	Targets []string
	Objects []struct {
		executable.Object
		Problem string
	}
	Totals totals
}

func TestInspectInText(t *testing.T) {
	text := halctl(t, "inspect", kernels, "--target", "GFX1100", "--kernel", "^mat").ok(t)
	for _, want := range []string{
		"compressed-offload-bundle for gfx1100, gfx90a, gfx942\n",
		"  kernel matmul\n    workgroup 8,8,1, wavefront 32, LDS 512 B, scratch 0 B\n",
		"2    8 B at 16   buffer float* c",
		"5    4 B at 32   value uint k\n",
		"\n1 code object, 1 kernel\n",
	} {
		assert.Contains(t, text, want)
	}
	module := codeobjecttest.HIP1([]codeobjecttest.Export{codeobjecttest.SaxpyExport()}, codeobjecttest.Saxpy(t, "gfx942"))
	assert.Contains(t, halctl(t, "inspect", writeFile(t, "module", module)).ok(t), "export 0 saxpy: 2 bindings, 2 constants, workgroup 64,1,1")
}

func TestInspectInJSON(t *testing.T) {
	text := halctl(t, "inspect", "--json", kernels).ok(t)
	assert.NotContains(t, text, "null")
	report := decode[inspectReport](t, text)
	assert.Equal(t, totals{Objects: 3, Kernels: 15}, report.Totals)
	require.Len(t, report.Objects, 3)
	assert.Equal(t, "matmul", report.Objects[0].Kernels[0].Name)
}

func TestInspectGoesOnAfterDamage(t *testing.T) {
	path := writeFile(t, "bundle", codeobjecttest.Bundle(t,
		codeobjecttest.HIPEntry("gfx90a", codeobjecttest.Saxpy(t, "gfx90a")[:200]),
		codeobjecttest.HIPEntry("gfx942", codeobjecttest.Saxpy(t, "gfx942"))))
	got := halctl(t, "inspect", path)
	got.fails(t, exitFailure, "gfx90a", "malformed")
	assert.Contains(t, got.stdout, "2 code objects, 2 kernels, 1 unreadable")

	report := decode[inspectReport](t, halctl(t, "inspect", "--json", path).stdout)
	assert.Contains(t, report.Objects[0].Problem, "malformed")
	assert.Len(t, report.Objects[1].Kernels, 2)
}

func TestInspectFindsNothing(t *testing.T) {
	halctl(t, "inspect", "testdata").fails(t, exitFailure, "testdata has no weights, and no kernels")
	halctl(t, "inspect", writeFile(t, "empty", nil)).fails(t, exitFailure, "empty")
	halctl(t, "inspect", kernels, "--target", "gfx9").fails(t, exitFailure, "only for gfx1100, gfx90a, gfx942")
	halctl(t, "inspect", kernels, "--kernel", "gemm").fails(t, exitFailure, `no kernel matches "gemm"`)
}

func TestNamesCannotControlTheTerminal(t *testing.T) {
	assert.Equal(t, `"a\x1b[2J"`, printable("a\x1b[2J"))
}

// heapWatch keeps the end of what is written to it, and the largest heap seen meanwhile.
type heapWatch struct {
	tail []byte
	peak uint64
}

func (w *heapWatch) Write(p []byte) (int, error) {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	w.peak = max(w.peak, sample[0].Value.Uint64())
	w.tail = append(w.tail[max(0, len(w.tail)-200):], p[max(0, len(p)-200):]...)
	return len(p), nil
}

// countDescriptors counts a library's code objects and kernels by their ELF
// headers and symbols alone. Those for gfx803 count as refused: the driver starts at gfx9.
func countDescriptors(t *testing.T, path string) (sum totals) {
	t.Helper()
	const machineOffset, gfx803 = 48, 0x2a // the low byte of e_flags, from LLVM's AMDGPU docs
	library, err := elf.Open(path)
	require.NoError(t, err)
	defer func() { assert.NoError(t, library.Close()) }()
	section := library.Section(".hip_fatbin")
	page := make([]byte, 4096)
	for at := int64(0); at < int64(section.Size); at += int64(len(page)) {
		if n, _ := section.ReadAt(page, at); !bytes.HasPrefix(page[:n], []byte(elf.ELFMAG)) {
			continue
		}
		object, err := elf.NewFile(io.NewSectionReader(section, at, int64(section.Size)-at))
		require.NoError(t, err)
		symbols, err := object.DynamicSymbols()
		require.NoError(t, err)
		sum.Objects++
		for _, s := range symbols {
			if strings.HasSuffix(s.Name, ".kd") {
				sum.Kernels++
				if page[machineOffset] == gfx803 {
					sum.Refused++
				}
			}
		}
	}
	return sum
}

func TestInspectAllOfRocSPARSE(t *testing.T) {
	testenv.RequireFull(t)
	path := testenv.RocSPARSE(t)
	want := countDescriptors(t, path)
	require.Greater(t, want.Kernels, 10000)
	for flag, ending := range map[string]string{
		"--json=false": "%d code objects, %d kernels, %d refused\n",
		"--json":       `"totals":{"objects":%d,"kernels":%d,"damaged":0,"refused":%d`,
	} {
		runtime.GC()
		var out heapWatch
		var stderr bytes.Buffer
		require.Equal(t, exitOK, execute(t.Context(), []string{"inspect", flag, path}, &out, &stderr), stderr.String())
		assert.Contains(t, string(out.tail), fmt.Sprintf(ending, want.Objects, want.Kernels, want.Refused))
		assert.Less(t, out.peak, uint64(300e6))
		t.Logf("%s: %+v with a heap of at most %d MB", flag, want, out.peak/1e6)
	}
}

func TestInspectGivesOccupancy(t *testing.T) {
	inspect := func(flags ...string) string {
		return halctl(t, append([]string{"inspect", kernels, "--target", "gfx942", "--kernel", "spin"}, flags...)...).ok(t)
	}
	assert.Contains(t, inspect(), "    occupancy: 8 workgroups of 256 on 1 compute unit, 32 of 32 waves, limited by waves\n")
	assert.Contains(t, inspect("--group-size", "8,8", "--lds", "20KiB"),
		"3 workgroups of 64 on 1 compute unit, 3 of 32 waves, limited by shared memory; the suggested size is 256\n")
	assert.Contains(t, inspect("--group-size", "4294967295,4294967295,4294967295"), "a workgroup has 1 to 256 work-items")
	assert.Contains(t, inspect("--json"), `"occupancy":{"groups":8,"compute_units":1,"waves":32,"max_waves":32,"limit":"waves","group_items":256,`)
}
