package corpus

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/codeobject/codeobjecttest"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

// TestArguments runs every check on each way in which clang passes arguments.
func TestArguments(t *testing.T) {
	builds := []struct {
		name  string
		flags []string
	}{
		{"v4", []string{"-mcode-object-version=4"}},
		{"v5", nil},
		{"v6", []string{"-mcode-object-version=6", "-w"}},
		{"O0", []string{"-O0"}},
		{"preload", []string{"-mllvm", "-amdgpu-kernarg-preload-count=16"}},
	}
	checks := []struct {
		name string
		run  func(*rig, *executable.Executable)
	}{
		{"mixed", checkMixed},
		{"block", checkBlock},
		{"aggregates", checkAggregates},
		{"locals", checkLocals},
		{"geometry", checkGeometry},
		{"indirect", checkIndirect},
	}
	on(t, everywhere, func(r *rig) {
		for _, build := range builds {
			r.sub(build.name, func(r *rig) {
				image := testenv.OpenCL(r, r.target, r.source("arguments.cl"), build.flags...)
				if build.name == "v6" && r.rocr == testenv.ROCr5 {
					assert.ErrorContains(r, r.refusal(image, hal.ErrUnsupported), "version 6")
					return
				}
				exe := r.load(image)
				for _, check := range checks {
					r.sub(check.name, func(r *rig) { check.run(r, exe) })
				}
			})
		}
	})
}

var mixedResult = []int64{-3, -30000, 41, 250, 10, 65000, 43, -5, -1 << 40, 1}

func checkMixed(r *rig, exe *executable.Executable) {
	out, in := output[int64](r, len(mixedResult)), upload(r, []int32{41, 42, 43})
	r.launch(exe, "mixed", single,
		command.Value(int8(-3)), command.Buffer(out), command.Value(int16(-30000)), command.BufferRange(in, 0, 4),
		command.Value(uint8(250)), command.Value(2.5), command.Value(uint16(65000)), command.BufferRange(in, 8, 4),
		command.Value(float32(-1.25)), command.Value(int64(-1<<40)), command.Null())
	assert.Equal(r, mixedResult, download[int64](r, out))
}

func (r *rig) address(b *buffer.Buffer) uint64 {
	r.Helper()
	address, err := b.Address()
	require.NoError(r, err)
	return address
}

func checkBlock(r *rig, exe *executable.Executable) {
	out, in := output[int64](r, len(mixedResult)), upload(r, []int32{41, 42, 43})
	// Each parameter lies at its natural alignment, so here each takes 8 bytes.
	block := layOut(r, []int64{
		-3, int64(r.address(out)), -30000, int64(r.address(in)), 250, 0x4004 << 48, // 2.5
		65000, int64(r.address(in) + 8), 0xbfa00000, -1 << 40, 0, // -1.25
	})
	r.launch(exe, "mixed", single, command.Block(block))
	assert.Equal(r, mixedResult, download[int64](r, out))

	err := r.stream.Dispatch(r.Context(), r.function(exe, "mixed"), single, command.Block(block[:80]))
	assert.ErrorIs(r, err, hal.ErrInvalidArgument)
}

func checkAggregates(r *rig, exe *executable.Executable) {
	type record struct {
		Tag   int8
		_     [7]byte
		Wide  int64
		Three [3]int16
		_     [2]byte
	}
	out := output[int64](r, 11)
	r.launch(exe, "aggregates", single,
		command.Value(int8(1)), command.Bytes(layOut(r, record{Tag: -2, Wide: 3 << 40, Three: [3]int16{4, 0, -5}})),
		command.Bytes([]byte{6, 0, 7, 0}), command.Bytes(layOut(r, [16]int32{0: 8, 15: -9})),
		command.Buffer(out), command.Bytes(layOut(r, [2]int16{10, -11})))
	assert.Equal(r, []int64{1, -2, 3 << 40, 4, -5, 6, 7, 8, -9, 10, -11}, download[int64](r, out))
}

func checkLocals(r *rig, exe *executable.Executable) {
	out := output[int64](r, 4)
	r.launch(exe, "locals", command.Groups(1), command.Shared(5), command.Buffer(out), command.Shared(128), command.Shared(4))
	got := download[int64](r, out)
	assert.EqualValues(r, 2222, got[0], "the arrays overlap")
	assert.Zero(r, got[2]%128, "OpenCL aligns a long16 to its size")
	assert.Zero(r, got[3]%2)
}

