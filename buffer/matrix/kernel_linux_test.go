package matrix_test

import (
	_ "embed"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/blas/blas32"
	"gonum.org/v1/gonum/mat"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/buffer/matrix"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device/devicetest"
	_ "github.com/gohal/gohal/driver/vgpu"
	"github.com/gohal/gohal/executable"
)

//go:generate go run ../../internal/devtools/kernelgen -targets gfx942 -bundle -o testdata/square.hipfb testdata/square.cl

//go:embed testdata/square.hipfb
var kernels []byte

func TestAKernelAndGonumSeeEachOthersWrites(t *testing.T) {
	dev := devicetest.Open(t, "vgpu://gfx942")
	exe, stream := must(dev.Load(t.Context(), executable.Bytes(kernels))), must(dev.NewStream())
	defer func() { assert.NoError(t, errors.Join(exe.Close(), stream.Close())) }()
	run := func(kernel string, b *buffer.Buffer) {
		require.NoError(t, stream.Dispatch(t.Context(), must(exe.Function(kernel)), command.Groups(1).Size(6), command.Buffer(b)))
		require.NoError(t, stream.Sync(t.Context()))
	}
	layout := matrix.Layout{Rows: 2, Cols: 3}

	b, mapping := pinned[float64](t, dev, 1, 2, 3, 4, 5, 6)
	dense, vector := must(matrix.Dense(mapping, layout)), must(matrix.VecDense(mapping, 2))
	dense.Scale(2, dense)
	run("square64", b)
	assert.True(t, mat.Equal(mat.NewDense(2, 3, []float64{4, 16, 36, 64, 100, 144}), dense), "%v", dense)
	assert.Equal(t, 20.0, mat.Sum(vector))

	b, mapping = pinned[float32](t, dev, 1, 2, 3, 4, 5, 6)
	general, firstRow := must(matrix.General32(mapping, layout)), must(matrix.Vector32(mapping, 3))
	blas32.Scal(2, firstRow)
	run("square32", b)
	assert.Equal(t, []float32{4, 16, 36, 16, 25, 36}, general.Data)
	assert.Equal(t, float32(56), blas32.Asum(firstRow))
}
