package executable_test

import (
	"embed"
	"encoding/binary"
	"errors"
	"io/fs"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/device/devicetest"
	"github.com/gohal/gohal/driver/cuda"
	_ "github.com/gohal/gohal/driver/vgpu"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/rig"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

// tritonFiles is what testdata/triton_kernels.py wrote with Triton 3.9.0.
//
//go:embed testdata/triton
var tritonFiles embed.FS

// tritonRig is a device with Triton's kernels and a stream.
type tritonRig struct {
	*testing.T
	dev    *device.Device
	stream *device.Stream
	exe    *executable.Executable
}

func newTritonRig(t *testing.T, uri string, files fs.FS) *tritonRig {
	t.Helper()
	r := &tritonRig{T: t, dev: devicetest.Open(t, uri)}
	r.stream = keep(t, rig.Must(r.dev.NewStream())(t))
	r.exe = keep(t, rig.Must(r.dev.Load(t.Context(), executable.Triton(files)))(t))
	return r
}

func keep[T interface{ Close() error }](t *testing.T, resource T) T {
	t.Cleanup(func() { assert.NoError(t, resource.Close()) })
	return resource
}

// onTriton runs test on two virtual GPUs, and on an NVIDIA GPU if there is one with cubins.
func onTriton(t *testing.T, files fs.FS, test func(*tritonRig)) {
	for _, uri := range []string{"vgpu://gfx942?check=on", "vgpu://gfx1100", "cuda://0"} {
		t.Run(strings.ReplaceAll(uri, "://", "-"), func(t *testing.T) {
			if uri == "cuda://0" {
				gpus, err := cuda.New().Devices(t.Context(), hal.URI{})
				if errors.Is(err, hal.ErrNoRuntime) || errors.Is(err, hal.ErrNoDevice) || err == nil && gpus[0].GPU.Target != "sm_90" {
					t.Skip("needs an NVIDIA GPU of sm_90")
				}
			}
			test(newTritonRig(t, uri, files))
		})
	}
}

func (r *tritonRig) function(name string) *executable.Function {
	r.Helper()
	return rig.Must(r.exe.Function(name))(r)
}

func (r *tritonRig) tensor(element hal.ElementType, shape ...int) *buffer.Tensor {
	r.Helper()
	return keep(r.T, rig.Must(r.dev.AllocateTensor(r.Context(), element, shape...))(r))
}

// sevens returns 0, 1, ... 6, 0, 1 and so on, whose sums are exact.
func sevens(n int) []float32 {
	values := make([]float32, n)
	for i := range values {
		values[i] = float32(i % 7)
	}
	return values
}

func sum(values []float32) (total float32) {
	for _, v := range values {
		total += v
	}
	return total
}

func upload[T buffer.Element](r *tritonRig, values []T) *buffer.Tensor {
	r.Helper()
	return keep(r.T, rig.Must(device.UploadTensor(r.Context(), r.dev, values, len(values)))(r))
}

func read[T buffer.Element](r *tritonRig, t *buffer.Tensor) []T {
	r.Helper()
	return rig.Must(device.ReadTensor[T](r.Context(), r.stream, t))(r)
}

func totalArgs(y, x *buffer.Tensor, n int) []command.Arg {
	return []command.Arg{command.Tensor(y), command.Tensor(x), command.Value(int32(n)), command.Value(float32(0.5))}
}

func (r *tritonRig) checkTotal(f *executable.Function, grid command.Grid, n, summed int) {
	r.Helper()
	x, y := upload(r, buffer.FromFloat32[buffer.BFloat16](sevens(n))), r.tensor(hal.Float32)
	require.NoError(r, r.stream.Dispatch(r.Context(), f, grid, totalArgs(y, x, n)...))
	assert.Equal(r, []float32{sum(sevens(summed)) / 2}, read[float32](r, y))
}

func TestTritonKernelsNeedOnlyTheirGridAndArguments(t *testing.T) {
	onTriton(t, tritonFiles, func(r *tritonRig) {
		assert.Equal(r, []string{"narrow/total", "passed", "scratch", "tile", "wide/total"}, rig.Must(r.exe.Names())(r))
		r.checkTotal(r.function("narrow/total"), command.Groups(1), 2000, 256)
		r.checkTotal(r.function("wide/total"), command.Groups(1), 2000, 2000)

		wide, wave := r.function("wide/total"), uint32(r.dev.Info().GPUs[0].WavefrontSize)
		info := wide.Info()
		assert.Equal(r, "wide/total", info.Name)
		assert.Equal(r, [3]uint32{8 * wave, 1, 1}, info.GroupSize)
		assert.EqualValues(r, 8*4, info.SharedBytes, "a float for each warp")
		assert.EqualValues(r, 24, info.ArgumentBytes)
		assert.Equal(r, []hal.Param{
			{Name: "y", Type: "*f32", Kind: hal.ParamBuffer, Element: hal.Float32, Offset: 0, Size: 8},
			{Name: "x", Type: "*bf16", Kind: hal.ParamBuffer, Element: hal.BFloat16, Offset: 8, Size: 8, ReadOnly: info.Params[1].ReadOnly},
			{Name: "n", Type: "i32", Kind: hal.ParamValue, Element: hal.Signless32, Offset: 16, Size: 4},
			{Name: "scale", Type: "f32", Kind: hal.ParamValue, Element: hal.Float32, Offset: 20, Size: 4},
		}, info.Params)
		// A launch may repeat what the JSON says.
		r.checkTotal(wide, command.Groups(1).Size(8*int(wave)).Shared(32), 64, 64)
	})
}

func TestTritonVariantsMustBeToldApart(t *testing.T) {
	r := newTritonRig(t, "vgpu://gfx942", tritonFiles)
	_, err := r.exe.Function("total")
	assert.ErrorIs(t, err, hal.ErrInvalidArgument)
	assert.ErrorContains(t, err, `"narrow/total": num_warps=2, num_stages=2, shared=8, (*f32 y, *bf16 x, i32 n, f32 scale)`)
	assert.ErrorContains(t, err, `"wide/total": num_warps=8, num_stages=2, shared=32, (*f32 y, *bf16:16 x, i32:16 n, f32 scale)`)
	assert.Equal(t, "wide/total", r.function("testdata/triton/gfx942/wide/total").Name())

	for _, name := range []string{"", "de/total", "gfx1100/wide/total"} {
		_, err = r.exe.Function(name)
		assert.ErrorIs(t, err, hal.ErrNotFound)
		assert.ErrorContains(t, err, `for gfx942 there are "narrow/total", "passed"`)
	}
	_, err = r.exe.Global("total", 0)
	assert.ErrorIs(t, err, hal.ErrNotFound)
}

func TestTritonLaunchesThatBreakTheContractAreRefused(t *testing.T) {
	onTriton(t, tritonFiles, func(r *tritonRig) {
		wide, one := r.function("wide/total"), command.Groups(1)
		x, y := r.tensor(hal.BFloat16, 64), r.tensor(hal.Float32)
		good := totalArgs(y, x, 32)
		with := func(i int, arg command.Arg) []command.Arg { return slices.Replace(slices.Clone(good), i, i+1, arg) }
		address := rig.Must(x.Buffer().Address())(r)
		block := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(make([]byte, 8), address), 17)
		for message, launch := range map[string]struct {
			grid command.Grid
			args []command.Arg
		}{
			"the workgroup size is [64 1 1], and the kernel requires":                {one.Size(64), good},
			"asks for 16 bytes of shared memory, and the kernel was compiled for 32": {one.Shared(16), good},
			"asks for 64 bytes of shared memory":                                     {one.Shared(64), good},
			"6 arguments were given, and the kernel takes 4":                         {one, append(slices.Clone(good), command.Null(), command.Null())},
			"argument 1 (*bf16 x): invalid argument: the kernel takes *bf16, and the tensor is of f16": {
				one, with(1, command.Tensor(r.tensor(hal.Float16, 64)))},
			"is not aligned to 16 bytes, as the kernel was compiled to assume": {
				one, with(1, command.Tensor(rig.Must(x.Slice(1, 64))(r)))},
			"argument 1 (*bf16 x): invalid argument: the kernel was compiled for a multiple of 16": {one, with(1, command.Pointer(address+8))},
			"argument 1 (*bf16 x): invalid argument: the kernel takes a buffer":                    {one, with(1, command.Value(address))},
			"compiled for a multiple of 16, and got -8":                                            {one, with(2, command.Value(int32(-8)))},
			"compiled for a multiple of 16, and got 17":                                            {one, []command.Arg{command.Block(block)}},
			"the kernel takes i32, and the value is a float":                                       {one, with(2, command.Value(float32(32)))},
			"the kernel takes f32, and the value is an integer":                                    {one, with(3, command.Value(int32(1)))},
		} {
			err := r.stream.Dispatch(r.Context(), wide, launch.grid, launch.args...)
			assert.ErrorIs(r, err, hal.ErrInvalidArgument, message)
			assert.ErrorContains(r, err, message)
		}
		r.checkTotal(wide, one, 32, 32)
	})
}

