package amdgpu_test

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/devtools/rig"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

const managedSource = `
#define MANAGED __attribute__((managed))
#define DEVICE __attribute__((device))
DEVICE int plain = 5;
MANAGED int total = 40;
MANAGED int zeros[1000];
MANAGED int *pointer = &plain;
MANAGED __attribute__((aligned(16384))) char letters[3] = {'a', 'b', 'c'};
MANAGED int constructed = 100;
DEVICE __attribute__((constructor)) void construct() { constructed++; }
DEVICE __attribute__((destructor)) void destruct() { constructed--; }
extern "C" __attribute__((global)) void bump() { zeros[999] = total += 2; }`

func TestManagedVariables(t *testing.T) {
	rig.OnPlatforms(t, func(t *testing.T, p rig.Platform) {
		if chip.ByName(p.Target).LLVM >= 22 {
			t.Skip("this chip's compiler refuses constructors on the device")
		}
		r := rig.Open(t, p.URI("gpus=2&check=on"))
		exe := closing(t, rig.Must(r.Dev.Load(r.Ctx, executable.Bytes(testenv.HIP(t, p.Target, managedSource))))(t))
		global := func(name string) *buffer.Buffer { return rig.Must(exe.Global(name, 1))(t) }
		bytes := func(name string) []byte { return closing(t, rig.Must(global(name).Map())(t)).Bytes() }
		address := func(b *buffer.Buffer) uint64 { return rig.Must(b.Address())(t) }
		bump := func(gpu int) {
			s := r.Stream(device.OnGPU(gpu))
			r.OK(s.Dispatch(r.Ctx, rig.Must(exe.Function("bump"))(t), command.Groups(1).Size(1)))
			r.OK(s.Sync(r.Ctx))
		}

		bump(0)
		bump(1)
		assert.Equal(t, []byte{44, 0, 0, 0}, bytes("total"), "the GPUs share one copy")
		bytes("total")[0] = 7
		bump(0)
		assert.Equal(t, append(make([]byte, 4*999), 9, 0, 0, 0), bytes("zeros"))
		assert.Equal(t, []byte{102, 0, 0, 0}, bytes("constructed"), "each GPU's constructor found it set")
		assert.Equal(t, "abc", string(bytes("letters")))
		assert.Zero(t, address(global("letters"))%16384)
		assert.Equal(t, address(rig.Must(exe.Global("plain", 0))(t)), binary.LittleEndian.Uint64(bytes("pointer")))

		assert.Equal(t, hal.HostPinned, global("total").Params().Type)
		assert.Equal(t, hal.DeviceLocal, global("plain").Params().Type)
		s := r.Stream(device.OnGPU(0))
		r.OK(s.Update(r.Ctx, global("total"), []byte{1, 2, 3, 4}))
		r.OK(s.Sync(r.Ctx))
		assert.Equal(t, []byte{1, 2, 3, 4}, bytes("total"))
		assert.Equal(t, address(global("total")), address(rig.Must(exe.Global("total", 0))(t)))
	})
}

func TestManagedVariablesAreFreedWithTheirExecutable(t *testing.T) {
	source := executable.Bytes(testenv.HIP(t, "gfx942", managedSource))
	machine := newMachine(t, gpusOf("gfx942"))
	dev := closing(t, rig.Must(device.OpenDriver(t.Context(), driverOn(machine, nil), nativeURI))(t))
	loadAndClose := func() { require.NoError(t, rig.Must(dev.Load(t.Context(), source))(t).Close()) }
	loadAndClose() // The driver's own kernels stay.
	before := machine.Stats().Live
	loadAndClose()
	assert.Equal(t, before, machine.Stats().Live)
}

func TestMoreManagedVariablesThanOneCommandBufferCanSet(t *testing.T) {
	var source strings.Builder
	for i := range hal.MaxCommands {
		fmt.Fprintf(&source, "__attribute__((managed)) int v%d = %[1]d;\n", i)
	}
	r := rig.Open(t, "vgpu://gfx942")
	exe := closing(t, rig.Must(r.Dev.Load(r.Ctx, executable.Bytes(testenv.HIP(t, "gfx942", source.String()))))(t))
	for _, i := range []int32{0, 999, hal.MaxCommands - 1} {
		variable := rig.Must(exe.Global(fmt.Sprint("v", i), 0))(t)
		assert.Equal(t, []int32{i}, rig.Must(device.Download[int32](r.Ctx, r.Dev, variable))(t))
	}
}
