package rocr_test

import (
	"io/fs"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/fstest"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/amd/hsa/discovery"
	"github.com/gohal/gohal/internal/amd/hsa/hsatest"
	"github.com/gohal/gohal/internal/amd/hsa/rocr"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/devtools/testenv"
	"github.com/gohal/gohal/internal/sim"
)

func TestContract(t *testing.T) {
	for _, tc := range []struct {
		version, target string
		largeBAR        bool
	}{
		{testenv.ROCr5, "gfx90a", false},
		{testenv.ROCr6, "gfx90a", false},
		{testenv.ROCr6, "gfx942", true},
		{testenv.ROCr6, "gfx1100", false},
		{testenv.ROCr7, "gfx942", false},
		{testenv.ROCr7, "gfx950", true},
		{testenv.ROCr7, "gfx1030", false},
		{testenv.ROCr7, "gfx1100", true},
		{testenv.ROCr7, "gfx1151", false},
		{testenv.ROCr7, "gfx1201", true},
	} {
		t.Run(tc.version+" "+tc.target, func(t *testing.T) {
			gpu := sim.GPU{Target: tc.target, LargeBAR: tc.largeBAR}
			on(t, tc.version, sim.Config{GPUs: []sim.GPU{gpu, gpu}}, func(t *testing.T, r rig) { hsatest.Run(t, r.open) })
		})
	}
}

func TestItOpensAgainAndAgain(t *testing.T) {
	onEach(t, gpus(1), func(t *testing.T, r rig) {
		for round := range 20 {
			rt := r.open(t)
			require.NoError(t, hsatest.Job(rt, hsa.QueueConfig{Packets: 64}, nil), "round %d", round)
			require.NoError(t, rt.Close())
			live := r.machine.Stats().Live
			require.Zero(t, live.Queues, "round %d", round)
			require.Zero(t, live.VRAM, "round %d", round)
		}
		again, err := rocr.Load()
		require.NoError(t, err)
		assert.Same(t, r.lib, again)
	})
}

// On these machines, ROCr cannot shut down from ROCm 6.4 on.
func TestItOpensAgainWhereTheKernelCannotDebug(t *testing.T) {
	sound := sim.GPU{Target: "gfx90a"}
	for name, config := range map[string]sim.Config{
		"old kernel":          {GPUs: []sim.GPU{sound}, InterfaceMinor: 11},
		"old firmware":        {GPUs: []sim.GPU{{Target: "gfx90a", NoDebugFirmware: true}}},
		"hidden old firmware": {GPUs: []sim.GPU{sound, {Target: "gfx90a", NoDebugFirmware: true}}},
		"NPU":                 {GPUs: []sim.GPU{sound}, NPU: true},
	} {
		t.Run(name, func(t *testing.T) {
			onModern(t, config, func(t *testing.T, r rig) {
				for range 3 {
					rt := r.open(t)
					require.NoError(t, hsatest.Job(rt, hsa.QueueConfig{Packets: 64}, nil))
					require.NoError(t, rt.Close())
				}
			}, "ROCR_VISIBLE_DEVICES=0")
		})
	}
}

// Linux 6.11 and later refuse a save area of another size than they work out themselves.
func TestARefusedQueueIsNotALackOfMemory(t *testing.T) {
	var refuse atomic.Bool
	config := gpus(1)
	config.Intercept = func(req kfd.Request, _ unsafe.Pointer, next func() error) error {
		if req.Canonical() == kfd.CreateQueue && refuse.Load() {
			return syscall.EINVAL
		}
		return next()
	}
	// Debian builds ROCr 7 with assertions, and one of them ends the process here.
	for name, use := range map[string]func(*testing.T, hsa.Runtime) error{
		"ours": func(_ *testing.T, rt hsa.Runtime) error {
			_, err := rt.NewQueue(hsa.QueueConfig{Packets: 64})
			return err
		},
		"ROCr's own, to load code": func(_ *testing.T, rt hsa.Runtime) error { return hsatest.Job(rt, hsa.QueueConfig{Packets: 64}, nil) },
	} {
		t.Run(name, func(t *testing.T) {
			onThese(t, beforeROCr7, config, func(t *testing.T, r rig) {
				rt := r.open(t)
				refuse.Store(true)
				err := use(t, rt)
				refuse.Store(false)
				require.ErrorContains(t, err, "save area")
				assert.NotErrorIs(t, err, hal.ErrOutOfMemory)
				assert.NoError(t, hsatest.Job(rt, hsa.QueueConfig{Packets: 64}, nil))
			})
		})
	}
}

