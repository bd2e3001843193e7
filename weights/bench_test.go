package weights_test

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/device"
	_ "github.com/gohal/gohal/driver/cuda"
	"github.com/gohal/gohal/weights"
)

// writeModel writes count tensors of size bytes each, without holding them.
func writeModel(tb testing.TB, count, size int) string {
	tb.Helper()
	members := make([]string, count)
	for i := range members {
		members[i] = fmt.Sprintf(`"model.layers.%d.weight":{"dtype":"BF16","shape":[%d],"data_offsets":[%d,%d]}`, i, size/2, i*size, (i+1)*size)
	}
	file, err := os.Create(filepath.Join(tb.TempDir(), "model.safetensors"))
	require.NoError(tb, err)
	w, data := bufio.NewWriter(file), noise(size)
	_, _ = w.Write(withHeader("{"+strings.Join(members, ",")+"}", nil)) // Flush reports errors.
	for range count {
		_, _ = w.Write(data)
	}
	require.NoError(tb, w.Flush())
	require.NoError(tb, file.Close())
	return file.Name()
}

// benchmarkStream returns a stream of the device in GOHAL_DEVICE, or else of the CPU.
func benchmarkStream(b *testing.B) *device.Stream {
	b.Helper()
	// devicetest would record a stack for each tensor.
	dev, err := device.Open(b.Context(), cmp.Or(os.Getenv("GOHAL_DEVICE"), "local"))
	require.NoError(b, err)
	b.Cleanup(func() { require.NoError(b, dev.Close()) })
	s, err := dev.NewStream()
	require.NoError(b, err)
	return s
}

// timeLoad times Open and LoadAll, and leaves the memory in the device's cache.
func timeLoad(b *testing.B, s *device.Stream, path string) time.Duration {
	b.Helper()
	start := time.Now()
	f, err := weights.Open(path)
	require.NoError(b, err)
	set, err := f.LoadAll(b.Context(), s, weights.LoadOptions{})
	elapsed := time.Since(start)
	require.NoError(b, err)
	require.NoError(b, set.Close())
	require.NoError(b, f.Close())
	return elapsed
}

// timeRead times reading all of a file, in calls that each fill a new buffer of size bytes.
func timeRead(b *testing.B, path string, size int64) time.Duration {
	b.Helper()
	start := time.Now()
	file, err := os.Open(path)
	require.NoError(b, err)
	for data := make([]byte, size); err == nil; {
		_, err = file.Read(data)
	}
	elapsed := time.Since(start)
	require.ErrorIs(b, err, io.EOF)
	require.NoError(b, file.Close())
	return elapsed
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// BenchmarkLoadAgainstRead loads 1 GiB that is in the page cache, in turn with reading it.
// Each ratio is the median of the load's speed over the read's.
//
//   - A first load gets memory that is new to the process, and so does a whole read.
//   - A reload gets the memory of a closed model, and a chunked read reuses one buffer of 4 MiB.
func BenchmarkLoadAgainstRead(b *testing.B) {
	const total, chunk = 1 << 30, 4 << 20
	for _, size := range []int{1 << 20, 64 << 20} {
		b.Run(fmt.Sprintf("tensor=%dMiB", size>>20), func(b *testing.B) {
			path := writeModel(b, total/size, size)
			s := benchmarkStream(b)
			metrics := map[string][]float64{}
			for b.Loop() {
				whole := timeRead(b, path, total)
				debug.FreeOSMemory()
				first, again := timeLoad(b, s, path), timeLoad(b, s, path)
				require.NoError(b, s.Device().Trim())
				debug.FreeOSMemory()
				chunked := timeRead(b, path, chunk)
				for unit, value := range map[string]float64{
					"first-GiB/s":    1 / first.Seconds(),
					"first/whole":    whole.Seconds() / first.Seconds(),
					"first/chunked":  chunked.Seconds() / first.Seconds(),
					"reload/chunked": chunked.Seconds() / again.Seconds(),
				} {
					metrics[unit] = append(metrics[unit], value)
				}
			}
			for unit, values := range metrics {
				b.ReportMetric(median(values), unit)
			}
		})
	}
}

// BenchmarkManyTensors opens and loads files of 1,000, 10,000 and 100,000 tensors of
// 256 bytes in turn, and reports the median ratios of their times.
func BenchmarkManyTensors(b *testing.B) {
	paths := []string{writeModel(b, 1000, 256), writeModel(b, 10_000, 256), writeModel(b, 100_000, 256)}
	s := benchmarkStream(b)
	var each, second, third []float64
	for b.Loop() {
		var seconds [3]float64
		for i, path := range paths {
			runtime.GC()
			seconds[i] = timeLoad(b, s, path).Seconds()
		}
		each = append(each, seconds[2]*1e9/100_000)
		second, third = append(second, seconds[1]/seconds[0]), append(third, seconds[2]/seconds[1])
	}
	b.ReportMetric(median(each), "ns/tensor")
	b.ReportMetric(median(second), "10k/1k")
	b.ReportMetric(median(third), "100k/10k")
}
