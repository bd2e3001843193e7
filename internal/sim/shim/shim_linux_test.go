package shim_test

import (
	"errors"
	"io/fs"
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/amd/hsa/hsatest"
	"github.com/gohal/gohal/internal/amd/hsa/rocr"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/devtools/testenv"
	"github.com/gohal/gohal/internal/sim"
	"github.com/gohal/gohal/internal/sim/shim"
)

func config() sim.Config { return sim.Config{GPUs: []sim.GPU{{Target: "gfx90a"}}} }

// onEach runs test in a process of its own for each version of ROCr.
func onEach(t *testing.T, test func(*testing.T, *rocr.Library)) {
	t.Helper()
	for _, version := range testenv.ROCrVersions() {
		t.Run(version, func(t *testing.T) {
			if testenv.InSubprocess(t, "GOHAL_HSA_LIBRARY="+testenv.ROCr(t, version).Library) {
				lib, err := rocr.Load()
				require.NoError(t, err)
				test(t, lib)
			}
		})
	}
}

func attachAndOpen(t *testing.T, lib *rocr.Library, config sim.Config) (*sim.Machine, hsa.Runtime) {
	t.Helper()
	machine, err := shim.Attach(lib, config)
	require.NoError(t, err)
	rt, err := lib.Open(machine)
	require.NoError(t, err)
	return machine, rt
}

func TestTheProcessMayEndWithROCrRunning(t *testing.T) {
	onEach(t, func(t *testing.T, lib *rocr.Library) {
		machine, rt := attachAndOpen(t, lib, config())
		require.NoError(t, hsatest.Job(rt, hsa.QueueConfig{Packets: 64}, nil))
		_, err := rt.NewQueue(hsa.QueueConfig{Packets: 64})
		require.NoError(t, err)
		assert.NotZero(t, machine.Stats().Dispatches)
	})
}

func TestOnlyAnEqualMachineFollowsAVirtualOne(t *testing.T) {
	onEach(t, func(t *testing.T, lib *rocr.Library) {
		_, err := shim.Attach(lib, sim.Config{GPUs: []sim.GPU{{Target: "sm_90"}}})
		require.ErrorIs(t, err, sim.ErrConfig)

		machine, rt := attachAndOpen(t, lib, config())
		require.NoError(t, rt.Close())
		same, err := shim.Attach(lib, config())
		require.NoError(t, err)
		assert.Same(t, machine, same)

		other := config()
		other.GPUs[0].LargeBAR = true
		_, virtualErr := shim.Attach(lib, other)
		_, realErr := lib.Open(kfd.Host())
		for _, err := range []error{virtualErr, realErr} {
			assert.ErrorIs(t, err, hal.ErrState)
			assert.ErrorContains(t, err, "already runs on a virtual machine")
		}
	})
}

func TestNoVirtualMachineFollowsTheRealOne(t *testing.T) {
	onEach(t, func(t *testing.T, lib *rocr.Library) {
		require.NoError(t, lib.Claim(kfd.Host()))
		_, err := shim.Attach(lib, config())
		assert.ErrorIs(t, err, hal.ErrState)
		assert.ErrorContains(t, err, "already runs on this computer's own GPUs")
	})
}

func TestAVirtualMachineFollowsTheLackOfARealOne(t *testing.T) {
	if _, err := kfd.Host().Stat(kfd.DevicePath); !errors.Is(err, fs.ErrNotExist) {
		t.Skip("this computer has the kernel's driver")
	}
	onEach(t, func(t *testing.T, lib *rocr.Library) {
		_, err := lib.Open(kfd.Host())
		require.ErrorIs(t, err, hal.ErrNoDevice)
		_, rt := attachAndOpen(t, lib, config())
		assert.NoError(t, errors.Join(hsatest.Job(rt, hsa.QueueConfig{Packets: 64}, nil), rt.Close()))
	})
}

func TestAPanicInTheMachineFailsTheCall(t *testing.T) {
	onEach(t, func(t *testing.T, lib *rocr.Library) {
		var broken atomic.Bool
		faulty := config()
		faulty.Intercept = func(req kfd.Request, _ unsafe.Pointer, next func() error) error {
			if req == kfd.AllocMemory && broken.Load() {
				panic("a bug")
			}
			return next()
		}
		_, rt := attachAndOpen(t, lib, faulty)
		broken.Store(true)
		_, err := rt.Allocate(hsa.Request{Size: 8 << 20})
		broken.Store(false)
		assert.Error(t, err)
		assert.NoError(t, errors.Join(hsatest.Job(rt, hsa.QueueConfig{Packets: 64}, nil), rt.Close()))
	})
}