func TestTritonChecksAllocateNothing(t *testing.T) {
	if testenv.Race {
		t.Skip("the race detector allocates")
	}
	r := newTritonRig(t, "vgpu://gfx942", tritonFiles)
	f, args := r.function("wide/total"), totalArgs(r.tensor(hal.Float32), r.tensor(hal.BFloat16, 16), 16)
	// An empty grid is checked like any other, and keeps the simulator out of the count.
	assert.Zero(t, testing.AllocsPerRun(1000, func() { _ = r.stream.Dispatch(t.Context(), f, command.Groups(0), args...) }))
}

func TestTritonPointerRangeIsChecked(t *testing.T) {
	r := newTritonRig(t, "vgpu://gfx942", tritonFiles)
	huge, y := r.tensor(hal.BFloat16, 1<<30), r.tensor(hal.Float32)
	err := r.stream.Dispatch(t.Context(), r.function("wide/total"), command.Groups(1), totalArgs(y, huge, 16)...)
	assert.ErrorIs(t, err, hal.ErrOutOfRange)
	assert.ErrorContains(t, err, "a buffer of up to 2147483647 bytes, and this has 2147483648")

	assert.NoError(t, r.stream.Dispatch(t.Context(), r.function("narrow/total"), command.Groups(0), totalArgs(y, huge, 16)...))
	shorter := rig.Must(huge.Slice(0, math.MaxInt32/2))(t)
	assert.NoError(t, r.stream.Dispatch(t.Context(), r.function("wide/total"), command.Groups(0), totalArgs(y, shorter, 16)...))
}