func TestRuntimesComeAndGoBesideEachOther(t *testing.T) {
	onEach(t, gpus(1), func(t *testing.T, r rig) {
		var users sync.WaitGroup
		for range 4 {
			users.Go(func() {
				for range 3 {
					rt, err := r.lib.Open(r.machine)
					if assert.NoError(t, err) {
						assert.NoError(t, hsatest.Job(rt, hsa.QueueConfig{Packets: 64}, nil))
						assert.NoError(t, rt.Close())
					}
				}
			})
		}
		users.Wait()
	})
}

func TestCallsThatROCrDoesNotLockTakeTurns(t *testing.T) {
	onModern(t, gpus(1), func(t *testing.T, r rig) {
		rt := r.open(t)
		var running sync.Map
		rocr.Around(rt, func(function string) func() {
			_, overlaps := running.LoadOrStore(function, nil)
			assert.False(t, overlaps, function)
			time.Sleep(20 * time.Millisecond)
			return func() { running.Delete(function) }
		})
		var users sync.WaitGroup
		for range 3 {
			host := own(rt.Pin(make([]byte, page), 0, []int{0}))(t)
			vram, done := own(rt.Allocate(hsa.Request{Size: page}))(t), own(rt.NewSignal(1, true))(t)
			users.Go(func() {
				if q, err := rt.NewQueue(hsa.QueueConfig{Packets: 64}); assert.NoError(t, err) {
					assert.NoError(t, q.Close())
				}
			})
			users.Go(func() {
				if assert.NoError(t, rt.CopyDMA(hsa.Copy{Target: vram.Address(), Source: host.Address(), Size: page, Done: done})) {
					assert.NoError(t, rt.Wait([]hsa.Below{{Signal: done, Value: 1}}))
				}
			})
		}
		users.Wait()
	})
}

// underWSL is a machine with the device node of Windows' driver.
type underWSL struct{ *sim.Machine }

var _ kfd.Rooted = underWSL{}

func (underWSL) Root() fs.FS { return fstest.MapFS{"dev/dxg": {}} }

func TestDoorbellsAreRungDirectlyExceptUnderWSL(t *testing.T) {
	on(t, testenv.ROCr6, gpus(1), func(t *testing.T, r rig) {
		check := func(rt hsa.Runtime, direct bool) {
			require.NoError(t, hsatest.Job(rt, hsa.QueueConfig{Packets: 64}, func(q hsa.Queue) { assert.Equal(t, direct, rocr.RingsDirectly(q)) }))
			require.NoError(t, rt.Close())
		}
		check(r.open(t), true)
		driverless := own(sim.New(sim.Config{NoDriver: true}))(t)
		check(own(r.lib.OpenUnseen(driverless))(t), true)
		check(own(r.lib.OpenUnseen(underWSL{driverless}))(t), false)
	})
}

func TestWithoutTheSurveyALinkIsNotTakenForALargeBAR(t *testing.T) {
	config := sim.Config{GPUs: []sim.GPU{{Target: "gfx942", LinkedFromCPU: true}, {Target: "gfx942", LargeBAR: true}}}
	on(t, testenv.ROCr6, config, func(t *testing.T, r rig) {
		found := own(r.lib.OpenUnseen(own(sim.New(sim.Config{NoDriver: true}))(t)))(t).GPUs()
		assert.False(t, found[0].CoarseHostAccess || found[0].HostVisible)
		assert.True(t, found[1].CoarseHostAccess && found[1].HostVisible)
	})
}

func TestRingsInDeviceMemoryAreRefused(t *testing.T) {
	on(t, testenv.ROCr6, gpus(1), func(t *testing.T, r rig) {
		_, err := r.lib.Open(r.machine)
		require.ErrorIs(t, err, hal.ErrUnsupported)
		assert.ErrorContains(t, err, "HSA_ALLOCATE_QUEUE_DEV_MEM")
	}, "HSA_ALLOCATE_QUEUE_DEV_MEM=1")
}

