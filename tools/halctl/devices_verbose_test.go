package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
)

func TestVerboseDevicesHaveDetailsAndLinks(t *testing.T) {
	const machine = virtual + "?gpus=2&vram=1GiB"
	text := halctl(t, "devices", "-v", "-d", machine).ok(t)
	for _, line := range []string{
		`  memory +1 GiB free of 1 GiB`, `  caches +L1 16 KiB, L2 8 MiB, lines of 128 B`, `  layout +XCDs 8, shader engines 32, .*`,
		`  pool +coarse-grained, 1 GiB, granule 4 KiB, .*`, `  ISAs +gfx942:sramecc\+:xnack-, gfx9-4-generic:.*`, `  query +hal.device::gfxip = 590850`,
		`LINKS FROM +TO GPU 0 +TO GPU 1\n\S+select=0\S* +- +pcie 32 GB/s \(distance 40\)\n\S+select=1\S* +pcie .* +-`,
	} {
		assert.Regexp(t, `(?m)^`+line+`$`, text)
	}
	assert.Regexp(t, `select=0\S* +- +no access`, halctl(t, "devices", "-v", "-d", machine+"&peer=off").ok(t))
	assert.NotContains(t, halctl(t, "devices", "-v", "-d", virtualDriver).ok(t), "LINKS", "these are machines of one GPU each")

	report := decode[devicesReport](t, halctl(t, "devices", "--verbose", "--json", "-d", machine).ok(t))
	require.Len(t, report.Devices, 2)
	assert.Equal(t, []hal.Link{{To: 0, Kind: hal.LinkPCIe, Distance: 40, Bandwidth: 32e9}}, report.Devices[1].Details.Hardware.Links)
	assert.NotContains(t, halctl(t, "devices", "--json", "-d", machine).ok(t), "details")
}

func TestVerboseDevicesNeedNoHardware(t *testing.T) {
	text := halctl(t, "devices", "-v", "-d", "local").ok(t)
	assert.Regexp(t, `(?m)^  capabilities +\S`, text)
	assert.NotContains(t, text, "NUMA")
}
