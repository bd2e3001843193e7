package local

import (
	"bytes"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/driver"
	"github.com/gohal/gohal/hal"
)

func TestOpen(t *testing.T) {
	d, err := driver.Lookup("local")
	require.NoError(t, err)
	listings, err := d.Devices(t.Context(), hal.URI{})
	require.NoError(t, err)
	require.Len(t, listings, 1)
	uri, err := driver.ParseURI(listings[0].URI)
	require.NoError(t, err)
	dev, err := d.Open(t.Context(), uri)
	require.NoError(t, err)
	assert.Equal(t, []hal.GPUInfo{listings[0].GPU}, dev.Info().GPUs)
	assert.True(t, dev.Accepts(listings[0].GPU.Target))
	assert.False(t, dev.Accepts("gfx942"))
	assert.NoError(t, dev.Close())

	_, err = d.Open(t.Context(), hal.URI{Path: "1"})
	assert.ErrorIs(t, err, hal.ErrNoDevice)
	_, err = d.Open(t.Context(), hal.URI{Options: map[string]string{"gpus": "2"}})
	assert.ErrorContains(t, err, `no option "gpus"`)
}

func TestAllocationIsAlignedAndCounted(t *testing.T) {
	d := newRig(t).device
	total := d.Info().GPUs[0].Memory
	used := func() int64 {
		free, err := d.FreeMemory(0)
		require.NoError(t, err)
		return total - free
	}
	for _, kind := range []hal.MemoryType{hal.DeviceLocal, hal.HostPinned, hal.HostVisible} {
		for _, size := range []int64{1, 257, 1<<20 + 3} {
			b, err := d.Allocate(hal.Allocation{Size: size, Type: kind})
			require.NoError(t, err)
			assert.Zero(t, b.Address()%hal.Alignment)
			assert.Equal(t, size, used())
			if kind == hal.DeviceLocal {
				assert.Nil(t, b.Bytes())
			} else {
				assert.Len(t, b.Bytes(), int(size))
			}
			require.NoError(t, b.Close())
			require.NoError(t, b.Close())
		}
	}
	for _, size := range []int64{total + 1, 1 << 50, math.MaxInt64} {
		_, err := d.Allocate(hal.Allocation{Size: size})
		assert.ErrorIs(t, err, hal.ErrOutOfMemory)
	}
	assert.Zero(t, used())
}

func TestArgumentsAreLaidOutAsInC(t *testing.T) {
	k := Kernel("k", func(*hal.Workgroup) {},
		ValueParam[uint8]("a"), ReadOnlyParam[float32]("b"), ValueParam[int16]("c"), SharedParam[int32]("d"),
		hal.Param{Kind: hal.ParamValue, Size: 12}, ValueParam[float64]("f"))
	info := newRig(t).dispatch(k, oneGroup).Function.Info()
	assert.Equal(t, []hal.Param{
		{Name: "a", Type: "uint8", Kind: hal.ParamValue, Offset: 0, Size: 1},
		{Name: "b", Type: "[]float32", Kind: hal.ParamBuffer, Offset: 8, Size: 8, ReadOnly: true},
		{Name: "c", Type: "int16", Kind: hal.ParamValue, Offset: 16, Size: 2},
		{Name: "d", Type: "[]int32", Kind: hal.ParamShared, Offset: 20, Size: 4, Align: 4},
		{Kind: hal.ParamValue, Offset: 24, Size: 12},
		{Name: "f", Type: "float64", Kind: hal.ParamValue, Offset: 40, Size: 8},
	}, info.Params)
	assert.EqualValues(t, 48, info.ArgumentBytes)
	assert.Zero(t, k.Params[1].Offset, "the caller's declaration is left alone")
}

func TestLoad(t *testing.T) {
	d, run := newRig(t).device, func(*hal.Workgroup) {}
	exe, err := d.Load(t.Context(), hal.Source{Kernels: []hal.GoKernel{Kernel("z", run), Kernel("a", run)}})
	require.NoError(t, err)
	names, err := exe.Names()
	require.NoError(t, err)
	assert.Equal(t, []string{"z", "a"}, names)
	_, err = exe.Function("b")
	assert.ErrorIs(t, err, hal.ErrNotFound)

	_, err = d.Load(t.Context(), hal.Source{Name: "k.hsaco", Data: bytes.NewReader(nil)})
	assert.ErrorIs(t, err, hal.ErrIncompatible)
	assert.ErrorContains(t, err, "vgpu")

	for _, bad := range []struct {
		kernels  []hal.GoKernel
		sentinel error
		text     string
	}{
		{nil, hal.ErrInvalidArgument, "no kernels"},
		{[]hal.GoKernel{Kernel("", run)}, hal.ErrInvalidArgument, "name of its own"},
		{[]hal.GoKernel{Kernel("k", run), Kernel("k", run)}, hal.ErrInvalidArgument, "name of its own"},
		{[]hal.GoKernel{Kernel("k", nil)}, hal.ErrInvalidArgument, "Run is nil"},
		{[]hal.GoKernel{Kernel("k", run, hal.Param{Name: "n"})}, hal.ErrInvalidArgument, `"n": invalid argument: a value needs a Size`},
		{[]hal.GoKernel{Kernel("k", run, hal.Param{Kind: hal.ParamUntyped})}, hal.ErrInvalidArgument, "untyped"},
		{[]hal.GoKernel{Kernel("k", run, hal.Param{Kind: hal.ParamShared, Align: 3})}, hal.ErrInvalidArgument, "Align"},
		{[]hal.GoKernel{Kernel("k", run, hal.Param{Size: 1}, hal.Param{Size: math.MaxUint32})}, hal.ErrOutOfRange, "65536"},
		{[]hal.GoKernel{{Name: "k", Run: run, GroupSize: [3]uint32{64}}}, hal.ErrInvalidArgument, "unused axis"},
		{[]hal.GoKernel{{Name: "k", Run: run, GroupSize: [3]uint32{64, 64, 1}}}, hal.ErrOutOfRange, "1024"},
		{[]hal.GoKernel{{Name: "k", Run: run, GroupSize: [3]uint32{1 << 16, 1 << 16, 1}}}, hal.ErrOutOfRange, "1024"},
		{[]hal.GoKernel{{Name: "k", Run: run, SharedBytes: 1 << 30}}, hal.ErrOutOfRange, "shared memory"},
	} {
		_, err := d.Load(t.Context(), hal.Source{Kernels: bad.kernels})
		assert.ErrorIs(t, err, bad.sentinel)
		assert.ErrorContains(t, err, bad.text)
	}
}
