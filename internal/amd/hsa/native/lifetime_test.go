//go:build linux

package native_test

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/amd/hsa/hsatest"
	"github.com/gohal/gohal/internal/amd/hsa/native"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/sim"
)

// use opens a runtime, makes every kind of call on it, and closes it.
func use(sys kfd.System) (err error) {
	rt, err := native.Open(sys)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, rt.Close()) }()
	if _, err := rt.Available(0); err != nil {
		return err
	}
	if err := hsatest.Job(rt, hsa.QueueConfig{QueueConfig: hal.QueueConfig{ComputeUnits: []uint32{3}}}, nil); err != nil {
		return err
	}
	return hsatest.SharingJob(rt)
}

// holdings is what a process could leak outside the kernel's driver.
type holdings struct{ descriptors, goroutines, mappings int }

func measure(t *testing.T) holdings {
	t.Helper()
	descriptors, err := os.ReadDir("/proc/self/fd")
	require.NoError(t, err)
	maps, err := os.ReadFile("/proc/self/smaps")
	require.NoError(t, err)
	h := holdings{descriptors: len(descriptors), goroutines: runtime.NumGoroutine()}
	// Buffers are kept from children (dc) or only reserved (nr). So are the arenas of C's malloc.
	const arenaSize = 64 << 20
	var start, end uint64
	for line := range strings.Lines(string(maps)) {
		if flags, ok := strings.CutPrefix(line, "VmFlags:"); !ok {
			if first, _, _ := strings.Cut(line, " "); strings.Contains(first, "-") {
				_, err := fmt.Sscanf(first, "%x-%x", &start, &end)
				require.NoError(t, err)
			}
		} else if strings.Contains(flags, " dc") || strings.Contains(flags, " nr") && start%arenaSize != 0 && end%arenaSize != 0 {
			h.mappings++
		}
	}
	return h
}

func requireNoLeak(t *testing.T, before holdings) {
	t.Helper()
	leaks := func(h holdings) bool {
		return h.descriptors > before.descriptors || h.goroutines > before.goroutines || h.mappings > before.mappings
	}
	// A goroutine that has said that it is done may still be running.
	after := measure(t)
	for deadline := time.Now().Add(10 * time.Second); leaks(after) && time.Now().Before(deadline); after = measure(t) {
		time.Sleep(time.Millisecond)
	}
	require.False(t, leaks(after), "before %+v, after %+v", before, after)
}

func TestAnyFailedIoctlIsAnErrorAndLeaksNothing(t *testing.T) {
	// failNth reports how many ioctls were made.
	failNth := func(t *testing.T, n int64) int64 {
		var count atomic.Int64
		var failed atomic.Value
		config := machineOf(sim.GPU{Target: "gfx90a", LargeBAR: true})
		config.Intercept = func(req kfd.Request, _ unsafe.Pointer, next func() error) error {
			// How often the monitor waits depends on timing, so waits are failed elsewhere.
			if req != kfd.WaitEvents && count.Add(1) == n {
				failed.Store(req)
				return syscall.EIO
			}
			return next()
		}
		machine := newMachine(t, config)
		err := use(machine)
		made := count.Load()
		if n == 0 {
			require.NoError(t, err)
			return made
		}
		require.ErrorContains(t, err, fmt.Sprint(failed.Load(), ": ", syscall.EIO))
		require.NoError(t, use(machine), "a second try, after %v failed", failed.Load())
		return made
	}
	var total int64
	t.Run("none", func(t *testing.T) { total = failNth(t, 0) })
	require.Greater(t, total, int64(100))
	before := measure(t)
	for n := int64(1); n <= total; n++ {
		t.Run(fmt.Sprint(n), func(t *testing.T) { failNth(t, n) })
	}
	requireNoLeak(t, before)
}

func TestAFailedWaitLosesTheDevice(t *testing.T) {
	config := machineOf(sim.GPU{Target: "gfx90a"})
	config.Intercept = func(req kfd.Request, _ unsafe.Pointer, next func() error) error {
		if req == kfd.WaitEvents {
			return syscall.ENOMEM
		}
		return next()
	}
	rt := open(t, newMachine(t, config))
	signal, err := rt.NewSignal(1, true)
	require.NoError(t, err)
	assert.ErrorIs(t, rt.Wait([]hsa.Below{{Signal: signal, Value: 1}}), hal.ErrDeviceLost)
	require.NoError(t, signal.Close())

	heard := make(chan int, 3)
	rt.OnFault(func(gpu int, _ *hal.FaultError) { heard <- gpu })
	assert.Equal(t, -1, <-heard)
}

