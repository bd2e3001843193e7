//go:build linux && (amd64 || arm64)

package cpu

import (
	"errors"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/gonum"

	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/raw"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

const (
	product  = "product_dispatch_0_matmul_Dx32x64_f32"
	multiply = "multiply_dispatch_0_elementwise_4_f32"
	never    = uint32(math.MaxUint32) // the workgroup at which "visit" fails
)

func TestIREEsProductAgreesWithGonum(t *testing.T) {
	const rows, inner, columns = 131, 64, 32
	r, random := newRig(t, ireeImage(t, machine)), rand.New(rand.NewPCG(1, 2))
	a, b, want := make([]float32, rows*inner), make([]float32, inner*columns), make([]float32, rows*columns)
	for _, values := range [][]float32{a, b} {
		for i := range values {
			values[i] = random.Float32()
		}
	}
	y := upload(r, want)
	gonum.Implementation{}.Sgemm(blas.NoTrans, blas.NoTrans, rows, columns, inner, 1, a, inner, b, columns, 0, want, columns)

	require.NoError(t, r.run(product, productGrid(rows), command.Buffer(upload(r, a)), command.Buffer(upload(r, b)), command.Buffer(y),
		command.Value[uint32](rows), command.Value[uint32](0)))
	assert.InEpsilonSlice(t, want, download[float32](r, y, len(want)), 1e-5)
}

// productGrid is what the program in testdata computes.
func productGrid(rows int) command.Grid {
	groups := (rows + 63) / 64
	if runtime.GOARCH == "arm64" {
		groups *= 4 // It divides the columns too.
	}
	return command.Groups(groups)
}

func TestDenormalsAreFlushedOnlyDuringTheCall(t *testing.T) {
	kernels, err := loader{}.Load(ireeImage(t, machine))
	require.NoError(t, err)
	k := kernels[slices.IndexFunc(kernels, func(k hal.GoKernel) bool { return k.Name == multiply })]
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	// Each is an allocation of 64 bytes, which Go aligns so.
	a, b, y := onHeap(0x1p-140, 0x1p-100, 3), onHeap(0x1p100, 0x1p-40, 5), onHeap()
	group := &hal.Workgroup{Count: [3]uint32{1, 1, 1}, Args: [][]byte{raw.Bytes(a), raw.Bytes(b), raw.Bytes(y)}}
	require.NoError(t, k.RunGroups(group, 1))
	assert.Equal(t, []float32{0, 0, 15}, y[:3])
	assert.Equal(t, []uint32{87 << 23, 1 << 9}, []uint32{math.Float32bits(a[0] * b[0]), math.Float32bits(a[1] * b[1])})
	if !testenv.Race {
		assert.Zero(t, testing.AllocsPerRun(10, func() { _ = k.RunGroups(group, 1) }))
	}
}

//go:noinline
func onHeap(values ...float32) []float32 { return append(make([]float32, 0, 16), values...)[:16] }

func TestWhatAKernelSees(t *testing.T) {
	r := newRig(t, probeImage(t, machine))
	out := upload(r, make([]uint64, 16))
	want := []uint64{
		123, hostEnvironment().Processor[0], // the initialisers' order, and the CPU
		111,          // the workgroup's size
		2, 104, 0, 0, // two bindings: the first's length, and the second's address and length
		3, 7, 8, 9, // three constants
		0, // local memory
	}
	for _, none := range []command.Arg{command.Null(), command.BufferRange(out, 120, 0)} {
		require.NoError(t, r.run("describe", command.Groups(1), command.BufferRange(out, 0, 104), none,
			command.Value[uint32](7), command.Value[uint32](8), command.Value[uint32](9)))
		assert.Equal(t, want, download[uint64](r, out, 16)[:len(want)])
	}
}

func TestEveryWorkgroupRunsOnce(t *testing.T) {
	r := newRig(t, probeImage(t, machine))
	for _, g := range [][3]int{{1, 1, 1}, {5000, 1, 1}, {1, 5000, 1}, {1, 1, 5000}, {3, 7, 1009}, {70_000, 2, 1}} {
		n := g[0] * g[1] * g[2]
		visits := upload(r, make([]uint64, n+1))
		require.NoError(t, r.run("visit", command.Groups(g[:]...), command.Buffer(visits), command.Value(never)))
		assert.True(t, slices.Equal(append(slices.Repeat([]uint64{1}, n), 0), download[uint64](r, visits, n+1)), "%v", g)
	}
}

func TestWorkgroupsHaveTheirOwnLocalMemoryAndStack(t *testing.T) {
	const groups, bytes = 32, 2*4096 + 128<<10
	r := newRig(t, probeImage(t, machine))
	sums := upload(r, make([]uint64, groups))
	require.NoError(t, r.run("scratch", command.Groups(groups), command.Buffer(sums)))
	for id, sum := range download[uint64](r, sums, groups) {
		assert.Equal(t, uint64(id*bytes), sum)
	}
}

func TestAFailureEndsOnlyItsDispatch(t *testing.T) {
	r := newRig(t, probeImage(t, machine))
	grid, visits := command.Groups(10, 20, 30), upload(r, make([]uint64, 6001))

	err := r.run("visit", grid, command.Buffer(visits), command.Value[uint32](3+10*(4+20*5)))
	assert.ErrorContains(t, err, `kernel "visit": workgroup [3 4 5] failed with status -7`)

	err = r.run("visit", grid, command.BufferRange(visits, 8, 48_000), command.Value(never))
	assert.ErrorIs(t, err, hal.ErrInvalidArgument)
	assert.ErrorContains(t, err, "binding 0 is at")

	assert.NoError(t, r.run("visit", grid, command.Buffer(visits), command.Value(never)))
}

// BenchmarkSmallProduct times a dispatch from its submission to the end of the wait.
func BenchmarkSmallProduct(b *testing.B) {
	const rows = 2
	r := newRig(b, ireeImage(b, machine))
	f, ctx := r.function(product), b.Context()
	args := []command.Arg{
		command.Buffer(upload(r, make([]float32, rows*64))), command.Buffer(upload(r, make([]float32, 64*32))),
		command.Buffer(upload(r, make([]float32, rows*32))), command.Value[uint32](rows), command.Value[uint32](0),
	}
	b.ReportAllocs()
	for b.Loop() {
		if err := errors.Join(r.stream.Dispatch(ctx, f, productGrid(rows), args...), r.stream.Sync(ctx)); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkWorkgroup(b *testing.B) {
	const groups = 100_000
	r := newRig(b, probeImage(b, machine))
	visits := upload(r, make([]uint64, groups))
	for b.Loop() {
		require.NoError(b, r.run("visit", command.Groups(groups), command.Buffer(visits), command.Value(never)))
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*groups), "ns/workgroup")
}
