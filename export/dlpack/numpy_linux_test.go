package dlpack_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/device/devicetest"
	_ "github.com/gohal/gohal/driver/vgpu"
	"github.com/gohal/gohal/export/dlpack"
	"github.com/gohal/gohal/hal"
)

func TestNumPy(t *testing.T) {
	py, ok := startPython(t)
	if !ok {
		return
	}
	for name, test := range map[string]func(python, *testing.T, *device.Device){
		"reads and writes our subspan": python.readsAndWritesOurSubspan,
		"takes our other tensors":      python.takesOurOtherTensors,
		"agrees on types":              python.agreesOnTypes,
		"lends us a view":              python.lendsUsAView,
		"lends us its other tensors":   python.lendsUsItsOtherTensors,
		"takes a dense tensor":         python.takesADenseTensor,
		"lends us a dense tensor":      python.lendsUsADenseTensor,
		"keeps a strided tensor":       python.keepsAStridedTensor,
	} {
		for _, uri := range []string{"local", "vgpu:gfx942"} {
			t.Run(name+" on "+uri, func(t *testing.T) { test(py, t, devicetest.Open(t, uri)) })
		}
	}
}

// counting returns pinned memory that holds the int32 0 to 69, and its last 6, which start at byte 256.
func counting(t *testing.T, dev *device.Device) (whole, tail *buffer.Buffer) {
	t.Helper()
	whole = must(dev.Allocate(t.Context(), 4*70, buffer.Params{Type: hal.HostPinned}))
	t.Cleanup(func() { assert.NoError(t, whole.Close()) })
	mapping := must(whole.Map())
	values := must(buffer.View[int32](mapping))
	for i := range values {
		values[i] = int32(i)
	}
	require.NoError(t, mapping.Close())
	return whole, must(whole.Subspan(256, 24))
}

func ints(shape ...int64) dlpack.Layout { return dlpack.Layout{Type: dlpack.Int32, Shape: shape} }

func (py python) readsAndWritesOurSubspan(t *testing.T, dev *device.Device) {
	whole, tail := counting(t, dev)
	managed := must(dlpack.Export(tail, ints(2, 3), dlpack.Params{}))
	assert.Equal(t, "[[64, 65, 66], [67, 68, 69]]", py.eval(t, "take(%p).tolist()", managed.Pointer()))
	py.eval(t, "taken[0][:, 1].fill(-1)")
	assert.Equal(t, []int32{63, 64, -1, 66, 67, -1, 69}, must(device.Download[int32](t.Context(), dev, whole))[63:])

	require.NoError(t, whole.Close())
	require.NoError(t, dev.Trim())
	assert.Equal(t, "264", py.eval(t, "taken[0].sum()"))
	assert.Len(t, dev.Leaks(), 1)
	py.eval(t, "drop()")
	assert.Nil(t, managed.Pointer(), "the deleter has run")
	assert.Empty(t, dev.Leaks())
}

// A deleter that does not run leaves a leak, which fails the test.
func (py python) takesOurOtherTensors(t *testing.T, dev *device.Device) {
	defer py.eval(t, "drop()")
	_, tail := counting(t, dev)
	take := func(expression string, b *buffer.Buffer, layout dlpack.Layout, params dlpack.Params) string {
		return py.eval(t, expression, must(dlpack.Export(b, layout, params)).Pointer())
	}
	columns := dlpack.Layout{Type: dlpack.Int32, Shape: []int64{2, 2}, Strides: []int64{1, 4}}
	assert.Equal(t, "[[64, 68], [65, 69]]", take("take(%p).tolist()", tail, columns, dlpack.Params{}))
	assert.Equal(t, "[64, 65]", take("take(%p, False).tolist()", tail, ints(2), dlpack.Params{Unversioned: true}))
	assert.Equal(t, "64", take("take(%p).tolist()", tail, ints(), dlpack.Params{}))
	assert.Equal(t, "(0, 3)", take("take(%p).shape", tail, ints(0, 3), dlpack.Params{}))
	assert.Equal(t, "False", take("take(%p).flags.writeable", tail.ReadOnly(), ints(6), dlpack.Params{}))
	assert.Equal(t, "(1, 0)", take("take(%p).__dlpack_device__()", tail, ints(6), dlpack.Params{Device: dlpack.Device{Type: dlpack.CPU}}))
}

func (py python) agreesOnTypes(t *testing.T, dev *device.Device) {
	defer py.eval(t, "drop()")
	_, tail := counting(t, dev)
	for _, element := range []dlpack.DataType{
		dlpack.Bool, dlpack.Int8, dlpack.Int16, dlpack.Int32, dlpack.Int64, dlpack.Uint8, dlpack.Uint16, dlpack.Uint32,
		dlpack.Uint64, dlpack.Float16, dlpack.Float32, dlpack.Float64, dlpack.Complex64, dlpack.Complex128,
	} {
		managed := must(dlpack.Export(tail, dlpack.Layout{Type: element}, dlpack.Params{}))
		assert.Equal(t, element.String(), py.eval(t, "take(%p).dtype", managed.Pointer()))
	}
}

