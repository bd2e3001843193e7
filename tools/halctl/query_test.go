package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestQueryTakesSeveralNamesAndGlobs(t *testing.T) {
	const machine = virtual + "?gpus=2&vram=1GiB"
	report := decode[queryReport](t, halctl(t, "-d", machine, "query", "--json", "HAL.gpu.*::memory.total", "hal.device::gfxip", "hal.device.id::v*").ok(t))
	assert.Equal(t, map[string]int64{
		"hal.gpu.0::memory.total": 1 << 30, "hal.gpu.1::memory.total": 1 << 30, "hal.device::gfxip": 0x090402, "hal.device.id::v*": 1,
	}, report.Values)
	// A glob prints a table even for one match, so that a script can count on the form.
	assert.Regexp(t, `^NAME +VALUE\nhal.device::gfxip +590850\n$`, halctl(t, "-d", machine, "query", "*gfxip", "hal.device::gfxip").ok(t))
	assert.Regexp(t, `^NAME +VALUE\nhal.device::gfxip +590850\n$`, halctl(t, "-d", machine, "query", "*gfxip").ok(t))

	halctl(t, "-d", "local", "query", "*colour*").fails(t, exitFailure, `no name matches "*colour*"`)
	halctl(t, "-d", "local", "query", "hal.[").fails(t, exitUsage, "syntax error in pattern")
	halctl(t, "query", "hal.device::gfxip", "local").fails(t, exitUsage, "write -d local")
}
