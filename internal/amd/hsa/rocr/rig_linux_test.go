package rocr_test

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/amd/hsa/rocr"
	"github.com/gohal/gohal/internal/devtools/testenv"
	"github.com/gohal/gohal/internal/sim"
	"github.com/gohal/gohal/internal/sim/shim"
)

// rig is a process's ROCr with a virtual machine under it.
type rig struct {
	lib     *rocr.Library
	machine *sim.Machine
}

// gpus returns a machine with n GPUs of a target that every ROCr knows.
func gpus(n int) sim.Config {
	var config sim.Config
	for range n {
		config.GPUs = append(config.GPUs, sim.GPU{Target: "gfx90a", VRAM: 2 << 30})
	}
	return config
}

// on runs test in a process of its own, on one version of ROCr.
func on(t *testing.T, version string, config sim.Config, test func(*testing.T, rig), env ...string) {
	t.Helper()
	if !testenv.InSubprocess(t, append(env, "GOHAL_HSA_LIBRARY="+testenv.ROCr(t, version).Library)...) {
		return
	}
	lib, err := rocr.Load()
	require.NoError(t, err)
	machine, err := shim.Attach(lib, config)
	require.NoError(t, err)
	test(t, rig{lib, machine})
}

// onEach is [on] for each version.
func onEach(t *testing.T, config sim.Config, test func(*testing.T, rig), env ...string) {
	t.Helper()
	onThese(t, testenv.ROCrVersions(), config, test, env...)
}

// onModern is [onEach] without ROCr 5.
func onModern(t *testing.T, config sim.Config, test func(*testing.T, rig), env ...string) {
	t.Helper()
	onThese(t, testenv.ROCrVersions()[1:], config, test, env...)
}

// beforeROCr7 are the versions that do not move.
var beforeROCr7 = []string{testenv.ROCr5, testenv.ROCr6}

func onThese(t *testing.T, versions []string, config sim.Config, test func(*testing.T, rig), env ...string) {
	t.Helper()
	for _, version := range versions {
		t.Run(version, func(t *testing.T) { on(t, version, config, test, env...) })
	}
}

// open returns a runtime that is closed when the test ends, if not before.
func (r rig) open(t *testing.T) hsa.Runtime {
	t.Helper()
	return own(r.lib.Open(r.machine))(t)
}

// own checks the making of something, and closes it when the test ends.
func own[T io.Closer](thing T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, thing.Close()) })
		return thing
	}
}