func (py python) lendsUsAView(t *testing.T, dev *device.Device) {
	managed := dlpack.Versioned(py.pointer(t, "give(np.arange(12, dtype='int32').reshape(3, 4)[1:, 1:3])"))
	tensor, err := managed.Tensor()
	require.NoError(t, err)
	assert.Equal(t, dlpack.Layout{Type: dlpack.Int32, Shape: []int64{2, 2}, Strides: []int64{4, 1}}, tensor.Layout)
	b, err := dev.Import(t.Context(), tensor.Memory, device.ImportParams{Released: managed.Delete})
	require.NoError(t, err)
	assert.Equal(t, []int32{5, 6, 7, 8, 9, 10}, must(device.Download[int32](t.Context(), dev, b)))

	stream := must(dev.NewStream())
	require.NoError(t, stream.Fill(t.Context(), must(b.Subspan(16, 8)), command.Repeat(int32(-1))))
	require.NoError(t, stream.Sync(t.Context()))
	require.NoError(t, stream.Close())
	assert.Equal(t, "[[5, 6], [-1, -1]]", py.eval(t, "given().tolist()"))

	require.NoError(t, b.Close())
	assert.Eventually(t, func() bool { return py.eval(t, "given()") == "None" }, 20*time.Second, time.Millisecond, "NumPy's deleter runs")
}

func (py python) lendsUsItsOtherTensors(t *testing.T, _ *device.Device) {
	read := func(managed *dlpack.Managed) (dlpack.Tensor, error) {
		tensor, err := managed.Tensor()
		assert.NotEqual(t, "None", py.eval(t, "given()"))
		managed.Delete()
		assert.Equal(t, "None", py.eval(t, "given()"))
		return tensor, err
	}
	old := must(read(dlpack.Unversioned(py.pointer(t, "give(np.ones((2, 3), 'float16'), False)"))))
	assert.Equal(t, dlpack.Layout{Type: dlpack.Float16, Shape: []int64{2, 3}, Strides: []int64{3, 1}}, old.Layout)

	broadcast := must(read(dlpack.Versioned(py.pointer(t, "give(np.broadcast_to(np.ones(3), (1000, 3)))"))))
	assert.True(t, broadcast.Memory.ReadOnly)
	assert.Len(t, broadcast.Memory.Host, 24)

	assert.Zero(t, must(read(dlpack.Versioned(py.pointer(t, "give(np.ones((4, 0)))")))).Memory.Length)

	_, err := read(dlpack.Versioned(py.pointer(t, "give(np.ones(4)[::-1])")))
	assert.ErrorIs(t, err, hal.ErrUnsupported)
}

func (py python) takesADenseTensor(t *testing.T, dev *device.Device) {
	defer py.eval(t, "drop()")
	_, tail := counting(t, dev)
	take := func(tensor *buffer.Tensor) string {
		return py.eval(t, "'{0.dtype} {0.shape} {1}'.format(take(%p), taken[-1].tolist())", must(dlpack.ExportTensor(tensor, dlpack.Params{})).Pointer())
	}
	rows := must(buffer.NewTensor(tail, hal.Signless32, 3, 2))
	assert.Equal(t, "int32 (2, 2) [[66, 67], [68, 69]]", take(must(rows.Slice(1, 3))))
	assert.Equal(t, "int32 (0, 2) []", take(must(rows.Slice(3, 3))))
	assert.Equal(t, "int32 () 64", take(must(must(must(rows.Reshape(-1)).Slice(0, 1)).Reshape())))
}

func (py python) lendsUsADenseTensor(t *testing.T, dev *device.Device) {
	stream := must(dev.NewStream())
	defer func() { assert.NoError(t, stream.Close()) }()
	for array, want := range map[string]string{
		"np.arange(12, dtype='float16').reshape(4, 3)[2:]": "f16[2 3] [6 7 8 9 10 11]",
		"np.arange(3, dtype='float32').reshape(1, 3).T":    "f32[3 1] [0 1 2]",
		"np.array(2.5, 'float32')":                         "f32[] [2.5]",
		"np.ones((4, 0), 'float32')":                       "f32[4 0] []",
	} {
		tensor, err := dev.ImportTensor(t.Context(), dlpack.Versioned(py.pointer(t, "give("+array+")")))
		require.NoError(t, err, array)
		assert.Equal(t, want, fmt.Sprint(tensor, must(device.ReadTensor[float32](t.Context(), stream, tensor))))
		assert.Equal(t, tensor.Len() == 0, py.eval(t, "given()") == "None", "%s lives while its elements are in use", array)
		require.NoError(t, tensor.Close())
		assert.Eventually(t, func() bool { return py.eval(t, "given()") == "None" }, 20*time.Second, time.Millisecond, array)
	}
}

func (py python) keepsAStridedTensor(t *testing.T, dev *device.Device) {
	for _, array := range []string{"np.ones((2, 3)).T", "np.ones(6)[::2]", "np.broadcast_to(np.ones(3), (2, 3))"} {
		managed := dlpack.Versioned(py.pointer(t, "give("+array+")"))
		_, err := dev.ImportTensor(t.Context(), managed)
		assert.ErrorIs(t, err, hal.ErrUnsupported, array)
		assert.NotEqual(t, "None", py.eval(t, "given()"))
		managed.Delete()
	}
}
