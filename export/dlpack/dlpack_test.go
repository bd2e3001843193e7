package dlpack

import (
	"math"
	"runtime"
	"sync"
	"testing"
	"unsafe"

	"github.com/ebitengine/purego"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/device/devicetest"
	_ "github.com/gohal/gohal/driver/local"
	"github.com/gohal/gohal/export"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/ffi"
)

var sixFloats = Layout{Type: Float32, Shape: dims{2, 3}}

func allocate(t *testing.T, dev *device.Device, size int64) *buffer.Buffer {
	t.Helper()
	b, err := dev.Allocate(t.Context(), size, buffer.Params{})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, b.Close()) })
	return b
}

func TestExportFoldsTheOffsetIntoThePointer(t *testing.T) {
	whole := allocate(t, devicetest.Open(t, "local"), 1000)
	base, err := whole.Address()
	require.NoError(t, err)
	view, err := whole.ReadOnly().Subspan(256, 24)
	require.NoError(t, err)
	shape := dims{2, 3}
	m, err := Export(view, Layout{Type: Float32, Shape: shape}, Params{})
	require.NoError(t, err)
	defer m.Delete()
	clear(shape)

	c := (*managedVersioned)(m.Pointer())
	assert.Equal(t, base+256, uint64(c.Tensor.Data))
	assert.Zero(t, c.Tensor.ByteOffset)
	assert.Equal(t, uint64(flagReadOnly), c.Flags)
	assert.Equal(t, dims{2, 3}, unsafe.Slice(c.Tensor.Shape, 2))
	assert.Equal(t, dims{3, 1}, unsafe.Slice(c.Tensor.Strides, 2))
}

func TestAnEmptyTensorHasANullPointer(t *testing.T) {
	dev := devicetest.Open(t, "local")
	for _, size := range []int64{0, 24} {
		m, err := Export(allocate(t, dev, size), Layout{Type: Float32, Shape: dims{0, 3}}, Params{})
		require.NoError(t, err)
		assert.Zero(t, (*managedVersioned)(m.Pointer()).Tensor.Data)
		tensor, err := m.Tensor()
		require.NoError(t, err)
		assert.Equal(t, dims{0, 3}, tensor.Shape)
		assert.Zero(t, tensor.Memory.Length)
		m.Delete()
	}
}

func TestPaddingTravelsOnlyInAVersionedTensor(t *testing.T) {
	b, layout := allocate(t, devicetest.Open(t, "local"), 5), Layout{Type: Float4E2M1FN, Shape: dims{5}, Strides: dims{1}, Padded: true}
	m, err := Export(b, layout, Params{})
	require.NoError(t, err)
	defer m.Delete()
	tensor, err := m.Tensor()
	require.NoError(t, err)
	assert.Equal(t, layout, tensor.Layout)

	_, err = Export(b, layout, Params{Unversioned: true})
	assert.ErrorIs(t, err, hal.ErrInvalidArgument)
}

// There are more exports than a process has callbacks, and only C holds them.
func TestManyExportsSurviveCollectionUntilTheirDeletersRun(t *testing.T) {
	const count = 3000
	dev := devicetest.Open(t, "local")
	b := allocate(t, dev, 1)
	addresses := make([]uintptr, count)
	for i := range addresses {
		m, err := Export(b, Layout{Type: Int8, Shape: dims{int64(i + 1)}, Strides: dims{0}}, Params{})
		require.NoError(t, err)
		addresses[i] = uintptr(m.Pointer())
	}
	require.NoError(t, b.Close())
	runtime.GC()
	assert.Len(t, dev.Leaks(), count)

	var deleters sync.WaitGroup
	for worker := range 4 {
		deleters.Go(func() {
			for i := worker; i < count; i += 4 {
				c := ffi.At[managedVersioned](addresses[i])
				assert.Equal(t, int64(i+1), *c.Tensor.Shape)
				ffi.Func(c.Deleter).Call(ffi.Int(addresses[i]))
			}
		})
	}
	deleters.Wait()
	assert.Zero(t, dev.MemoryStats().GPUs[0].InUse)
}

func TestADeletedOrNullTensorIsAnError(t *testing.T) {
	deleted, err := Export(allocate(t, devicetest.Open(t, "local"), 24), sixFloats, Params{Unversioned: true})
	require.NoError(t, err)
	Unversioned(deleted.Pointer()).Delete()
	for m, want := range map[*Managed]error{
		deleted: hal.ErrClosed, nil: hal.ErrInvalidArgument, Versioned(nil): hal.ErrInvalidArgument, Unversioned(nil): hal.ErrInvalidArgument,
	} {
		_, err := m.Tensor()
		assert.ErrorIs(t, err, want)
		assert.Nil(t, m.Pointer())
		m.Delete()
	}
}

// foreign returns six floats on a GPU as another producer might describe them.
func foreign() *managedVersioned {
	return &managedVersioned{Major: 1, Minor: 99, Flags: flagCopied, Tensor: plainTensor{
		Data: 0x7000_0000, ByteOffset: 256, DeviceType: ROCm, DeviceID: 3, Type: Float32, Rank: 2, Shape: &dims{2, 3}[0],
	}}
}

