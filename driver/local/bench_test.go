package local

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/gonum"

	"github.com/gohal/gohal/hal"
)

// tile is the side of the blocks that gonum itself gives to each core.
const tile = 64

// sgemm sets c to a*b + beta*c, for square blocks of matrices with that stride.
func sgemm(side, stride int, a, b []float32, beta float32, c []float32) {
	gonum.Implementation{}.Sgemm(blas.NoTrans, blas.NoTrans, side, side, side, 1, a, stride, b, stride, beta, c, stride)
}

var productKernel = Kernel("product", func(wg *hal.Workgroup) {
	n, row, column := int(Value[uint32](wg, 3)), int(wg.ID[1])*tile, int(wg.ID[0])*tile
	a, b, c := Slice[float32](wg, 0), Slice[float32](wg, 1), Slice[float32](wg, 2)
	for k, beta := 0, float32(0); k < n; k, beta = k+tile, 1 {
		sgemm(tile, n, a[row*n+k:], b[k*n+column:], beta, c[row*n+column:])
	}
}, ReadOnlyParam[float32]("a"), ReadOnlyParam[float32]("b"), BufferParam[float32]("c"), ValueParam[uint32]("n"))

// BenchmarkProduct alternates gonum's parallel product with the same as
// workgroups, and reports the median of the workgroups' relative speed.
func BenchmarkProduct(b *testing.B) {
	const n = 512
	r, random := newRig(b), rand.New(rand.NewPCG(1, 2))
	x, y, z := r.allocate(4*n*n), r.allocate(4*n*n), r.allocate(4*n*n)
	xs, ys, want := view[float32](x.Bytes()), view[float32](y.Bytes()), make([]float32, n*n)
	for i := range xs {
		xs[i], ys[i] = random.Float32(), random.Float32()
	}
	c := r.dispatch(productKernel, [3]uint32{n / tile, n / tile, 1}, whole(x), whole(y), whole(z), uint32(n))

	var ratios []float64
	for b.Loop() {
		start := time.Now()
		sgemm(n, n, xs, ys, 0, want)
		direct := time.Since(start)
		require.NoError(b, r.run(c))
		ratios = append(ratios, float64(direct)/float64(time.Since(start)-direct))
	}
	require.InEpsilonSlice(b, want, view[float32](z.Bytes()), 1e-5)
	slices.Sort(ratios)
	b.ReportMetric(100*ratios[len(ratios)/2], "%-of-gonum")
}

func BenchmarkEmptyKernel(b *testing.B) {
	for _, grid := range []struct {
		name   string
		groups uint32
	}{{"one group", 1}, {"a million groups", 1_000_000}} {
		b.Run(grid.name, func(b *testing.B) {
			r := newRig(b)
			s := &hal.Submission{Command: new(r.dispatch(Kernel("empty", func(*hal.Workgroup) {}), [3]uint32{grid.groups, 1, 1}))}
			b.ReportAllocs()
			for b.Loop() {
				r.submit(s)
				if err := r.wait(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
