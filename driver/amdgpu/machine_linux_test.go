package amdgpu_test

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gohal/gohal/driver/amdgpu"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/amd/hsa/native"
	"github.com/gohal/gohal/internal/amd/hsa/rocr"
	"github.com/gohal/gohal/internal/devtools/rig"
	"github.com/gohal/gohal/internal/sim"
	"github.com/gohal/gohal/internal/sim/shim"
)

var nativeURI, rocrURI = hal.URI{Path: "*", Options: map[string]string{"runtime": "native"}}, hal.URI{Path: "*"}

func gpusOf(targets ...string) sim.Config {
	var config sim.Config
	for _, target := range targets {
		config.GPUs = append(config.GPUs, sim.GPU{Target: target})
	}
	return config
}

// newMachine returns a machine for the native runtime, which must be left with nothing.
func newMachine(t *testing.T, config sim.Config) *sim.Machine {
	t.Helper()
	machine := rig.Must(sim.New(config))(t)
	t.Cleanup(func() {
		assert.NoError(t, native.Release(machine))
		assert.Zero(t, machine.Stats().Live)
		assert.NoError(t, machine.Close())
	})
	return machine
}

// machineFor returns a machine under p's runtime, and the URI of its GPUs.
func machineFor(t *testing.T, p rig.Platform, config sim.Config) (*sim.Machine, hal.URI) {
	t.Helper()
	if !p.ROCr() {
		return newMachine(t, config), nativeURI
	}
	return rig.Must(shim.Attach(rig.Must(rocr.Load())(t), config))(t), rocrURI
}

// driverOn returns the driver for a machine. Its runtimes pass through wrap, unless that is nil.
func driverOn(machine *sim.Machine, wrap func(hsa.Runtime) hsa.Runtime) hal.Driver {
	return amdgpu.New().(hsa.Driver).On(machine, wrap)
}

func closing[T io.Closer](t *testing.T, object T) T {
	t.Helper()
	t.Cleanup(func() { assert.NoError(t, object.Close()) })
	return object
}
