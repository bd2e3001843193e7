package amdgpu_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/rig"
)

func TestLinksLeadToGPUsOutsideTheDevice(t *testing.T) {
	rig.OnPlatforms(t, func(t *testing.T, p rig.Platform) {
		config := gpusOf(p.Target, p.Target, p.Target)
		config.XGMI = true
		machine, uri := machineFor(t, p, config)
		uri.Path = "1"
		dev := closing(t, rig.Must(device.OpenDriver(t.Context(), driverOn(machine, nil), uri))(t))
		assert.Equal(t, []hal.Link{
			{To: 0, Kind: hal.LinkXGMI, Distance: 15, Bandwidth: 32e9}, {To: 2, Kind: hal.LinkXGMI, Distance: 15, Bandwidth: 32e9},
		}, dev.Info().Hardware[0].Links)
		assert.EqualValues(t, 1, rig.Must(dev.Query("hal.gpu.0::link.2.xgmi"))(t))

		dev.Info().Hardware[0].Links[0].To = 9
		assert.Zero(t, dev.Info().Hardware[0].Links[0].To, "the caller has a copy")
	})
}

func TestEachGPUHasItsOwnFreeMemory(t *testing.T) {
	const size = 256 << 20
	rig.Run(t, "gpus=2&vram=1GiB", func(r *rig.Rig) {
		b := rig.Must(r.Dev.Allocate(r.Ctx, size, buffer.Params{GPU: 1}))(r)
		defer func() { assert.NoError(r, b.Close()) }()
		idle, busy := rig.Must(r.Dev.Query("hal.gpu.0::memory.free"))(r), rig.Must(r.Dev.Query("hal.gpu.1::memory.free"))(r)
		assert.InDelta(r, size, idle-busy, 16<<20)
		assert.Equal(r, idle+busy, rig.Must(r.Dev.FreeMemory())(r))
	})
}