// The survey reads the same topology by other code.
func TestGPUsAreThoseOfTheSurvey(t *testing.T) {
	mixed := sim.Config{NPU: true, HostMemory: 128 << 30, GPUs: []sim.GPU{
		{Target: "gfx1100", NoUniqueID: true, PCI: sim.PCIAddress{Domain: 1, Bus: 0xc1, Device: 2}},
		{Target: "gfx1151", APU: true, VRAM: 512 << 20, GTT: 108 << 30},
		{Target: "gfx942", LargeBAR: true, Partitions: 2},
	}}
	check := func(count int) func(*testing.T, rig) {
		return func(t *testing.T, r rig) {
			got, want := r.open(t).GPUs(), discovery.Survey(r.machine).GPUs
			require.Len(t, got, count)
			require.Len(t, want, count)
			for i, g := range got {
				assert.NotZero(t, g.Handle)
				assert.Contains(t, g.Name, "Virtual gfx")
				g.Name = want[i].Name // Only libdrm knows the product.
				assert.Equal(t, want[i].GPUInfo, g.GPUInfo)
				assert.Equal(t, want[i].LDSBytes, g.LDSBytes)
				assert.Equal(t, want[i].CoarseHostAccess, g.CoarseHostAccess)
			}
		}
	}
	t.Run("mixed", func(t *testing.T) { on(t, testenv.ROCr6, mixed, check(4)) })
	t.Run("mixed,"+testenv.ROCr7, func(t *testing.T) { on(t, testenv.ROCr7, mixed, check(4)) })
	t.Run("masked", func(t *testing.T) { onEach(t, gpus(3), check(2), "ROCR_VISIBLE_DEVICES=2,0") })
	t.Run("overridden", func(t *testing.T) {
		onEach(t, sim.Config{GPUs: []sim.GPU{{Target: "gfx1032"}}}, check(1), "HSA_OVERRIDE_GFX_VERSION=10.3.0")
	})
	t.Run("none", func(t *testing.T) { onEach(t, gpus(0), check(0)) })
}

func TestAnNPUWithAUUIDIsNoGPU(t *testing.T) {
	on(t, testenv.ROCr6, sim.Config{NPU: true, GPUs: []sim.GPU{{Target: "gfx1151", APU: true}}}, func(t *testing.T, r rig) {
		rt := r.open(t)
		rocr.NameNPUs(rt)
		gpus, err := rocr.ListAgentsAndPools(rt)
		require.NoError(t, err)
		assert.Equal(t, 1, gpus)
	})
}

func TestInfoSaysWhatAVersionLacks(t *testing.T) {
	t.Run(testenv.ROCr5, func(t *testing.T) {
		on(t, testenv.ROCr5, gpus(1), func(t *testing.T, r rig) {
			rt := r.open(t)
			assert.Equal(t, "ROCr 1.5.0", rt.Info().Name)
			assert.False(t, rt.Info().CodeObjectV6)
			assert.Len(t, rt.Info().Missing, 4)
			_, err := rt.Reserve(0, 4096, []int{0})
			require.ErrorIs(t, err, hal.ErrUnsupported)
			assert.EqualError(t, err, "unsupported: virtual-memory on ROCr 1.5.0 needs the ROCr of ROCm 6.1 or later")
		})
	})
	t.Run(testenv.ROCr6, func(t *testing.T) {
		on(t, testenv.ROCr6, gpus(1), func(t *testing.T, r rig) {
			info := r.open(t).Info()
			assert.Equal(t, "ROCr 1.14.0", info.Name)
			assert.Equal(t, map[hal.Capability]string{hal.CapReadOnlyPages: "runtime=native"}, info.Missing)
			assert.True(t, info.CodeObjectV6)
			assert.False(t, info.GenericTargets)
		})
	})
	t.Run(testenv.ROCr7, func(t *testing.T) {
		on(t, testenv.ROCr7, sim.Config{GPUs: []sim.GPU{{Target: "gfx1100"}}}, func(t *testing.T, r rig) {
			info := r.open(t).Info()
			assert.Regexp(t, `^ROCr 1\.\d+\.\d+$`, info.Name)
			assert.Equal(t, map[hal.Capability]string{hal.CapReadOnlyPages: "runtime=native"}, info.Missing)
			assert.True(t, info.CodeObjectV6)
			assert.True(t, info.GenericTargets)
		})
	})
}

func TestLoadRefusesWhatCannotRun(t *testing.T) {
	const source = `extern "C" __attribute__((global)) void k(int *p) { *p = 1; }`
	other := testenv.HIP(t, "gfx1030", source, "-mcode-object-version=4")
	onEach(t, gpus(1), func(t *testing.T, r rig) {
		rt := r.open(t)
		_, err := rt.Load(0, other)
		assert.ErrorIs(t, err, hal.ErrIncompatible)
		_, err = rt.Load(0, nil)
		assert.ErrorIs(t, err, hal.ErrMalformed)
		_, err = rt.Load(1, other)
		assert.ErrorIs(t, err, hal.ErrOutOfRange)
	})
}
