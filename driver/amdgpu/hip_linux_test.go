package amdgpu_test

import (
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/export"
	"github.com/gohal/gohal/export/dlpack"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/ffi"
	"github.com/gohal/gohal/internal/devtools/rig"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

// The values of hipMemcpyKind.
const (
	hipHostToDevice   = 1
	hipDeviceToHost   = 2
	hipDeviceToDevice = 3
)

// hip is AMD's HIP, on the same ROCr and the same virtual machine as a rig.
type hip struct {
	*rig.Rig
	library ffi.Library
}

// withHIP runs the cases in a process of their own, on two GPUs that have the options of a URI.
func withHIP(t *testing.T, options string, cases map[string]func(hip)) {
	t.Helper()
	library := filepath.Join(testenv.ROCm(t), "lib/libamdhip64.so")
	if !testenv.InSubprocess(t, "GOHAL_HSA_LIBRARY="+testenv.ROCr(t, testenv.ROCr6).Library) {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(cases)) {
		t.Run(name, func(t *testing.T) {
			// HIP keeps state per thread.
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			// Some of HIP relies on hardware being kinder than the HSA memory model.
			r := rig.Open(t, "vgpu://gfx942?runtime=rocr&gpus=2&strict=off"+options)
			cases[name](hip{r, rig.Must(ffi.Open(library))(t)})
		})
	}
}

func TestMemoryIsSharedWithHIP(t *testing.T) {
	withHIP(t, "", map[string]func(hip){
		"it copies from our buffer and subspan": hip.copiesFromOurs,
		"it copies into our subspan":            hip.copiesIntoOurs,
		"it agrees with a tensor's device id":   hip.agreesOnTheDeviceID,
		"we run kernels on its memory":          hip.lendsDeviceMemory,
		"we run kernels on its pinned memory":   hip.lendsPinnedMemory,
	})
}

// Between the host and device memory that it did not allocate, HIP copies with the CPU.
func TestHIPCopiesOurMemoryToTheHostThroughALargeBAR(t *testing.T) {
	withHIP(t, "&bar=large", map[string]func(hip){"a subspan": func(h hip) {
		x := h.Vector(0)
		h.addInPlace(x, 100, 0)
		assert.Equal(h, []uint32{105, 106, 107}, h.download(h.export(rig.Must(x.Subspan(4*5, 4*3))(h))))
	}})
}

func (h hip) call(name string, args ...ffi.Arg) {
	h.Helper()
	require.Zero(h, int32(h.library.Func(name).Call(args...)), name)
}

func (h hip) download(from export.Descriptor) []uint32 {
	h.Helper()
	values := make([]uint32, from.Length/4)
	h.call("hipMemcpy", ffi.Slice(values), ffi.Int(from.Address), ffi.Int(from.Length), ffi.Int(hipDeviceToHost))
	return values
}

func (h hip) upload(to uint64, values []uint32) {
	h.Helper()
	h.call("hipMemcpy", ffi.Int(to), ffi.Slice(values), ffi.Int(4*len(values)), ffi.Int(hipHostToDevice))
	h.call("hipDeviceSynchronize")
}

func (h hip) export(b *buffer.Buffer) export.Descriptor {
	handle := rig.Must(export.Buffer(b, export.DevicePointer, 0))(h)
	h.Cleanup(func() { assert.NoError(h, handle.Release()) })
	return handle.Descriptor
}

func (h hip) malloc(size int64) export.Descriptor {
	h.Helper()
	var address uint64
	h.call("hipMalloc", ffi.Ref(&address), ffi.Int(size))
	h.Cleanup(func() { h.call("hipFree", ffi.Int(address)) })
	return export.Descriptor{Type: export.DevicePointer, Address: address, Length: size}
}

func (h hip) copyOnDevice(to, from export.Descriptor) {
	h.Helper()
	h.call("hipMemcpy", ffi.Int(to.Address), ffi.Int(from.Address), ffi.Int(from.Length), ffi.Int(hipDeviceToDevice))
	h.call("hipDeviceSynchronize")
}

// addInPlace runs a kernel on b, and waits for it.
func (h hip) addInPlace(b *buffer.Buffer, operand uint32, gpu int) {
	h.Helper()
	s := h.Stream(device.OnGPU(gpu))
	h.Add(s, b, b, operand)
	h.OK(s.Sync(h.Ctx))
}

// borrow has one GPU add 3 to HIP's memory and the other 4, and returns when it is HIP's alone again.
func (h hip) borrow(from export.Descriptor) {
	h.Helper()
	released := make(chan struct{})
	b := rig.Must(h.Dev.Import(h.Ctx, from, device.ImportParams{Released: func() { close(released) }}))(h)
	h.addInPlace(b, 3, 0)
	h.addInPlace(b, 4, 1)
	h.OK(b.Close())
	select {
	case <-released:
	case <-h.Ctx.Done():
		h.Fatal("the import was not released")
	}
}

func (h hip) copiesFromOurs() {
	x := h.Vector(0)
	h.addInPlace(x, 100, 0)
	whole, part := h.export(x), h.export(rig.Must(x.Subspan(4*5, 4*3))(h))
	h.OK(x.Close())
	read := func(ours export.Descriptor) []uint32 {
		theirs := h.malloc(ours.Length)
		h.copyOnDevice(theirs, ours)
		return h.download(theirs)
	}
	assert.Equal(h, rig.Ramp(100), read(whole))
	assert.Equal(h, []uint32{105, 106, 107}, read(part))
}

func (h hip) copiesIntoOurs() {
	x, theirs, want := h.Vector(0), h.malloc(4*2), rig.Ramp(1)
	h.upload(theirs.Address, []uint32{70, 80})
	h.copyOnDevice(h.export(rig.Must(x.Subspan(4*5, 4*2))(h)), theirs)
	h.addInPlace(x, 1, 0)
	want[5], want[6] = 71, 81
	assert.Equal(h, want, h.Read(h.Stream(), x))
}

// ROCr cuts the small allocation from a block that it shares with others.
func (h hip) lendsDeviceMemory() {
	for size, offset := range map[int64]uint64{4096: 0, 4 << 20: 260} {
		theirs := h.malloc(size)
		theirs.Address, theirs.Length = theirs.Address+offset, 4*rig.Items
		h.upload(theirs.Address, rig.Ramp(10))
		h.borrow(theirs)
		assert.Equal(h, rig.Ramp(17), h.download(theirs))

		theirs.Length = 1 << 30
		_, err := h.Dev.Import(h.Ctx, theirs, device.ImportParams{})
		assert.ErrorIs(h, err, hal.ErrOutOfRange)
	}
}

func (h hip) lendsPinnedMemory() {
	var base uintptr
	h.call("hipHostMalloc", ffi.Ref(&base), ffi.Int(4096), ffi.Int(0))
	defer h.call("hipHostFree", ffi.Int(base))
	values := ffi.Array[uint32](base+260, rig.Items)
	copy(values, rig.Ramp(10))
	theirs := export.Descriptor{Type: export.HostPointer, Host: ffi.Array[byte](base+260, 4*rig.Items)}
	h.borrow(theirs)
	assert.Equal(h, rig.Ramp(17), values)

	// The end of our import leaves the memory mapped for HIP.
	onDevice := h.malloc(4 * rig.Items)
	h.upload(onDevice.Address, values)
	assert.Equal(h, rig.Ramp(17), h.download(onDevice))

	_, err := h.Dev.Import(h.Ctx, theirs, device.ImportParams{Flags: hal.Uncached})
	assert.ErrorIs(h, err, hal.ErrMemoryType)
}

func (h hip) agreesOnTheDeviceID() {
	for gpu, info := range h.Dev.Info().GPUs {
		managed := rig.Must(dlpack.Export(h.Allocate(4, buffer.Params{GPU: gpu}), dlpack.Layout{Type: dlpack.Uint32}, dlpack.Params{}))(h)
		tensor := rig.Must(managed.Tensor())(h)
		managed.Delete()
		var id int32
		h.call("hipDeviceGetByPCIBusId", ffi.Ref(&id), ffi.String(info.PCI))
		assert.Equal(h, dlpack.Device{Type: dlpack.ROCm, ID: int(id)}, tensor.Device)
	}
}
