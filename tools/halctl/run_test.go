package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/gohal/gohal/tools/halctl/internal/npy"
)

// runKernel runs one workgroup of a test kernel, with every access checked.
func runKernel(t *testing.T, kernel string, items int, args ...string) outcome {
	t.Helper()
	return halctl(t, append([]string{"-d", virtual + "?check=on", "run", kernels, kernel, "--groups", "1", "--group-size", fmt.Sprint(items)}, args...)...)
}

// checkProducts holds the tiled matrix product to gonum's, as run gives it.
func checkProducts(t *testing.T, run func(args ...string) outcome) {
	t.Helper()
	random := rand.New(rand.NewPCG(1, 2))
	matrix := func(rows, columns int) (*mat.Dense, string) {
		m, values := mat.NewDense(rows, columns, nil), make([]float32, rows*columns)
		for i := range values {
			values[i] = random.Float32()*2 - 1
			m.Set(i/columns, i%columns, float64(values[i]))
		}
		return m, writeArray(t, values, rows, columns)
	}
	for _, size := range [][3]int{{32, 32, 32}, {17, 29, 13}, {1, 9, 67}} {
		m, n, k := size[0], size[1], size[2]
		a, aFile := matrix(m, k)
		b, bFile := matrix(k, n)
		var want mat.Dense
		want.Mul(a, b)

		cFile := filepath.Join(t.TempDir(), "c.npy")
		run("run", kernels, "matmul", "--groups", fmt.Sprintf("%d,%d", (n+7)/8, (m+7)/8),
			"in:"+aFile, "in:"+bFile, fmt.Sprintf("out:%dx%dxf32:%s", m, n, cFile),
			fmt.Sprint("u32:", m), fmt.Sprint("u32:", n), fmt.Sprint("u32:", k)).ok(t)
		c, err := npy.Read(bytes.NewReader(readFile(t, cFile)), 0)
		require.NoError(t, err)
		require.Equal(t, []int{m, n}, c.Shape)
		got := make([]float32, m*n)
		_, err = binary.Decode(c.Data, binary.LittleEndian, got)
		require.NoError(t, err)
		assert.InDeltaSlice(t, want.RawMatrix().Data, got, 1e-5, "%v", size)
	}
}

func TestMatrixProductOnTheNativeRuntime(t *testing.T) {
	for _, target := range []string{"gfx90a", "gfx942", "gfx1100"} {
		t.Run(target, func(t *testing.T) {
			checkProducts(t, func(args ...string) outcome { return halctl(t, append(args, "-d", "vgpu://"+target)...) })
		})
	}
}

func TestEveryScalarReachesTheKernel(t *testing.T) {
	got := runKernel(t, "scalars", 1, strings.Fields(`out:2x4xi64 out:5xf64
		i8:-128 i16:-300 i32:0x7fffffff i64:-9223372036854775808 u8:255 u16:65535 u32:4294967295 u64:010
		f16:-1.5 bf16:256 f32:0.25 f64:1e300 hex:0000000000002041`)...)
	assert.Equal(t, `# argument 0 (whole): 2x4xi64
-128 -300 2147483647 -9223372036854775808
255 65535 4294967295 10
# argument 1 (real): 5xf64
-1.5 256 0.25 1e+300 10
`, got.ok(t))
}

func TestRawFilesLocalPointersAndNull(t *testing.T) {
	data := writeFile(t, "data.bin", bytesOf[uint32](t, 1, 2, 3))
	assert.Empty(t, runKernel(t, "reverse", 3, "inout:"+data+":"+data, "lds:12", "null").ok(t))
	assert.Equal(t, bytesOf[uint32](t, 3, 2, 1), readFile(t, data))

	bias := writeFile(t, "a:b.npy", bytesOf[uint32](t, 10))
	got := runKernel(t, "reverse", 1, "out:1xu32", "lds:1KiB", "in:"+bias)
	assert.Equal(t, "# argument 0 (data): 1xu32\n10\n", got.ok(t))
	assert.Contains(t, got.stderr, "the kernel gets its raw bytes")
}

func TestDynamicLDS(t *testing.T) {
	got := halctl(t, "-d", virtual, "run", "testdata/shared.hsaco", "countdown", "--groups", "1", "--group-size", "64", "--lds", "256", "out:64xu32")
	assert.Contains(t, got.ok(t), "\n63 62 61 ")
}

func TestWhatAKernelPrintsStaysOutOfJSON(t *testing.T) {
	args := []string{
		"-d", virtual, "run", "../../cts/kernels/printf.hipfb", "show", "--groups", "1", "--group-size", "1",
		"in:" + writeFile(t, "values", bytesOf[uint32](t, 3)), "f32:2",
	}
	const printed = "value[00] = +6.00\n"
	assert.Equal(t, printed, halctl(t, args...).ok(t))
	got := halctl(t, append(args, "--json")...)
	assert.Equal(t, "show", decode[struct{ Kernel string }](t, got.ok(t)).Kernel)
	assert.Equal(t, printed, got.stderr)
}

