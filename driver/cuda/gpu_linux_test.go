package cuda_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/cts"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/device/devicetest"
	"github.com/gohal/gohal/driver/cuda"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/export"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/ffi"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

const kernelFile = "testdata/kernels.ptx"

// needGPU skips in CI too, which has no NVIDIA GPU.
func needGPU(t testing.TB) {
	t.Helper()
	_, err := cuda.New().Devices(t.Context(), hal.URI{})
	if errors.Is(err, hal.ErrNoRuntime) || errors.Is(err, hal.ErrNoDevice) {
		t.Skip("needs an NVIDIA GPU:", err)
	}
	require.NoError(t, err)
}

// rig is a device with the tests' kernels, a stream and a counter.
type rig struct {
	testing.TB
	dev             *device.Device
	stream          *device.Stream
	kernels         *executable.Executable
	spin, add, fail *executable.Function
	counter         *buffer.Buffer
}

func newRig(t testing.TB, file string, options ...device.Option) *rig {
	t.Helper()
	needGPU(t)
	r := &rig{TB: t}
	var err error
	r.dev, err = device.Open(t.Context(), "cuda://0", options...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, r.dev.Close()) })
	r.stream, err = r.dev.NewStream()
	require.NoError(t, err)
	r.kernels, err = r.dev.Load(t.Context(), executable.File(file))
	require.NoError(t, err)
	for name, f := range map[string]**executable.Function{"spin": &r.spin, "add": &r.add, "fail": &r.fail} {
		*f, err = r.kernels.Function(name)
		require.NoError(t, err)
	}
	r.counter, err = device.Upload(t.Context(), r.dev, []uint32{0})
	require.NoError(t, err)
	return r
}

var (
	single  = command.Groups(1).Size(1)
	padding = make([]byte, 12)
)

// raise adds 6 to a counter.
func (r *rig) raise(e command.Encoder, counter command.Arg) error {
	return e.Dispatch(r.Context(), r.add, command.Groups(1).Size(2, 3), r.addArgs(counter)...)
}

func (*rig) addArgs(counter command.Arg) []command.Arg {
	return []command.Arg{counter, command.Value(uint32(1)), command.Value(0.0), command.Bytes(padding)}
}

func (r *rig) count() uint32 {
	var count [1]uint32
	require.NoError(r, device.Read(r.Context(), r.stream, r.counter, count[:]))
	return count[0]
}

// busy is how long occupy keeps the stream from moving.
const busy = 2 * time.Second

func (r *rig) occupy() {
	require.NoError(r, r.stream.Dispatch(r.Context(), r.spin, single, command.Value(int64(busy))))
}

func TestConformance(t *testing.T) {
	needGPU(t)
	cts.Run(t, cts.Config{URI: "cuda"})
}

func TestBinariesFromNVIDIAsCompilerRun(t *testing.T) {
	target := newRig(t, kernelFile).dev.Info().GPUs[0].Target
	if _, err := exec.LookPath("nvcc"); err != nil {
		t.Skip(err)
	}
	for _, format := range []string{"cubin", "fatbin"} {
		t.Run(format, func(t *testing.T) {
			compile := func(target string) string {
				file := filepath.Join(t.TempDir(), format)
				out, err := exec.CommandContext(t.Context(), "nvcc", "--"+format, "-arch="+target, "-o", file, kernelFile).CombinedOutput()
				require.NoError(t, err, "%s", out)
				return file
			}
			file := compile(target)
			r := newRig(t, file)
			names, err := r.kernels.Names()
			require.NoError(t, err)
			assert.Equal(t, []string{"add", "fail", "spin"}, names)
			assert.Equal(t, []hal.Param{
				{Kind: hal.ParamUntyped, Offset: 0, Size: 8}, {Kind: hal.ParamValue, Offset: 8, Size: 4},
				{Kind: hal.ParamUntyped, Offset: 16, Size: 8}, {Kind: hal.ParamValue, Offset: 24, Size: 12},
			}, r.add.Info().Params)
			// Only CUDA knows a binary's required size, and its refusal leaves the stream working.
			assert.ErrorIs(t, r.stream.Dispatch(t.Context(), r.add, command.Groups(1).Size(7), r.addArgs(command.Buffer(r.counter))...), hal.ErrInvalidArgument)
			require.NoError(t, r.raise(r.stream, command.Buffer(r.counter)))
			assert.EqualValues(t, 6, r.count())

			whole, err := os.ReadFile(file)
			require.NoError(t, err)
			for length := range len(whole) {
				_, err := r.dev.Load(t.Context(), executable.Bytes(whole[:length]))
				require.ErrorIs(t, err, hal.ErrMalformed, "the first %d of %d bytes", length, len(whole))
			}
			if target != "sm_121" {
				_, err = r.dev.Load(t.Context(), executable.File(compile("sm_121")))
				assert.ErrorIs(t, err, hal.ErrIncompatible)
			}
		})
	}
}