func TestImportHonoursTheByteOffsetAndNullStrides(t *testing.T) {
	c := foreign()
	for _, m := range []*Managed{Versioned(unsafe.Pointer(c)), Unversioned(unsafe.Pointer(&managedUnversioned{Tensor: c.Tensor}))} {
		tensor, err := m.Tensor()
		require.NoError(t, err)
		assert.Equal(t, Tensor{
			Layout: Layout{Type: Float32, Shape: dims{2, 3}, Strides: dims{3, 1}},
			Device: Device{Type: ROCm, ID: 3},
			Memory: export.Descriptor{Type: export.DevicePointer, Address: 0x7000_0100, Length: 24},
		}, tensor)
		m.Delete() // It has no deleter.
	}
}

func TestARefusedTensorStaysTheCallers(t *testing.T) {
	var deletions int
	count := purego.NewCallback(func(uintptr) uintptr { deletions++; return 0 })
	for _, c := range []struct {
		spoil func(*managedVersioned)
		is    error
		says  string
	}{
		{func(c *managedVersioned) { c.Major = 2 }, hal.ErrUnsupported, "version 2.99"},
		{func(c *managedVersioned) { c.Flags |= 8 }, hal.ErrFlags, "0x8"},
		{func(c *managedVersioned) { c.Tensor.DeviceType = 7 }, hal.ErrUnsupported, "device type 7"},
		{func(c *managedVersioned) { c.Tensor.Type += 40 }, hal.ErrUnsupported, "code 42"},
		{func(c *managedVersioned) { c.Tensor.Rank = -1 }, hal.ErrOutOfRange, "-1 dimensions"},
		{func(c *managedVersioned) { c.Tensor.Rank = math.MaxInt32 }, hal.ErrOutOfRange, "dimensions"},
		{func(c *managedVersioned) { c.Tensor.Shape = nil }, hal.ErrInvalidArgument, "null shape"},
		{func(c *managedVersioned) { c.Tensor.Data = 0 }, hal.ErrInvalidArgument, "null data"},
		{func(c *managedVersioned) { c.Tensor.ByteOffset = math.MaxUint64 }, hal.ErrOutOfRange, "last address"},
		{func(c *managedVersioned) { c.Tensor.Data = math.MaxUint - 260 }, hal.ErrOutOfRange, "last address"},
	} {
		tensor := foreign()
		tensor.Deleter, deletions = count, 0
		c.spoil(tensor)
		m := Versioned(unsafe.Pointer(tensor))
		_, err := m.Tensor()
		assert.ErrorIs(t, err, c.is)
		assert.ErrorContains(t, err, c.says)
		assert.Zero(t, deletions, c.says)
		m.Delete()
		m.Delete()
		assert.Equal(t, 1, deletions, c.says)
	}
}

func TestTheDeviceThatAnExportNames(t *testing.T) {
	const onGPU, onHost = export.DevicePointer, export.HostPointer
	const amd, nvidia = "gfx942:xnack-", "sm_90"
	for _, c := range []struct {
		driver, target string
		memory         hal.MemoryType
		asked, want    Device
		handle         export.Type
		err            error
	}{
		{target: amd, memory: hal.DeviceLocal, want: Device{ROCm, 5}, handle: onGPU},
		{target: amd, memory: hal.HostVisible, want: Device{ROCm, 5}, handle: onGPU},
		{target: amd, memory: hal.HostPinned, want: Device{ROCmHost, 0}, handle: onHost},
		{target: nvidia, memory: hal.DeviceLocal, want: Device{CUDA, 5}, handle: onGPU},
		{target: nvidia, memory: hal.HostPinned, want: Device{CUDAHost, 0}, handle: onHost},
		{driver: "local", memory: hal.DeviceLocal, want: Device{CPU, 0}, handle: onGPU},
		{driver: "other", memory: hal.DeviceLocal, want: Device{Extension, 5}, handle: onGPU},
		{target: amd, memory: hal.DeviceLocal, asked: Device{ROCm, 0}, want: Device{ROCm, 0}, handle: onGPU},
		{target: amd, memory: hal.HostVisible, asked: Device{CPU, 0}, want: Device{CPU, 0}, handle: onHost},
		{target: amd, memory: hal.DeviceLocal, asked: Device{CPU, 0}, err: hal.ErrMemoryType},
		{target: amd, memory: hal.DeviceLocal, asked: Device{CUDA, 0}, err: hal.ErrMemoryType},
		{target: amd, memory: hal.DeviceLocal, asked: Device{ROCm, -1}, err: hal.ErrOutOfRange},
	} {
		info := hal.DeviceInfo{ID: c.driver, GPUs: []hal.GPUInfo{{Target: c.target, Ordinal: 2}, {Target: c.target, Ordinal: 5}}}
		got, handle, err := place(&info, buffer.Params{Type: c.memory, GPU: 1}, c.asked)
		if assert.ErrorIs(t, err, c.err, "%+v", c) && err == nil {
			assert.Equal(t, c.want, got, "%+v", c)
			assert.Equal(t, c.handle, handle, "%+v", c)
		}
	}
}
