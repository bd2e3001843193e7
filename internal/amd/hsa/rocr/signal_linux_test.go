package rocr_test

import (
	"bytes"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/amd/kfd"
)

func cpuTime(t *testing.T) time.Duration {
	t.Helper()
	var usage unix.Rusage
	require.NoError(t, unix.Getrusage(unix.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// checkIdleWait has two goroutines wait for a signal. Were either to spin, it would use about as
// much CPU time as passes.
func checkIdleWait(t *testing.T, rt hsa.Runtime) {
	t.Helper()
	const idle = 400 * time.Millisecond
	signal := own(rt.NewSignal(1, true))(t)
	before := cpuTime(t)
	var waiters sync.WaitGroup
	for range 2 {
		waiters.Go(func() {
			for signal.Cell().Load() > 0 {
				assert.NoError(t, rt.Wait([]hsa.Below{{Signal: signal, Value: 1}}))
			}
		})
	}
	time.Sleep(idle)
	used := cpuTime(t) - before
	signal.Store(0)
	waiters.Wait()
	t.Logf("%v of CPU time in %v", used, idle)
	assert.Less(t, used, idle/8)
}

func TestWaitDoesNotSpin(t *testing.T) {
	plain := func(t *testing.T, r rig) { checkIdleWait(t, r.open(t)) }
	t.Run("with interrupts", func(t *testing.T) { onEach(t, gpus(1), plain) })
	// In ROCr 7 a thread of its own then spins from the start. The driver's tests tell the threads apart.
	t.Run("without interrupts", func(t *testing.T) { onThese(t, beforeROCr7, gpus(1), plain, "HSA_ENABLE_INTERRUPT=0") })
	t.Run("when events have run out", func(t *testing.T) {
		onEach(t, gpus(1), func(t *testing.T, r rig) {
			rt := r.open(t)
			var last hsa.Signal
			for range kfd.SignalEventLimit {
				last = own(rt.NewSignal(0, true))(t)
			}
			require.Zero(t, last.Cell().MailboxAddress)
			checkIdleWait(t, rt)
		})
	})
}

// A wait that woke now and then to look at its other signals would also be late to notice them.
func TestAWaitSleepsUntilAnyOfItsSignalsChanges(t *testing.T) {
	var sleeps atomic.Int64
	config := gpus(1)
	config.Intercept = func(req kfd.Request, _ unsafe.Pointer, next func() error) error {
		if req == kfd.WaitEvents {
			sleeps.Add(1)
		}
		return next()
	}
	onEach(t, config, func(t *testing.T, r rig) {
		rt := r.open(t)
		stuck, wake := own(rt.NewSignal(1, true))(t), own(rt.NewSignal(1, true))(t)
		ended := make(chan error)
		go func() { ended <- rt.Wait([]hsa.Below{{Signal: stuck, Value: 1}, {Signal: wake, Value: 1}}) }()
		quiet := func() bool {
			before := sleeps.Load()
			time.Sleep(200 * time.Millisecond)
			return sleeps.Load() == before
		}
		assert.Eventually(t, quiet, 10*time.Second, time.Millisecond)
		wake.Store(0)
		require.NoError(t, <-ended)
		assert.EqualValues(t, 1, stuck.Cell().Load())
	})
}

func TestWaitsThatEndEarlyLeaveOneGoroutineUntilTheSignalCloses(t *testing.T) {
	onEach(t, gpus(1), func(t *testing.T, r rig) {
		rt := r.open(t)
		stuck, wake := own(rt.NewSignal(1, true))(t), own(rt.NewSignal(1, true))(t)
		watchers := func() int {
			stacks := make([]byte, 1<<20)
			return bytes.Count(stacks[:runtime.Stack(stacks, true)], []byte("(*signal).watch.func"))
		}
		for range 10 {
			wake.Store(1)
			var waker sync.WaitGroup
			waker.Go(func() {
				time.Sleep(5 * time.Millisecond)
				wake.Store(0)
			})
			require.NoError(t, rt.Wait([]hsa.Below{{Signal: stuck, Value: 1}, {Signal: wake, Value: 1}}))
			waker.Wait()
		}
		assert.Equal(t, 1, watchers())
		require.NoError(t, stuck.Close())
		assert.Zero(t, watchers())
	})
}