func TestWrongPTXIsRefusedWithTheReason(t *testing.T) {
	needGPU(t)
	dev := devicetest.Open(t, "cuda")
	sound, err := os.ReadFile(kernelFile)
	require.NoError(t, err)
	for _, tc := range []struct {
		old, new, words string
		want            error
	}{
		{"trap;", "trip;", "trip", hal.ErrMalformed},
		{"sm_70", "sm_900", "sm_900", hal.ErrIncompatible},
		{".version 7.0", ".version 99.0", "99.0", hal.ErrIncompatible},
	} {
		_, err := dev.Load(t.Context(), executable.Bytes(bytes.Replace(sound, []byte(tc.old), []byte(tc.new), 1)))
		assert.ErrorIs(t, err, tc.want)
		assert.ErrorContains(t, err, tc.words)
	}
}

func TestAFaultLosesTheDeviceAndNotTheProcess(t *testing.T) {
	for kind, cause := range map[hal.FaultKind]func(*rig) error{
		hal.FaultMemory: func(r *rig) error { return r.raise(r.stream, command.Pointer(16)) },
		hal.FaultTrap:   func(r *rig) error { return r.stream.Dispatch(r.Context(), r.fail, single) },
	} {
		t.Run(string(kind), func(t *testing.T) {
			if needGPU(t); !testenv.InSubprocess(t) {
				return
			}
			r := newRig(t, kernelFile)
			require.NoError(t, cause(r))
			var fault *hal.FaultError
			require.ErrorAs(t, r.stream.Sync(t.Context()), &fault)
			assert.Equal(t, kind, fault.Kind, fault)
			assert.Len(t, fault.Kernels, 1)
			assert.NotContains(t, fault.Error(), "at address")
			assert.ErrorIs(t, r.raise(r.stream, command.Buffer(r.counter)), hal.ErrDeviceLost)
			assert.NoError(t, r.dev.Close())
			_, err := device.Open(t.Context(), "cuda")
			assert.ErrorIs(t, err, hal.ErrDeviceLost)
		})
	}
}

