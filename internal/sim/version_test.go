//go:build linux

package sim_test

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/sim/hostos"
)

func rigOfInterface(t *testing.T, minor uint32) *rig {
	t.Helper()
	config := gpus("gfx90a")
	config.InterfaceMinor = minor
	return newRig(t, config)
}

// The versions are those of the history in kfd_ioctl.h.
func TestAnIoctlNeedsTheInterfaceThatBroughtIt(t *testing.T) {
	for first, call := range map[uint32]func(*rig) error{
		5: func(r *rig) error { return try(r, &kfd.SetXNACKModeArgs{Enabled: -1}) },
		9: func(r *rig) error { return try(r, &kfd.AvailableMemoryArgs{GPUID: r.gpus[0].id}) },
		12: func(r *rig) error {
			args := kfd.ExportDMABufArgs{Handle: r.alloc(page, vram).handle}
			err := try(r, &args)
			if err == nil {
				hostos.Close(int(args.FD))
			}
			return err
		},
		13: func(r *rig) error { return try(r, &kfd.RuntimeEnableArgs{Mode: kfd.RuntimeEnableMode}) },
		15: func(r *rig) error {
			return try(r, &kfd.GEMVAArgs{Handle: r.gemHandle(r.alloc(page, vram)), Operation: kfd.VAMap, Address: 1 << 30, Size: page})
		},
	} {
		assert.ErrorIs(t, call(rigOfInterface(t, first-1)), syscall.EINVAL, "1.%d", first-1)
		assert.NoError(t, call(rigOfInterface(t, first)), "1.%d", first)
	}
}

// export returns a dma-buf that is closed when the test ends.
func (r *rig) export(b block) uint32 {
	fd := must(r, &kfd.ExportDMABufArgs{Handle: b.handle}).FD
	r.tb.Cleanup(func() { hostos.Close(int(fd)) })
	return fd
}

// gemHandle returns the first render node's handle to b.
func (r *rig) gemHandle(b block) uint32 {
	return must(r, &kfd.PrimeFDToHandleArgs{FD: int32(r.export(b))}).Handle
}

func TestEventsHaveAgesFromInterface14(t *testing.T) {
	for minor, want := range map[uint32]kfd.WaitResult{13: kfd.WaitTimeout, 14: kfd.WaitComplete} {
		r := rigOfInterface(t, minor)
		id := must(r, &kfd.CreateEventArgs{Type: kfd.EventSignal}).EventID
		must(r, &kfd.SetEventArgs{EventID: id})
		must(r, &kfd.ResetEventArgs{EventID: id})
		records := []kfd.EventData{{EventID: id}}
		*records[0].Age() = 1
		got, err := r.wait(records, 0, 0)
		require.NoError(t, err)
		assert.Equal(t, want, got, "1.%d", minor)
	}
}

func TestDebuggingNeedsFirmwareAndInterface(t *testing.T) {
	debugs := func(r *rig) bool { return properties(t, r.m, 1, "properties")["capability"]&kfd.CapDebugFirmware != 0 }
	assert.False(t, debugs(rigOfInterface(t, 12)))
	assert.True(t, debugs(rigOfInterface(t, 13)))

	config := gpus("gfx90a")
	config.GPUs[0].NoDebugFirmware = true
	r := newRig(t, config)
	assert.False(t, debugs(r))
	enable := kfd.RuntimeEnableArgs{Mode: kfd.RuntimeEnableMode}
	assert.NoError(t, try(r, &enable), "Linux leaves the firmware to the runtime")
	assert.ErrorIs(t, try(r, &enable), syscall.EBUSY)
	must(r, &kfd.RuntimeEnableArgs{})
	assert.NoError(t, try(r, &enable))
}