func TestRuntimesShareOneProcess(t *testing.T) {
	var acquired atomic.Int64
	config := machineOf(sim.GPU{Target: "gfx90a"}, sim.GPU{Target: "gfx90a"})
	config.Intercept = func(req kfd.Request, _ unsafe.Pointer, next func() error) error {
		if req == kfd.AcquireVM {
			acquired.Add(1)
		}
		return next()
	}
	machine := newMachine(t, config)
	require.NoError(t, use(machine))
	live, before := machine.Stats().Live, measure(t)
	var users sync.WaitGroup
	for range 4 {
		users.Go(func() {
			for range 5 {
				assert.NoError(t, use(machine))
			}
		})
	}
	users.Wait()
	assert.Equal(t, int64(2), acquired.Load(), "Linux lets a process acquire a GPU once")
	assert.Equal(t, live, machine.Stats().Live)
	requireNoLeak(t, before)
}

func TestReleaseWaitsForTheLastRuntime(t *testing.T) {
	machine := newMachine(t, machineOf(sim.GPU{Target: "gfx90a"}))
	rt := open(t, machine)
	assert.ErrorIs(t, native.Release(machine), hal.ErrState)
	assert.NoError(t, hsatest.Job(rt, hsa.QueueConfig{}, nil))
}

func TestAnotherRuntimeInTheProcessIsNamed(t *testing.T) {
	config := machineOf(sim.GPU{Target: "gfx90a"})
	config.Intercept = func(req kfd.Request, _ unsafe.Pointer, next func() error) error {
		if req == kfd.AcquireVM {
			return syscall.EBUSY
		}
		return next()
	}
	_, err := native.Open(newMachine(t, config))
	assert.ErrorIs(t, err, hal.ErrState)
	assert.ErrorContains(t, err, "runtime=rocr")
}

func TestAnIdleRuntimeMakesNoCalls(t *testing.T) {
	var calls, timed atomic.Int64
	config := machineOf(sim.GPU{Target: "gfx90a"})
	config.Intercept = func(req kfd.Request, arg unsafe.Pointer, next func() error) error {
		calls.Add(1)
		if req == kfd.WaitEvents && (*kfd.WaitEventsArgs)(arg).Timeout != kfd.WaitForever {
			timed.Add(1)
		}
		return next()
	}
	rt := open(t, newMachine(t, config))
	require.NoError(t, hsatest.Job(rt, hsa.QueueConfig{}, nil))
	signal, err := rt.NewSignal(1, true)
	require.NoError(t, err)
	before := calls.Load()
	time.AfterFunc(100*time.Millisecond, func() { signal.Store(0) })
	require.NoError(t, rt.Wait([]hsa.Below{{Signal: signal, Value: 1}}))
	assert.LessOrEqual(t, calls.Load()-before, int64(3), "the monitor may have been on its way back to sleep")
	assert.Zero(t, timed.Load())
	assert.NoError(t, signal.Close())
}

func TestAResetLosesOnlyItsGPU(t *testing.T) {
	reset := make(chan uint32, 1)
	config := machineOf(sim.GPU{Target: "gfx90a"}, sim.GPU{Target: "gfx90a"})
	config.Intercept = func(req kfd.Request, arg unsafe.Pointer, next func() error) error {
		if req != kfd.WaitEvents || (*kfd.WaitEventsArgs)(arg).Count != 2 {
			return next()
		}
		gpuID, first := <-reset
		if !first {
			return next()
		}
		// kfd_hsa_hw_exception_data is reset_type, reset_cause, memory_lost and gpu_id.
		*at[[4]uint32]((*kfd.WaitEventsArgs)(arg).Events + uint64(unsafe.Sizeof(kfd.EventData{}))) = [4]uint32{0, 0, 1, gpuID}
		return nil
	}
	rt := open(t, newMachine(t, config))
	heard := make(chan int, 1)
	rt.OnFault(func(gpu int, _ *hal.FaultError) { heard <- gpu })
	reset <- rt.GPUs()[1].DriverID
	close(reset)
	assert.Equal(t, 1, <-heard)

	_, err := rt.NewQueue(hsa.QueueConfig{QueueConfig: hal.QueueConfig{GPU: 1}, Packets: 64})
	assert.ErrorIs(t, err, hal.ErrDeviceLost)
	assert.ErrorContains(t, err, "reset")
	assert.NoError(t, hsatest.Job(rt, hsa.QueueConfig{}, nil))
}