func TestRunInJSONWithATrace(t *testing.T) {
	x, trace := writeArray(t, []float32{1, -2, 0.5, 3e38}, 2, 2), filepath.Join(t.TempDir(), "trace.json")
	got := runKernel(t, "scale", 4, "inout:"+x, "f32:2", "--json", "--trace", trace)
	assert.JSONEq(t, `{"device": "vgpu://gfx942?check=on", "kernel": "scale", "outputs": [
		{"argument": 0, "name": "x", "type": "f32", "shape": [2, 2], "file": "", "values": [2, -4, 1, "+Inf"]}]}`, got.ok(t))
	assert.Regexp(t, `(?m)^scale +- +1 .* run +1x1x1 +4x1x1 +- +-$`, got.stderr)
	events := decode[struct{ TraceEvents []struct{ Name string } }](t, string(readFile(t, trace))).TraceEvents
	assert.Contains(t, events, struct{ Name string }{"scale"})
}

func TestArgumentsAreHeldToTheKernel(t *testing.T) {
	doubles := writeArray(t, []float64{1}, 1)
	for _, c := range []struct {
		want string
		args []string
	}{
		{"got 1, want 2", []string{"out:1xf32"}},
		{"takes a buffer of f32", []string{"f32:2", "out:1xf32"}},
		{"takes a scalar (f32:NUMBER)", []string{"out:1xf32", "i32:2"}},
		{"takes a scalar (f32:NUMBER)", []string{"out:1xf32", "f64:2"}},
		{"takes a buffer", []string{"lds:4", "f32:2"}},
		{"it holds f64", []string{"in:" + doubles, "f32:2"}},
		{"it holds i32", []string{"out:1xi32", "f32:2"}},
	} {
		runKernel(t, "scale", 1, c.args...).fails(t, exitUsage, c.want, "scale takes:\n  0  float* x")
	}
	runKernel(t, "scale", 2048, "null", "f32:2").fails(t, exitUsage, "workgroup size")
	runKernel(t, "scale", 1, "null", "f32:2", "--lds", "1MiB").fails(t, exitUsage, "shared memory")
	halctl(t, "-d", virtual, "run", kernels, "spin", "--groups", "1", "null").fails(t, exitUsage, "--group-size is needed")
}

func TestWrongFiles(t *testing.T) {
	truncated := readFile(t, writeArray(t, []float32{1, 2}, 2))
	runKernel(t, "scale", 1, "in:"+writeFile(t, "x.npy", truncated[:len(truncated)-1]), "f32:2").fails(t, exitFailure, "argument 0", "malformed")
	runKernel(t, "scale", 1, "in:missing.npy", "f32:2").fails(t, exitFailure, "missing.npy")
	runKernel(t, "scale", 1, "out:1xf32:missing/y.npy", "f32:2").fails(t, exitFailure, "cannot write missing/y.npy")
	runKernel(t, "scale", 1, "out:8000000000xf32", "f32:2").fails(t, exitFailure, "out of memory")
	runKernel(t, "scael", 1).fails(t, exitFailure, "scael", "lists the kernels")
	halctl(t, "-d", virtual, "run", "testdata/kernels.cl", "scale", "--groups", "1").fails(t, exitFailure, "testdata/kernels.cl")
	halctl(t, "-d", "vgpu://gfx90a", "run", "testdata/shared.hsaco", "countdown", "--groups", "1").fails(t, exitFailure, "gfx942", "gfx90a")
}

func TestAFailedRunWritesNothing(t *testing.T) {
	old := writeFile(t, "old.bin", []byte("precious"))
	trace := filepath.Join(filepath.Dir(old), "trace.json")
	runKernel(t, "scale", 2, "out:1xf32:"+old, "f32:2", "--trace", trace).fails(t, exitFailure, "scale")
	runKernel(t, "spin", 1, "out:1xu32:"+old, "--timeout", "20ms").fails(t, exitFailure, "spin did not finish within the --timeout of 20ms")
	assert.Equal(t, "precious", string(readFile(t, old)))
	left, err := os.ReadDir(filepath.Dir(old))
	require.NoError(t, err)
	assert.Len(t, left, 1)
}

func TestNarrowAndComplexTypesArePrinted(t *testing.T) {
	// The kernel writes the words 63, 62 and so on.
	for layout, want := range map[string]string{
		"512xi4": `"i4","shape":[512],"file":"","values":[-1,3,0,`, "256xfloat8_e5m2": `"f8e5m2","shape":[256],"file":"","values":[1.8,0,0,0,1.5,`,
		"32xcomplex64": `"values":["8.8e-44+8.7e-44j",`,
	} {
		got := halctl(t, "-d", virtual, "run", "testdata/shared.hsaco", "countdown", "--groups", "1", "--group-size", "64", "--lds", "256", "--json", "out:"+layout)
		assert.Contains(t, strings.Join(strings.Fields(got.ok(t)), ""), want)
	}
}