func cpuTime(t *testing.T) time.Duration {
	t.Helper()
	var usage unix.Rusage
	require.NoError(t, unix.Getrusage(unix.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func TestWaitingUsesNoCPU(t *testing.T) {
	r := newRig(t, kernelFile)
	r.occupy()
	before := cpuTime(t)
	require.NoError(t, r.stream.Sync(t.Context()))
	assert.Less(t, cpuTime(t)-before, busy/10)
}

// Were a call to block in CUDA, it would miss its deadline and come back only after the kernel.
func TestAFullStreamHoldsBackTheCallerAndNotCUDA(t *testing.T) {
	needGPU(t)
	replay := func(r *rig, commands int) func(context.Context, int) error {
		list, err := r.dev.Record(command.Options{InOrder: true}, func(rec *command.Recorder) error {
			slot, err := rec.Slot(4)
			for i := 0; i < commands && err == nil; i++ {
				err = r.raise(rec, command.Buffer(slot))
			}
			return err
		})
		require.NoError(r, err)
		other := r.allocate(4, hal.DeviceLocal)
		return func(ctx context.Context, i int) error {
			return r.stream.Execute(ctx, list, []*buffer.Buffer{r.counter, other}[i%2])
		}
	}
	for name, prepare := range map[string]func(*rig) func(context.Context, int) error{
		"fill": func(r *rig) func(context.Context, int) error {
			return func(ctx context.Context, _ int) error { return r.stream.Fill(ctx, r.counter, command.Pattern{}) }
		},
		"update": func(r *rig) func(context.Context, int) error {
			target, data := r.allocate(hal.MaxUpdateBytes, hal.DeviceLocal), make([]byte, hal.MaxUpdateBytes)
			return func(ctx context.Context, _ int) error { return r.stream.Update(ctx, target, data) }
		},
		"both engines": func(r *rig) func(context.Context, int) error {
			target, source := r.allocate(1<<20, hal.DeviceLocal), r.allocate(1<<20, hal.HostPinned)
			return func(ctx context.Context, _ int) error {
				err := errors.Join(r.stream.Copy(ctx, target, source), r.stream.Fill(ctx, target, command.Pattern{}))
				_, markErr := r.stream.Mark(ctx)
				return errors.Join(err, markErr)
			}
		},
		"short list": func(r *rig) func(context.Context, int) error { return replay(r, 2) },
		"long list":  func(r *rig) func(context.Context, int) error { return replay(r, hal.MaxCommands) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, kernelFile)
			submit := prepare(r)
			r.occupy()
			running, err := r.stream.Mark(t.Context())
			require.NoError(t, err)
			ctx, cancel := context.WithTimeout(t.Context(), busy/4)
			defer cancel()
			for i := 0; err == nil; i++ {
				err = submit(ctx, i)
			}
			assert.ErrorIs(t, err, context.DeadlineExceeded)
			assert.ErrorIs(t, running.Wait(ctx), context.DeadlineExceeded)
			assert.NoError(t, r.stream.Sync(t.Context()))
		})
	}
}

func (r *rig) allocate(size int64, memory hal.MemoryType) *buffer.Buffer {
	b, err := r.dev.Allocate(r.Context(), size, buffer.Params{Type: memory})
	require.NoError(r, err)
	return b
}

func TestCloseLeavesARunningKernelItsMemory(t *testing.T) {
	const size = 1 << 30
	watcher := newRig(t, kernelFile)
	free := func() int64 {
		bytes, err := watcher.dev.FreeMemory()
		assert.NoError(t, err)
		return bytes
	}
	r := newRig(t, kernelFile, device.WithCloseGrace(0))
	target := r.allocate(size, hal.DeviceLocal)
	held := free()
	r.occupy()
	require.NoError(t, r.raise(r.stream, command.Buffer(target)))
	require.NoError(t, r.dev.Close())
	assert.Less(t, free(), held+size/2, "Close waited for the kernel, or freed its memory")
	assert.Eventually(t, func() bool { return free() > held+size/2 }, 5*busy, 10*time.Millisecond)
	require.NoError(t, watcher.raise(watcher.stream, command.Buffer(watcher.counter)))
	assert.EqualValues(t, 6, watcher.count())
}

func TestTwoDevicesShareAPin(t *testing.T) {
	first, second, host := newRig(t, kernelFile), newRig(t, kernelFile), make([]byte, 4<<10)
	pin := func(r *rig, host []byte) (*buffer.Buffer, error) {
		return r.dev.Import(t.Context(), export.Descriptor{Type: export.HostPointer, Host: host}, device.ImportParams{})
	}
	_, err := pin(first, host[:64])
	require.NoError(t, err)
	_, err = pin(second, host[32:96])
	assert.ErrorIs(t, err, hal.ErrInvalidArgument)
	inner, err := pin(second, host[8:12])
	require.NoError(t, err)
	require.NoError(t, first.dev.Close())
	require.NoError(t, errors.Join(second.raise(second.stream, command.Buffer(inner)), second.stream.Sync(t.Context()), inner.Close()))
	assert.EqualValues(t, 6, host[8])
	_, err = pin(second, host)
	assert.NoError(t, err, "the last user did not unpin")
}

func TestNoContextIsLeftOnTheThread(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	r := newRig(t, kernelFile)
	require.NoError(t, r.raise(r.stream, command.Buffer(r.counter)))
	library, err := ffi.Open("libcuda.so.1")
	require.NoError(t, err)
	current := uintptr(1)
	require.Zero(t, uint32(library.Func("cuCtxGetCurrent").Call(ffi.Ref(&current))))
	assert.Zero(t, current)
}

func TestDispatchAllocatesNothing(t *testing.T) {
	if testenv.Race {
		t.Skip("calls into C allocate under the race detector")
	}
	r := newRig(t, kernelFile)
	ctx, args := t.Context(), r.addArgs(command.Buffer(r.counter))
	const runs = 5000
	var err error
	assert.Zero(t, testing.AllocsPerRun(runs, func() {
		err = cmp.Or(err, r.stream.Dispatch(ctx, r.add, command.Groups(1), args...))
	}))
	require.NoError(t, err)
	assert.EqualValues(t, 6*(runs+1), r.count())
}

func BenchmarkDispatch(b *testing.B) {
	r := newRig(b, kernelFile)
	ctx, args := b.Context(), r.addArgs(command.Buffer(r.counter))
	for b.Loop() {
		if err := r.stream.Dispatch(ctx, r.add, command.Groups(1), args...); err != nil {
			b.Fatal(err)
		}
	}
	assert.EqualValues(b, 6*b.N, r.count())
}
