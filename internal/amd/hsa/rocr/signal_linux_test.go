package rocr_test

import (
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/amd/hsa/hsatest"
	"github.com/gohal/gohal/internal/amd/hsa/rocr"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/devtools/testenv"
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
	t.Run("without interrupts", func(t *testing.T) { onEach(t, gpus(1), plain, "HSA_ENABLE_INTERRUPT=0") })
	t.Run("in naps", func(t *testing.T) {
		on(t, testenv.ROCr6, gpus(1), func(t *testing.T, r rig) { checkIdleWait(t, r.openAsFrom64(t)) })
	})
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

func (r rig) openAsFrom64(t *testing.T) hsa.Runtime {
	t.Helper()
	rt := r.open(t)
	rocr.WaitAsFrom64(rt)
	return rt
}

func TestContractHoldsWithoutWaitsForSeveralSignals(t *testing.T) {
	on(t, testenv.ROCr6, gpus(1), func(t *testing.T, r rig) { hsatest.Run(t, r.openAsFrom64) })
}
