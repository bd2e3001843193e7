package main

import (
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/driver/amdgpu"
)

func TestDevicesListsEveryDriver(t *testing.T) {
	halctl(t, "devices", "-d", virtualDriver).ok(t)
	text := halctl(t, "devices").ok(t)
	assert.Regexp(t, `(?m)^local +ready`, text)
	assert.Regexp(t, `(?m)^vgpu://gfx1100 +virtual +0 +1 +gfx1100 +32 `, text)
	assert.Regexp(t, `(?m)^locked://3 +unusable +3 +4 +gfx1030 \(really gfx1035\)`, text)
	assert.Contains(t, text, "locked://3 cannot be used: permission denied")
	assert.Contains(t, text, "512 MiB set aside, and 8 GiB that it may borrow")
}

func TestDevicesOfOneDriver(t *testing.T) {
	report := decode[devicesReport](t, halctl(t, "devices", "--json", "-d", "vgpu://gfx942?vram=4GiB").ok(t))
	i := slices.IndexFunc(report.Devices, func(d deviceEntry) bool { return d.Target == "gfx942:sramecc+:xnack-" })
	require.NotEqual(t, -1, i)
	gpu := report.Devices[i]
	assert.Equal(t, int64(4<<30), gpu.Memory)
	assert.Equal(t, 64, gpu.WavefrontSize)
	assert.Regexp(t, `^GPU-[0-9a-f]{16} [0-9a-f]{4}:..:..\..$`, gpu.UUID+" "+gpu.PCI)
	for _, d := range report.Devices {
		assert.True(t, d.Virtual, d.URI)
	}
	assert.Equal(t, "4294967296\n", halctl(t, "-d", gpu.URI, "query", "hal.device::memory.total").ok(t), "the URI opens that device")

	halctl(t, "devices", "-d", "locked").fails(t, exitFailure, "no device that can be used")
}

func TestQuery(t *testing.T) {
	assert.Equal(t, "590850\n", halctl(t, "-d", virtual, "query", "hal.device::gfxip").ok(t)) // 0x090402
	assert.Regexp(t, `(?m)^hal.device::lds_size +65536$`, halctl(t, "-d", virtual, "query").ok(t))
	assert.JSONEq(t, `{"device": "vgpu://gfx1100", "values": {"hal.device::wavefront_size": 32}}`,
		halctl(t, "-d", "vgpu://gfx1100", "query", "--json", "hal.device::wavefront_size").ok(t))
	halctl(t, "-d", "local", "query", "hal.device::colour").fails(t, exitFailure, "not found", "lists the names")
}

func TestTheFlagOverridesTheVariable(t *testing.T) {
	t.Setenv(deviceVariable, " local ")
	assert.Equal(t, "1\n", halctl(t, "query", "hal.device.id::local").ok(t))
	assert.Len(t, decode[devicesReport](t, halctl(t, "devices", "--json").ok(t)).Devices, 1)
	t.Setenv(deviceVariable, "nonsense")
	halctl(t, "query").fails(t, exitUsage, deviceVariable)
	assert.Equal(t, "1\n", halctl(t, "-d", "local", "query", "hal.device.id::local").ok(t))
}

func TestDoctor(t *testing.T) {
	assert.Contains(t, halctl(t, "doctor", "-d", "local").ok(t), "opens as")
	got := halctl(t, "doctor", "-d", "locked", "--json")
	got.fails(t, exitFailure, "locked cannot be used")
	report := decode[doctorReport](t, got.stdout)
	assert.False(t, report.Usable)
	assert.Contains(t, report.Findings[0].Detail, "permission denied")
}

func TestNoVirtualGPUIsSwappedIn(t *testing.T) {
	refused := func(t *testing.T, why string, flags ...string) {
		for _, args := range [][]string{{"query"}, {"cts"}, {"bench"}, {"run", kernels, "spin", "--groups", "1"}} {
			got := halctl(t, append(args, flags...)...)
			got.fails(t, exitFailure, why, "-d vgpu://gfx942")
			assert.Empty(t, got.stdout)
		}
	}
	t.Run("locked", func(t *testing.T) { refused(t, "permission denied", "-d", "locked") })
	t.Run("absent", func(t *testing.T) {
		if _, err := device.List(t.Context(), defaultDevice); !errors.Is(err, amdgpu.ErrAbsent) {
			t.Skip("this machine has an AMD GPU")
		}
		refused(t, "no AMD GPU")
		assert.Contains(t, halctl(t, "devices").ok(t), "amdgpu offers nothing")
	})
}