func checkGeometry(r *rig, exe *executable.Executable) {
	for _, c := range []struct {
		grid command.Grid
		// want is the dimensions, then for each axis the groups, their size, the offset and the last id.
		want []uint32
	}{
		{command.Groups(3).Size(70), []uint32{1, 3, 70, 0, 209, 1, 1, 0, 0, 1, 1, 0, 0}},
		{command.Groups(2, 1).Size(4), []uint32{2, 2, 4, 0, 7, 1, 1, 0, 0, 1, 1, 0, 0}},
		{command.Groups(1).Size(2).Offset(1 << 20), []uint32{1, 1, 2, 1 << 20, 1<<20 + 1, 1, 1, 0, 0, 1, 1, 0, 0}},
		{command.Groups(2, 3, 4).Size(5, 6, 7).Offset(100, 200, 300), []uint32{3, 2, 5, 100, 109, 3, 6, 200, 217, 4, 7, 300, 327}},
	} {
		out := output[uint32](r, len(c.want))
		r.launch(exe, "geometry", c.grid, command.Buffer(out))
		assert.Equal(r, c.want, download[uint32](r, out))
	}
}

// checkIndirect replays one list with counts that a kernel computes.
func checkIndirect(r *rig, exe *executable.Executable) {
	counts, out := output[uint32](r, 3), output[uint32](r, 13)
	list, err := r.dev.Record(command.Options{}, func(rec *command.Recorder) error {
		grid := command.GroupsFrom(counts).Size(2, 3, 1).Offset(10, 0, 0)
		return rec.Dispatch(r.Context(), r.function(exe, "geometry"), grid, command.Buffer(out))
	})
	r.keep(list, err)
	replay := func(x, y, z uint32) []uint32 {
		require.NoError(r, r.stream.Dispatch(r.Context(), r.function(exe, "set_counts"), single,
			command.Buffer(counts), command.Value(x), command.Value(y), command.Value(z)))
		require.NoError(r, r.stream.Execute(r.Context(), list))
		return download[uint32](r, out)
	}
	assert.Equal(r, []uint32{3, 4, 2, 10, 17, 3, 3, 0, 8, 2, 1, 0, 1}, replay(4, 3, 2))
	last := []uint32{3, 1, 2, 10, 11, 2, 3, 0, 5, 5, 1, 0, 4}
	assert.Equal(r, last, replay(1, 2, 5))
	assert.Equal(r, last, replay(7, 0, 7), "an empty grid runs nothing")
}

func TestReflection(t *testing.T) {
	on(t, []platform{native942, native1100}, func(r *rig) {
		exe := r.openCL("arguments.cl", "-cl-kernel-arg-info")
		names, err := exe.Names()
		require.NoError(r, err)
		assert.Equal(r, []string{"mixed", "aggregates", "locals", "geometry", "set_counts"}, names)

		describe := func(kernel string) (params []string) {
			for _, p := range r.function(exe, kernel).Info().Params {
				params = append(params, fmt.Sprintf("%s %s: %v, %d at %d", p.Type, p.Name, p.Kind, p.Size, p.Offset))
			}
			return params
		}
		assert.Equal(r, []string{
			"char first: value, 1 at 0", "record r: value, 24 at 8", "uchar3 small: value, 4 at 32",
			"int16 large: value, 64 at 64", "long* out: buffer, 8 at 128", "short2 last: value, 4 at 136",
		}, describe("aggregates"))
		assert.Equal(r, []string{
			"char* five: shared, 4 at 0", "long* out: buffer, 8 at 8", "long16* wide: shared, 4 at 16", "short* two: shared, 4 at 20",
		}, describe("locals"))

		mixed := r.function(exe, "mixed").Info()
		out, in, table := mixed.Params[1], mixed.Params[3], mixed.Params[7]
		assert.Equal(r, []bool{false, true, true}, []bool{out.ReadOnly, in.ReadOnly, table.ReadOnly})
		assert.Equal(r, []bool{false, true}, []bool{out.Restrict, in.Restrict})
		assert.EqualValues(r, 88, mixed.ArgumentBytes)
		assert.Equal(r, map[string]uint32{"gfx942": 64, "gfx1100": 32}[r.target], mixed.WavefrontSize)

		locals := r.function(exe, "locals").Info()
		assert.Equal(r, [3]uint32{1, 1, 1}, locals.GroupSize)
		assert.GreaterOrEqual(r, locals.SharedBytes, uint32(3))
		assert.EqualValues(r, 128, locals.Params[2].Align)

		_, err = exe.Function("mixd")
		assert.ErrorIs(r, err, hal.ErrNotFound)
	})
}

// Hand-written metadata may declare any few hidden arguments, at any offset.
func TestPartialHiddenArguments(t *testing.T) {
	on(t, withFixtures, func(r *rig) {
		const first = 8 // of the argument block, in what the kernel echoes
		out := output[byte](r, 208)
		r.launch(r.load(codeobjecttest.PartialHidden(r, r.target)), "echo", command.Groups(3, 1).Size(1), command.Buffer(out))
		want := make([]byte, 208)
		want[201-first], want[205-first], want[207-first] = 3, 1, 2
		assert.Equal(r, want, download[byte](r, out))
	})
}
