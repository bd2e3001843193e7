//go:build linux

package native_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/amd/codeobject/codeobjecttest"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/amd/hsa/hsatest"
	"github.com/gohal/gohal/internal/amd/hsa/native"
	"github.com/gohal/gohal/internal/sim"
)

// newMachine returns a machine that must hold nothing when the test ends.
func newMachine(t *testing.T, config sim.Config) *sim.Machine {
	t.Helper()
	machine, err := sim.New(config)
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.NoError(t, native.Release(machine))
		assert.Zero(t, machine.Stats().Live)
		assert.NoError(t, machine.Close())
	})
	return machine
}

// open returns a runtime that is closed when the test ends, if not before.
func open(t *testing.T, machine *sim.Machine) hsa.Runtime {
	t.Helper()
	rt, err := native.Open(machine)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, rt.Close()) })
	return rt
}

func machineOf(gpus ...sim.GPU) sim.Config { return sim.Config{GPUs: gpus} }

func TestKeepsTheContract(t *testing.T) {
	for name, config := range map[string]sim.Config{
		"gfx90a":        machineOf(sim.GPU{Target: "gfx90a"}),
		"gfx942 pair":   machineOf(sim.GPU{Target: "gfx942", LargeBAR: true}, sim.GPU{Target: "gfx942", LargeBAR: true}),
		"gfx1100 apart": {GPUs: []sim.GPU{{Target: "gfx1100"}, {Target: "gfx1100"}}, NoPeerAccess: true},
		"gfx950":        machineOf(sim.GPU{Target: "gfx950"}),
		"gfx1030":       machineOf(sim.GPU{Target: "gfx1030"}),
		"gfx1151":       machineOf(sim.GPU{Target: "gfx1151"}),
		"gfx1201":       machineOf(sim.GPU{Target: "gfx1201"}),
		"partitions":    machineOf(sim.GPU{Target: "gfx942", Partitions: 4}),
		"little VRAM":   machineOf(sim.GPU{Target: "gfx90a", VRAM: sim.MinVRAM}),
		"oldest kernel": {GPUs: []sim.GPU{{Target: "gfx90a"}}, InterfaceMinor: 13},
		"old firmware":  machineOf(sim.GPU{Target: "gfx90a", NoDebugFirmware: true}),
	} {
		t.Run(name, func(t *testing.T) {
			machine := newMachine(t, config)
			hsatest.Run(t, func(t *testing.T) hsa.Runtime { return open(t, machine) })
		})
	}
}

func TestReportsPageFaults(t *testing.T) {
	for _, c := range hsatest.Faults() {
		t.Run(c.Name, func(t *testing.T) {
			c.Run(t, open(t, newMachine(t, machineOf(sim.GPU{Target: "gfx942"}, sim.GPU{Target: "gfx942"}))))
		})
	}
}

func TestLoadsGenericCode(t *testing.T) {
	rt := open(t, newMachine(t, machineOf(sim.GPU{Target: "gfx1100"})))
	module, err := rt.Load(0, codeobjecttest.Saxpy(t, "gfx11-generic"))
	require.NoError(t, err)
	address, err := module.Kernel("saxpy.kd")
	require.NoError(t, err)
	assert.Zero(t, address%64)
	assert.NoError(t, module.Close())
}

func TestEachLineOfChipsGetsAQueue(t *testing.T) {
	for _, p := range []string{"gfx900", "gfx906", "gfx908", "gfx90c", "gfx940", "gfx950", "gfx1010", "gfx1036", "gfx1103", "gfx1151", "gfx1201"} {
		t.Run(p, func(t *testing.T) {
			q, err := open(t, newMachine(t, machineOf(sim.GPU{Target: p}))).NewQueue(hsa.QueueConfig{Packets: 1})
			require.NoError(t, err)
			assert.NoError(t, q.Close())
		})
	}
}
