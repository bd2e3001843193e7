package corpus

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/codeobject/codeobjecttest"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

func (r *rig) memoryObject() []byte {
	r.Helper()
	// Newer releases of clang need the flag for a destructor.
	return testenv.HIP(r, r.target, r.source("memory.hip"), "-fgpu-allow-device-init")
}

func (r *rig) memoryKernels() *executable.Executable {
	r.Helper()
	return r.load(r.memoryObject())
}

func TestDynamicLDS(t *testing.T) {
	on(t, everywhere, func(r *rig) {
		const fixed = 256
		limit := uint32(64 << 10)
		if r.target == "gfx950" {
			limit = 160 << 10
		}
		exe := r.memoryKernels()
		require.EqualValues(r, fixed, r.function(exe, "dynamic_lds").Info().SharedBytes)
		out := output[uint32](r, 4)

		err := r.stream.Dispatch(r.Context(), r.function(exe, "dynamic_lds"), single.Shared(int(limit)-fixed+1),
			command.Buffer(out), command.Value(uint32(0)))
		require.ErrorIs(r, err, hal.ErrOutOfRange)
		assert.ErrorContains(r, err, strconv.Itoa(int(limit)+1))
		assert.EqualValues(r, 0xfefefefe, download[uint32](r, out)[0], "the refused kernel ran")

		for _, dynamic := range []uint32{0, 1024, limit - fixed} {
			r.launch(exe, "dynamic_lds", single.Shared(int(dynamic)), command.Buffer(out), command.Value(dynamic/4))
			assert.Equal(r, []uint32{fixed/4 + 1000*dynamic/4, fixed + dynamic, fixed, dynamic}, download[uint32](r, out))
		}
	})
}

// The queue's scratch must grow for the second kernel, and still serve the first.
func TestScratch(t *testing.T) {
	on(t, everywhere, func(r *rig) {
		const groups, size = 5, 192
		exe := r.memoryKernels()
		assert.GreaterOrEqual(r, r.function(exe, "large_scratch").Info().PrivateBytes, uint32(16<<10))
		want := make([]uint32, groups*size)
		for id := range want {
			want[id] = uint32(16*id + 1)
		}
		for _, kernel := range []string{"small_scratch", "large_scratch", "small_scratch", "large_scratch"} {
			out := output[uint32](r, len(want))
			r.launch(exe, kernel, command.Groups(groups).Size(size), command.Buffer(out))
			assert.Equal(r, want, download[uint32](r, out), kernel)
		}
	})
}

func TestStack(t *testing.T) {
	recurse := func(r *rig, depth uint32) ([]uint32, error) {
		out, sums := output[uint32](r, 2), make([]uint32, 2)
		require.NoError(r, r.stream.Dispatch(r.Context(), r.function(r.memoryKernels(), "deep"), command.Groups(1).Size(2),
			command.Buffer(out), command.Value(depth)))
		return sums, device.Read(r.Context(), r.stream, out, sums)
	}
	on(t, everywhere, func(r *rig) {
		sums, err := recurse(r, 10)
		require.NoError(r, err)
		assert.Equal(r, []uint32{55, 66}, sums)

		out := output[int32](r, 2)
		r.launch(r.memoryKernels(), "through_pointer", command.Groups(1).Size(2), command.Buffer(out), command.Value(int32(9)))
		assert.Equal(r, []int32{18, 81}, download[int32](r, out))

		sums, err = recurse(open(r.T, r.platform, "&stack=32768"), 200)
		require.NoError(r, err)
		assert.Equal(r, []uint32{20100, 20301}, sums)
	})
	t.Run("overflow", func(t *testing.T) {
		on(t, native, func(r *rig) {
			_, err := recurse(r, 200)
			var fault *hal.FaultError
			require.ErrorAs(r, err, &fault)
			assert.ErrorContains(r, err, "deep")
		})
	})
}

func (r *rig) global(exe *executable.Executable, name string) *buffer.Buffer {
	r.Helper()
	b, err := exe.Global(name, 0)
	require.NoError(r, err)
	return b
}

func TestGlobals(t *testing.T) {
	on(t, withFixtures, func(r *rig) {
		image := codeobjecttest.Features(r, r.target)
		exe, other := r.load(image), r.load(image)
		table := r.global(exe, "table")
		assert.Equal(r, []int32{10, 20, 30, 40}, download[int32](r, table))
		assert.Equal(r, []uint64{r.address(table) + 8}, download[uint64](r, r.global(exe, "third")), "a relocated pointer")
		assert.Equal(r, make([]int32, 1000), download[int32](r, r.global(exe, "zeros")))

		require.NoError(r, device.Write(r.Context(), r.stream, table, []int32{1, 2, 3, 4}))
		out := output[int32](r, 3)
		r.launch(exe, "globals", single, command.Buffer(out))
		assert.Equal(r, []int32{3, 0, 7}, download[int32](r, out))
		r.launch(other, "globals", single, command.Buffer(out))
		assert.Equal(r, []int32{30, 0, 7}, download[int32](r, out), "each load has variables of its own")

		_, err := exe.Global("tabel", 0)
		assert.ErrorIs(r, err, hal.ErrNotFound)
	})
}

func TestConstructorsAndDestructors(t *testing.T) {
	on(t, withFixtures, func(r *rig) {
		exe := r.load(codeobjecttest.Features(r, r.target))
		assert.Equal(r, []int32{7}, download[int32](r, r.global(exe, "constructed")))
		names, err := exe.Names()
		require.NoError(r, err)
		assert.Equal(r, []string{"globals", "recurse", "reverse"}, names)
		_, err = exe.Function("amdgcn.device.init")
		assert.ErrorIs(r, err, hal.ErrNotFound)

		exe, out := r.memoryKernels(), upload(r, []int32{0})
		require.NoError(r, device.Write(r.Context(), r.stream, r.global(exe, "farewell"), []uint64{r.address(out)}))
		require.Equal(r, []int32{0}, download[int32](r, out))
		require.NoError(r, exe.Close())
		assert.Equal(r, []int32{99}, download[int32](r, out))
	})
}

func TestEachGPUHasItsOwnGlobals(t *testing.T) {
	r := open(t, native942, "&gpus=2")
	exe := r.load(codeobjecttest.Features(t, r.target))
	require.NoError(t, device.Write(t.Context(), r.stream, r.global(exe, "constructed"), []int32{1}))
	require.NoError(t, r.stream.Sync(t.Context()))
	second, err := exe.Global("constructed", 1)
	require.NoError(t, err)
	values, err := device.Download[int32](t.Context(), r.dev, second)
	require.NoError(t, err)
	assert.Equal(t, []int32{7}, values)
}
