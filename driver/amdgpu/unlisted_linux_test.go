package amdgpu_test

import (
	"bytes"
	"io/fs"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/driver/amdgpu"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/amd/codeobject/codeobjecttest"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/amd/hsa/native"
	"github.com/gohal/gohal/internal/sim"
)

func TestAChipThatTheTableLacksOpens(t *testing.T) {
	for name, want := range map[string]struct {
		waveSize  int
		groupsInY uint32
	}{"gfx943": {64, 1<<32 - 1}, "gfx1104": {32, 1<<32 - 1}, "gfx1299": {32, 65535}} {
		t.Run(name, func(t *testing.T) {
			require.False(t, chip.ByName(name).Listed())
			dev, err := device.Open(t.Context(), "vgpu://"+name)
			require.NoError(t, err)
			info := dev.Info()
			assert.Equal(t, name, info.GPUs[0].Target)
			assert.Equal(t, want.waveSize, info.GPUs[0].WavefrontSize)
			assert.Equal(t, want.groupsInY, info.Limits.Groups[1])
			assert.False(t, info.Capabilities.Has(hal.CapDeviceWaits))
			assert.NoError(t, dev.Close())
		})
	}
}

// successor is a virtual gfx942 whose kernel driver calls it a gfx943.
type successor struct {
	*sim.Machine
	topology fstest.MapFS
}

func (s *successor) Topology() fs.FS { return s.topology }

func newSuccessor(t *testing.T) *successor {
	t.Helper()
	machine, err := sim.New(sim.Config{GPUs: []sim.GPU{{Target: "gfx942"}}})
	require.NoError(t, err)
	s := &successor{Machine: machine, topology: fstest.MapFS{}}
	t.Cleanup(func() {
		assert.NoError(t, native.Release(s))
		assert.NoError(t, machine.Close())
	})
	// A kernel that knows a new chip states the save area. These are Linux's sizes for 38 units of an MI300X.
	const renamed = "gfx_target_version 90403\ncwsr_size 23203840\nctl_stack_size 12288\n"
	require.NoError(t, fs.WalkDir(machine.Topology(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(machine.Topology(), name)
		s.topology[name] = &fstest.MapFile{Data: bytes.Replace(data, []byte("gfx_target_version 90402\n"), []byte(renamed), 1)}
		return err
	}))
	return s
}

// successorCode is what a newer compiler would write for the gfx943: the ELF header has
// a processor number that the table lacks, and the metadata has the name.
func successorCode(t *testing.T) []byte {
	t.Helper()
	const flagsOffset = 48
	code := bytes.ReplaceAll(codeobjecttest.Features(t, "gfx942"), []byte("gfx942"), []byte("gfx943"))
	code[flagsOffset], code[flagsOffset+1] = 0xfe, 0x0e // sramecc+:xnack-
	return code
}

func TestAChipThatTheTableLacksRunsItsOwnCode(t *testing.T) {
	ctx := t.Context()
	driver := amdgpu.New().(hsa.Driver).On(newSuccessor(t), nil)
	dev, err := device.OpenDriver(ctx, driver, hal.URI{Driver: "amdgpu", Options: map[string]string{"runtime": "native"}})
	require.NoError(t, err)
	defer func() { assert.NoError(t, dev.Close()) }()
	require.Equal(t, "gfx943:sramecc+", dev.Info().GPUs[0].Target)

	exe, err := dev.Load(ctx, executable.Bytes(successorCode(t)))
	require.NoError(t, err)
	fibonacci, err := exe.Function("recurse") // it needs scratch, whose format follows from the version
	require.NoError(t, err)
	out, err := device.Upload(ctx, dev, []int32{0})
	require.NoError(t, err)
	stream, err := dev.NewStream()
	require.NoError(t, err)
	require.NoError(t, stream.Dispatch(ctx, fibonacci, command.Groups(1).Size(1), command.Buffer(out), command.Value(int32(10))))
	got := make([]int32, 1)
	require.NoError(t, device.Read(ctx, stream, out, got))
	assert.Equal(t, []int32{55}, got)
}

// knowing is a runtime that is newer than the table of chips, and takes generic code for its GPU.
type knowing struct{ hsa.Runtime }

func (k knowing) Describe(gpu int) hsa.Description {
	description := k.Runtime.Describe(gpu)
	description.ISAs = append(description.ISAs, "gfx11-generic")
	return description
}

func TestTheRuntimeNamesTheFamilyOfAChipThatTheTableLacks(t *testing.T) {
	for accepts, wrap := range map[bool]func(hsa.Runtime) hsa.Runtime{false: nil, true: func(r hsa.Runtime) hsa.Runtime { return knowing{r} }} {
		dev, err := device.OpenDriver(t.Context(), driverOn(newMachine(t, gpusOf("gfx1190")), wrap), nativeURI)
		require.NoError(t, err)
		assert.Equal(t, accepts, closing(t, dev).Accepts("gfx11-generic"))
	}
}