func TestTritonDivisibilityOfASlotIsCheckedWhenItIsBound(t *testing.T) {
	onTriton(t, tritonFiles, func(r *tritonRig) {
		x, y := upload(r, buffer.FromFloat32[buffer.BFloat16](sevens(64))), r.tensor(hal.Float32)
		list := keep(r.T, rig.Must(r.dev.Record(command.Options{}, func(recorder *command.Recorder) error {
			slot := rig.Must(buffer.NewTensor(rig.Must(recorder.Slot(64))(r), hal.BFloat16, 32))(r)
			return recorder.Dispatch(r.Context(), r.function("wide/total"), command.Groups(1), totalArgs(y, slot, 32)...)
		}))(r))
		assert.ErrorContains(r, r.stream.Execute(r.Context(), list, rig.Must(x.Slice(4, 64))(r).Buffer()), "is not aligned to 16 bytes")
		require.NoError(r, r.stream.Execute(r.Context(), list, rig.Must(x.Slice(8, 64))(r).Buffer()))
		assert.Equal(r, []float32{sum(sevens(64)[8:40]) / 2}, read[float32](r, y))
	})
}

func TestTritonContractIsCheckedAtEachExecution(t *testing.T) {
	onTriton(t, tritonFiles, func(r *tritonRig) {
		x, y := upload(r, buffer.FromFloat32[buffer.BFloat16](sevens(64))), r.tensor(hal.Float32)
		list := keep(r.T, rig.Must(r.dev.Record(command.Options{InOrder: true}, func(recorder *command.Recorder) error {
			slot := command.Buffer(rig.Must(recorder.Slot(128))(r))
			n, scale := rig.Must(command.Scalar[int32](recorder))(r), rig.Must(command.Scalar[float32](recorder))(r)
			total := func(name string, n, scale command.Arg) error {
				return recorder.Dispatch(r.Context(), r.function(name), command.Groups(1), command.Tensor(y), slot, n, scale)
			}
			assert.ErrorContains(r, total("wide/total", scale, scale), "the kernel takes i32, and the value is a float")
			assert.ErrorContains(r, total("wide/total", n, n), "the kernel takes f32, and the value is an integer")
			// Only the second assumes anything of n.
			return errors.Join(total("narrow/total", n, scale), total("wide/total", n, scale))
		}))(r))
		execute := func(x *buffer.Tensor, n int32) error {
			return r.stream.ExecuteArgs(r.Context(), list, command.Tensor(x), command.Value(n), command.Value(float32(3)))
		}
		assert.ErrorContains(r, execute(x, -8), "slot 1: dispatch wide/total: argument 2 (i32 n): invalid argument: the kernel was compiled for a multiple of 16, and got -8")
		assert.ErrorContains(r, execute(r.tensor(hal.Float16, 64), 16), "the kernel takes *bf16, and the tensor is of f16")
		for _, n := range []int32{16, 48} {
			require.NoError(r, execute(x, n))
			assert.Equal(r, []float32{3 * sum(sevens(int(n)))}, read[float32](r, y))
		}
	})
}

