package cuda_test

import (
	"bytes"
	"errors"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/cts"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/export"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/ffi"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

// foreign is other CUDA code in the process. It has the test's thread, with GPU 0's context current.
type foreign struct {
	*testing.T
	library ffi.Library
}

func newForeign(t *testing.T) foreign {
	t.Helper()
	needGPU(t)
	runtime.LockOSThread() // The thread ends with the test, and takes its context along.
	library, err := ffi.Open("libcuda.so.1")
	require.NoError(t, err)
	f := foreign{t, library}
	var context uintptr
	f.call("cuDevicePrimaryCtxRetain", ffi.Ref(&context), ffi.Int(0))
	f.call("cuCtxSetCurrent", ffi.Int(context))
	return f
}

func (f foreign) call(symbol string, args ...ffi.Arg) {
	f.Helper()
	require.Zero(f, int(uint32(f.library.Func(symbol).Call(args...))), symbol)
}

// capture captures a graph in the default mode, which restricts every thread, while work runs.
func (f foreign) capture(streamFlags int, work func()) {
	const global = 0
	var stream, graph uintptr
	f.call("cuStreamCreate", ffi.Ref(&stream), ffi.Int(streamFlags))
	f.call("cuStreamBeginCapture_v2", ffi.Int(stream), ffi.Int(global))
	defer func() {
		f.call("cuStreamEndCapture", ffi.Int(stream), ffi.Ref(&graph))
		f.call("cuGraphDestroy", ffi.Int(graph))
		f.call("cuStreamDestroy_v2", ffi.Int(stream))
	}()
	work()
}

// A launch of this kernel makes CUDA enlarge the memory for stacks.
const deepPTX = `.version 7.0
.target sm_70
.address_size 64
.visible .global .u32 depth = 7;
.visible .entry deep(.param .u64 index)
{
	.local .align 4 .b8 stack[8192];
	.reg .u64 %base, %at;
	.reg .u32 %word;
	ld.param.u64 %at, [index];
	mov.u64 %base, stack;
	add.u64 %at, %base, %at;
	st.local.u32 [%at], 9;
	ld.local.u32 %word, [stack];
	st.global.u32 [depth], %word;
	ret;
}`

func TestAForeignCaptureSurvives(t *testing.T) {
	for name, work := range map[string]func(*rig) error{
		"wait": func(r *rig) error {
			return errors.Join(r.stream.Dispatch(r.Context(), r.spin, single, command.Value(int64(50*time.Millisecond))), r.stream.Sync(r.Context()))
		},
		"allocate and free": func(r *rig) error {
			return errors.Join(r.allocate(1<<30, hal.DeviceLocal).Close(), r.allocate(1<<28, hal.HostPinned).Close())
		},
		"pin": func(r *rig) error {
			b, err := r.dev.Import(r.Context(), export.Descriptor{Type: export.HostPointer, Host: make([]byte, 1<<20)}, device.ImportParams{})
			require.NoError(r, err)
			return b.Close()
		},
		"load and launch": func(r *rig) error {
			exe, err := r.dev.Load(r.Context(), executable.Bytes([]byte(deepPTX)))
			require.NoError(r, err)
			deep, err := exe.Function("deep")
			require.NoError(r, err)
			require.Greater(r, deep.Info().PrivateBytes, uint32(4096))
			return errors.Join(r.stream.Dispatch(r.Context(), deep, single, command.Value(int64(0))), r.stream.Sync(r.Context()), exe.Close())
		},
	} {
		for stream, flags := range map[string]int{"blocking": 0, "non-blocking": 1} {
			t.Run(name+"/"+stream, func(t *testing.T) {
				if needGPU(t); !testenv.InSubprocess(t) {
					return
				}
				f := newForeign(t)
				f.capture(flags, func() {
					r := newRig(t, kernelFile) // The first in the process, which loads the driver's own kernels.
					require.NoError(t, work(r))
					require.NoError(t, r.raise(r.stream, command.Buffer(r.counter)))
					assert.EqualValues(t, 6, r.count())
					require.NoError(t, r.dev.Close())
				})
			})
		}
	}
}

func TestConformanceDuringAForeignCapture(t *testing.T) {
	if needGPU(t); !testenv.InSubprocess(t) {
		return
	}
	newForeign(t).capture(1, func() { cts.Run(t, cts.Config{URI: "cuda"}) })
}

func TestAThreadGetsItsCaptureModeBack(t *testing.T) {
	const threadLocal = 1
	f, mode := newForeign(t), uint32(threadLocal)
	f.call("cuThreadExchangeStreamCaptureMode", ffi.Ref(&mode))
	r := newRig(t, kernelFile)
	require.NoError(t, r.raise(r.stream, command.Buffer(r.counter)))
	assert.EqualValues(t, 6, r.count())
	_, err := r.dev.Load(t.Context(), executable.Bytes(bytes.Replace([]byte(deepPTX), []byte("ret"), []byte("rat"), 1)))
	require.ErrorIs(t, err, hal.ErrMalformed)
	f.call("cuThreadExchangeStreamCaptureMode", ffi.Ref(&mode))
	assert.EqualValues(t, threadLocal, mode)
}

func (r *rig) adopt(address uint64, length int64) error {
	b, err := r.dev.Import(r.Context(), export.Descriptor{Type: export.DevicePointer, Address: address, Length: length}, device.ImportParams{})
	if err != nil {
		return err
	}
	// The GPU faults if a part of the range is not its to use.
	return errors.Join(r.stream.Fill(r.Context(), b, command.Pattern{}), r.stream.Sync(r.Context()), b.Close())
}

func TestAnAdoptedRangeEndsAtAHole(t *testing.T) {
	if needGPU(t); !testenv.InSubprocess(t) {
		return
	}
	const page, pinned, onDevice, readWrite = 2 << 20, 1, 1, 3
	f, r := newForeign(t), newRig(t, kernelFile)
	// Pages 0, 1 and 3 are usable, 2 is a hole, and 4 is mapped without access.
	var base uint64
	f.call("cuMemAddressReserve", ffi.Ref(&base), ffi.Int(6*page), ffi.Int(0), ffi.Int(0), ffi.Int(0))
	for _, i := range []uint64{0, 1, 3, 4} {
		var handle uint64
		properties, access := [8]uint32{pinned, 0, onDevice}, [3]uint32{onDevice, 0, readWrite}
		f.call("cuMemCreate", ffi.Ref(&handle), ffi.Int(page), ffi.Ref(&properties), ffi.Int(0))
		f.call("cuMemMap", ffi.Int(base+i*page), ffi.Int(page), ffi.Int(0), ffi.Int(handle), ffi.Int(0))
		if i != 4 {
			f.call("cuMemSetAccess", ffi.Int(base+i*page), ffi.Int(page), ffi.Ref(&access), ffi.Int(1))
		}
	}
	assert.NoError(t, r.adopt(base+4, 2*page-4))
	assert.NoError(t, r.adopt(base+3*page, page))
	assert.ErrorIs(t, r.adopt(base+2*page, 4), hal.ErrNotFound)
	assert.ErrorIs(t, r.adopt(base+4, 2*page), hal.ErrOutOfRange)
	assert.ErrorIs(t, r.adopt(base, 4*page), hal.ErrOutOfRange)
	assert.ErrorIs(t, r.adopt(base+3*page, page+4), hal.ErrOutOfRange)
}

func TestEveryKindOfAllocationIsAdoptedWhole(t *testing.T) {
	const size, attachGlobal = 70<<20 + 4, 1
	f, r := newForeign(t), newRig(t, kernelFile)
	for allocate, free := range map[string]string{
		"cuMemAlloc_v2": "cuMemFree_v2", "cuMemAllocManaged": "cuMemFree_v2", "cuMemAllocAsync": "cuMemFree_v2", "cuMemAllocHost_v2": "cuMemFreeHost",
	} {
		var address uint64
		// To cuMemAllocAsync the third argument is the legacy stream. The rest ignore it.
		f.call(allocate, ffi.Ref(&address), ffi.Int(size), ffi.Int(attachGlobal))
		f.call("cuCtxSynchronize")
		assert.NoError(t, r.adopt(address, size), allocate)
		assert.ErrorIs(t, r.adopt(address+4, size), hal.ErrOutOfRange, allocate)
		f.call(free, ffi.Int(address))
	}
}
