package corpus

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

// TestNewestIREE runs the dispatches of testdata/iree.mlir. IREE's device hip
// wraps them in HIP1, and its device amdgpu in AMD1.
func TestNewestIREE(t *testing.T) {
	testenv.RequireFull(t)
	for device, platforms := range map[string][]platform{"hip": withoutRDNA2, "amdgpu": {rocr942, rocr1100}} {
		t.Run(device, func(t *testing.T) {
			on(t, platforms, func(r *rig) {
				module, grids := compileIREE(r, device)
				r.alsoChecked(func(r *rig) { checkIREE(r, module, grids) })
			})
		})
	}
}

func checkIREE(r *rig, module string, grids []command.Grid) {
	exe, err := r.dev.Load(r.Context(), executable.File(module))
	r.keep(exe, err)
	names, err := exe.Names()
	require.NoError(r, err)
	require.Len(r, names, len(ireeFunctions))
	require.Len(r, grids, len(ireeFunctions))
	for i, f := range ireeFunctions {
		r.sub(f.name, func(r *rig) {
			require.True(r, strings.HasPrefix(names[i], f.name), names[i])
			n := newNumeric(r)
			want, inputs := f.reference(n)
			out := output[float32](r, len(want.RawMatrix().Data))
			r.launch(exe, names[i], grids[i], append(inputs, command.Buffer(out))...)
			n.assertClose(want, out, f.tolerance)
		})
	}
}

// ireeFunctions are in the file's order. Without a tolerance, float32 holds every partial result exactly.
var ireeFunctions = []struct {
	name      string
	tolerance float64
	reference func(*numeric) (want *mat.Dense, inputs []command.Arg)
}{
	{"scaled_sum", 0, func(n *numeric) (*mat.Dense, []command.Arg) {
		x, y, want := n.matrix(1, 1003), n.matrix(1, 1003), new(mat.Dense)
		want.Scale(3, x)
		want.Add(want, y)
		return want, []command.Arg{n.floats(x), n.floats(y)}
	}},
	{"transpose", 0, func(n *numeric) (*mat.Dense, []command.Arg) {
		x := n.matrix(96, 160)
		return mat.DenseCopyOf(x.T()), []command.Arg{n.floats(x)}
	}},
	{"row_sums", 0, func(n *numeric) (*mat.Dense, []command.Arg) {
		x, want := n.matrix(19, 1024), mat.NewDense(19, 1, nil)
		want.Apply(func(row, _ int, _ float64) float64 { return floats.Sum(x.RawRowView(row)) }, want)
		return want, []command.Arg{n.floats(x)}
	}},
	{"softmax", 1e-7, func(n *numeric) (*mat.Dense, []command.Arg) {
		x := n.matrix(19, 784)
		x.Scale(8, x)
		want := mat.DenseCopyOf(x)
		for row := range slices.Chunk(want.RawMatrix().Data, 784) {
			softmax(row)
		}
		return want, []command.Arg{n.floats(x)}
	}},
	{"matmul_halves", 0, func(n *numeric) (*mat.Dense, []command.Arg) {
		a, b, want := n.matrix(128, 112), n.matrix(112, 192), new(mat.Dense)
		want.Mul(a, b)
		return want, []command.Arg{n.halves(a), n.halves(b)}
	}},
	{"matmul_odd", 0, func(n *numeric) (*mat.Dense, []command.Arg) {
		a, b, want := n.matrix(67, 45), n.matrix(45, 83), new(mat.Dense)
		want.Mul(a, b)
		return want, []command.Arg{n.floats(a), n.floats(b)}
	}},
}

// ireeDispatch matches the workgroup counts of a dispatch in IREE's HAL dialect.
var ireeDispatch = regexp.MustCompile(`workgroups\(\[%c(\d+)\w*, %c(\d+)\w*, %c(\d+)\w*\]\)`)

// compileIREE returns the path of the .vmfb, and the grid of each dispatch. Those are in
// its VM program, which we do not run, so they are read from the compiler's listing.
func compileIREE(r *rig, device string) (string, []command.Grid) {
	folder := r.TempDir()
	module := filepath.Join(folder, "iree.vmfb")
	out, err := testenv.NewestIREE(r, "testdata/iree.mlir", "-o", module, "--iree-hal-target-device="+device,
		"--iree-rocm-target="+r.target, "--dump-compilation-phases-to="+folder).CombinedOutput()
	require.NoError(r, err, "%s", out)

	listings, err := filepath.Glob(filepath.Join(folder, "*.hal.mlir"))
	require.NoError(r, err)
	require.Len(r, listings, 1)
	listing, err := os.ReadFile(listings[0])
	require.NoError(r, err)
	var grids []command.Grid
	for _, match := range ireeDispatch.FindAllStringSubmatch(string(listing), -1) {
		counts := make([]int, 3)
		for axis := range counts {
			counts[axis], err = strconv.Atoi(match[1+axis])
			require.NoError(r, err)
		}
		grids = append(grids, command.Groups(counts...))
	}
	return module, grids
}