func TestTritonTensorDescriptors(t *testing.T) { onTriton(t, tritonFiles, checkDescriptors) }

func checkDescriptors(r *tritonRig) {
	const rows, tile = 48, 16 * 64
	values := sevens(rows * 64)
	want := []float32{sum(values[:tile]), sum(values[tile : 2*tile]), sum(values[2*tile:])}
	x, y := upload(r, values), r.tensor(hal.Float32, 3)
	require.NoError(r, r.stream.Dispatch(r.Context(), r.function("tile"), command.Groups(3), command.Tensor(y), command.Tensor(x), command.Value(int32(rows))))
	assert.Equal(r, want, read[float32](r, y))

	passed := r.function("passed")
	if r.dev.Info().GPUs[0].Target == "sm_90" {
		assert.EqualValues(r, 128, passed.Info().Params[1].Size, "a CUtensorMap")
		return
	}
	y = r.tensor(hal.Float32, 3)
	wide, narrow, no := command.Value[int64], command.Value[int32], command.Value(uint8(0))
	require.NoError(r, r.stream.Dispatch(r.Context(), passed, command.Groups(3), command.Tensor(y),
		command.Tensor(x), wide(rows), wide(64), wide(64), wide(1), no, no, narrow(rows), narrow(64), wide(64), wide(1)))
	assert.Equal(r, want, read[float32](r, y))
}

// TestNewestTritonCache reads a cache as Triton leaves it, with three chips and five kernels.
func TestNewestTritonCache(t *testing.T) {
	testenv.RequireFull(t)
	cache, build := t.TempDir(), testenv.NewestTriton(t, "testdata/triton_kernels.py", t.TempDir())
	build.Env = append(build.Env, "TRITON_CACHE_DIR="+cache)
	out, err := build.CombinedOutput()
	require.NoError(t, err, "%s", out)
	onTriton(t, os.DirFS(cache), func(r *tritonRig) {
		var variants int
		for _, name := range rig.Must(r.exe.Names())(r) {
			if strings.HasSuffix(name, "/total") {
				variants++
				r.checkTotal(r.function(name), command.Groups(1), 208, 208)
			}
		}
		assert.Equal(r, 2, variants)
		checkDescriptors(r)
		checkScratchOfLaunches(r)
	})
}
