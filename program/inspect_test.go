package program_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/testenv"
	"github.com/gohal/gohal/program"
)

func inspect(t *testing.T, name string) *program.Description {
	t.Helper()
	d, err := program.Inspect(compiled(name))
	require.NoError(t, err)
	return d
}

func floats(name string, shape ...int) program.Param {
	return program.Param{Name: name, Kind: program.KindTensor, Type: hal.Float32, Shape: append([]int{}, shape...)}
}

func TestFunctions(t *testing.T) {
	s := newSession(t, "local")
	p := s.load("scale")
	want := program.Function{
		Name:    "main",
		Params:  []program.Param{floats("input0"), floats("input1", program.Dynamic, 3)},
		Results: []program.Param{floats("output0", program.Dynamic, 3)},
	}
	assert.Equal(t, []program.Function{want}, p.Functions())
	assert.Equal(t, p.Functions(), inspect(t, "scale").Functions)
	got, err := p.Function("main")
	require.NoError(t, err)
	assert.Equal(t, want, got)
	_, err = p.Function("mian")
	refused(t, err, hal.ErrNotFound, `"mian"`)

	var names []string
	for _, f := range s.load("linked", program.WithModule(compiled("library"))).Functions() {
		names = append(names, f.Name)
	}
	assert.ElementsMatch(t, []string{"main", "library.square"}, names)
}

func TestUndeclaredTypesAreFound(t *testing.T) {
	params, results := []program.Param{floats("input0", program.Dynamic, 2)}, []program.Param{floats("output0", program.Dynamic, 2)}
	want := []program.Function{{Name: "main$async", Params: params, Results: results, Async: true}, {Name: "main", Params: params, Results: results}}
	assert.Equal(t, want, inspect(t, "undeclared").Functions)
	assert.Equal(t, want, newSession(t, "local").load("undeclared").Functions())
}

func TestSignatures(t *testing.T) {
	var lines []string
	for _, name := range []string{"scale", "types", "async", "hal"} {
		for _, f := range inspect(t, name).Functions {
			lines = append(lines, f.String())
		}
	}
	assert.Subset(t, lines, []string{
		"main(input0 f32[], input1 f32[? 3]) (output0 f32[? 3])",
		"mask(input0 bool[5], input1 f32[5]) (output0 bool[5], output1 f32[5])",
		"scalars(input0 i32, input1 f32, input2 f32[]) (output0 i32, output1 f32, output2 f32[])",
		"checked(input0 f32[3], input1 i32) (output0 f32[3])",
		"at_least(input0 tensor, input1 i64)",
	})
}

func TestInspectListsDevices(t *testing.T) {
	hip := program.Target{Kind: "hip", Format: "rocm-hsaco-fb", Chip: "gfx942"}
	cpus := []program.Target{{Kind: "local", Format: "embedded-elf-x86_64", Chip: "generic"}, {Kind: "local", Format: "embedded-elf-arm_64", Chip: "generic"}}
	one := func(targets ...program.Target) []program.Device {
		return []program.Device{{Name: "__device_0", Targets: targets}}
	}
	for name, want := range map[string][]program.Device{
		"scale":              one(hip, cpus[0], cpus[1]),
		"scale.cuda":         one(program.Target{Kind: "cuda", Format: "cuda-nvptx-fb", Chip: "sm_60"}),
		"scale.amdgpu-chips": one(program.Target{Kind: "amdgpu", Format: "gfx942", Chip: "gfx942"}, program.Target{Kind: "amdgpu", Format: "gfx1100", Chip: "gfx1100"}),
		"two_devices.hip":    append(one(hip), program.Device{Name: "__device_1", GPU: 1, Targets: []program.Target{hip}}),
		"hal":                nil,
	} {
		assert.ElementsMatch(t, want, inspect(t, name).Devices, name)
	}
}

func TestInspectListsWeightsAndDependencies(t *testing.T) {
	affine := inspect(t, "affine")
	assert.ElementsMatch(t, []program.Weight{{Scope: "net", Key: "gain", Size: 12}, {Scope: "net", Key: "bias", Size: 12}}, affine.Weights)
	assert.ElementsMatch(t, []string{"hal", "io_parameters"}, affine.Dependencies)
	// It loads bytes 1 to 4 of gain, and 0 to 3 of bias.
	assert.ElementsMatch(t, []program.Weight{{Scope: "net", Key: "gain", Size: 5}, {Scope: "net", Key: "bias", Size: 4}}, inspect(t, "hal").Weights)
	assert.Empty(t, inspect(t, "scale").Weights)
	assert.Equal(t, "library", inspect(t, "library").Module)
	assert.Contains(t, inspect(t, "linked").Dependencies, "library")
}

func TestADescriptionIsJSON(t *testing.T) {
	for _, name := range []string{"affine", "hal", "types"} {
		text, err := json.Marshal(inspect(t, name))
		require.NoError(t, err, name)
		assert.Contains(t, string(text), `"functions":[{"name":`)
	}
}

func TestInspectRefusesWhatIsNoProgram(t *testing.T) {
	_, err := program.Inspect(executable.File("testdata/net.irpa"))
	assert.ErrorIs(t, err, program.ErrNotProgram)
	assert.ErrorIs(t, err, hal.ErrMalformed)

	_, err = program.Inspect(executable.Bytes(readProgram(t, "scale")[:1000]))
	assert.ErrorIs(t, err, hal.ErrMalformed)
	assert.NotErrorIs(t, err, program.ErrNotProgram)
}

func TestCompileFlagsGiveAProgramThatRuns(t *testing.T) {
	onURIs(t, []string{"local", "vgpu://gfx90a"}, func(s *session) {
		flags, err := program.CompileFlags(s.dev)
		require.NoError(s, err)
		assert.Regexp(s, `^--iree-hal-target-device=(local|hip)$`, flags[0])

		path := filepath.Join(s.TempDir(), "scale.vmfb")
		compile := testenv.IREE(s, "iree-compile", append(flags, "testdata/scale.mlir", "-o", path)...)
		compile.Stderr = os.Stderr
		require.NoError(s, compile.Run())
		p, err := program.Load(s.ctx, s.dev, executable.File(path))
		require.NoError(s, err)
		s.closeLater(p)
		s.play(p, scaleWorks)
	})
}
