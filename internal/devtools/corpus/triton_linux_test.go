package corpus

import (
	"math"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

// TestTriton builds each kernel twice. For any size Triton masks single elements,
// and for multiples of 16 it uses wide loads and buffer instructions.
func TestTriton(t *testing.T) {
	testenv.RequireFull(t)
	checkTriton(t, native, testenv.Triton)
}

func checkTriton(t *testing.T, platforms []platform, python func(testing.TB, ...string) *exec.Cmd) {
	t.Helper()
	on(t, append(slices.Clone(platforms), rocr942), func(r *rig) {
		for _, v := range []struct {
			name  string
			flags []string
			extra int // is added to every size
		}{{"odd", nil, 3}, {"aligned", []string{"--aligned"}, 0}} {
			folder := r.TempDir()
			out, err := python(r, append([]string{"testdata/triton_kernels.py", r.target, strconv.Itoa(tritonTile), folder}, v.flags...)...).CombinedOutput()
			require.NoError(r, err, "%s", out)
			r.alsoChecked(func(r *rig) {
				exe, err := r.dev.Load(r.Context(), executable.Triton(os.DirFS(folder)))
				r.keep(exe, err)
				for _, kernel := range []struct {
					name  string
					check func(k *tritonKernel, extra int)
				}{{"softmax", checkSoftmax}, {"layer_norm", checkLayerNorm}, {"matmul", checkMatmul}, {"attention", checkAttention}} {
					r.sub(v.name+"/"+kernel.name, func(r *rig) { kernel.check(&tritonKernel{newNumeric(r), kernel.name, exe}, v.extra) })
				}
			})
		}
	})
}

func checkSoftmax(k *tritonKernel, extra int) {
	x := k.matrix(16+extra, 784+extra)
	x.Scale(8, x)
	want := mat.DenseCopyOf(x)
	rows, columns := want.Dims()
	for i := range rows {
		softmax(want.RawRowView(i))
	}
	k.compare(want, 1e-7, command.Groups(rows), k.floats(x), command.Value(int32(columns)))
}

func checkLayerNorm(k *tritonKernel, extra int) {
	const epsilon = 0.01
	rows, columns := 16+extra, 768+extra
	x, gain, bias := k.matrix(rows, columns), k.matrix(1, columns), k.matrix(1, columns)
	want := mat.DenseCopyOf(x)
	for i := range rows {
		row := want.RawRowView(i)
		mean, variance := stat.PopMeanVariance(row, nil)
		floats.AddConst(-mean, row)
		floats.Scale(1/math.Sqrt(variance+epsilon), row)
		floats.Mul(row, gain.RawRowView(0))
		floats.Add(row, bias.RawRowView(0))
	}
	k.compare(want, 2e-6, command.Groups(rows),
		k.floats(x), k.floats(gain), k.floats(bias), command.Value(int32(columns)), command.Value(float32(epsilon)))
}

func checkMatmul(k *tritonKernel, extra int) {
	m, n, inner := 144+extra, 80+extra, 112+extra
	a, b := k.matrix(m, inner), k.matrix(inner, n)
	var want mat.Dense
	want.Mul(a, b)
	// Every partial sum is a multiple of 2^-16 below 2^7, which float32 holds exactly.
	k.compare(&want, 0, command.Groups(tiles(m), tiles(n)),
		k.halves(a), k.halves(b), command.Value(int32(m)), command.Value(int32(n)), command.Value(int32(inner)))
}

func checkAttention(k *tritonKernel, extra int) {
	const features, scale = 32, 0.75
	tokens := 144 + extra
	queries, keys, values := k.matrix(tokens, features), k.matrix(tokens, features), k.matrix(tokens, features)
	var weights, want mat.Dense
	weights.Mul(queries, keys.T())
	weights.Scale(scale, &weights)
	for i := range tokens {
		softmax(weights.RawRowView(i)[:i+1])
		clear(weights.RawRowView(i)[i+1:])
	}
	want.Mul(&weights, values)
	// The kernel rounds the weights to halves, each by at most 2^-11 of itself.
	k.compare(&want, 0x1p-11, command.Groups(tiles(tokens)),
		k.halves(queries), k.halves(keys), k.halves(values), command.Value(int32(tokens)), command.Value(float32(scale)))
}

// tritonKernel is a loaded kernel.
type tritonKernel struct {
	*numeric
	name string
	exe  *executable.Executable
}

// tritonTile is the rows or columns that one program of a tiled kernel takes.
const tritonTile = 64

func tiles(n int) int { return (n + tritonTile - 1) / tritonTile }

// compare runs the kernel, whose first argument is its result, and bounds the absolute error.
func (k *tritonKernel) compare(want *mat.Dense, tolerance float64, grid command.Grid, inputs ...command.Arg) {
	out := output[float32](k.rig, len(want.RawMatrix().Data))
	k.launch(k.exe, k.name, grid, append([]command.Arg{command.Buffer(out)}, inputs...)...)
	k.assertClose(want, out, tolerance)
}
