package container_test

import (
	"os"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/amd/codeobject/container"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

func openPath(tb testing.TB, path string) *container.File {
	tb.Helper()
	file, err := os.Open(path)
	require.NoError(tb, err)
	tb.Cleanup(func() { assert.NoError(tb, file.Close()) })
	stat, err := file.Stat()
	require.NoError(tb, err)
	f, err := container.Open(file, stat.Size())
	require.NoError(tb, err)
	return f
}

func countKernels(tb testing.TB, f *container.File) map[string]int {
	tb.Helper()
	kernels := make(map[string]int)
	for l, err := range f.All() {
		require.NoError(tb, err)
		require.NoError(tb, l.Info.CheckLinked())
		kernels[l.Entry.Target.String()] += len(l.Info.Kernels)
	}
	return kernels
}

// perDebianTarget gives each target that Debian 12 builds for the same count.
func perDebianTarget(n int) map[string]int {
	return map[string]int{"gfx803": n, "gfx900:xnack-": n, "gfx906:xnack-": n, "gfx908:xnack-": n, "gfx90a:xnack+": n, "gfx90a:xnack-": n, "gfx1030": n}
}

func TestRocRAND(t *testing.T) {
	path := testenv.RocRAND(t)
	f := openPath(t, path)
	assert.Equal(t, perDebianTarget(80), countKernels(t, f))
	for _, e := range f.Entries {
		object, err := e.Load()
		require.NoError(t, err)
		assert.NoError(t, object.Layout(make([]byte, object.ImageSize), 1<<40), e.Name)
	}

	w := newWorkspace(t)
	w.run(testenv.LLVM(t, "llvm-objcopy"), "--dump-section", ".hip_fatbin=fatbin", path, "copy")
	assertAgreesWithBundler(t, w.read("fatbin"), f.Entries)
}

func TestRocSPARSEIsListedInLittleMemory(t *testing.T) {
	path := testenv.RocSPARSE(t)
	if !testenv.InSubprocess(t) { // so that the heap's high-water mark is this test's
		return
	}
	f := openPath(t, path)
	assert.Equal(t, perDebianTarget(12591), countKernels(t, f))
	assert.Len(t, pick(t, f, "gfx90a:sramecc+:xnack-").Entries, 111)

	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	assert.Less(t, memory.HeapSys, uint64(300e6))
}

func BenchmarkListRocSPARSE(b *testing.B) {
	path := testenv.RocSPARSE(b)
	for b.Loop() {
		countKernels(b, openPath(b, path))
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.HeapSys)/1e6, "peak-heap-MB")
}
