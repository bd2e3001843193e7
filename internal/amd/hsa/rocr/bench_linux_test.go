package rocr_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/amd/hsa/rocr"
	"github.com/gohal/gohal/internal/devtools/testenv"
	"github.com/gohal/gohal/internal/sim"
	"github.com/gohal/gohal/internal/sim/shim"
)

// attach returns the ROCr that [rocr.Load] finds, with a machine under it.
func attach(b *testing.B) (*rocr.Library, *sim.Machine) {
	b.Helper()
	lib, err := rocr.Load()
	if errors.Is(err, hal.ErrNoRuntime) {
		testenv.Missing(b, "ROCr", err)
	}
	machine, err := shim.Attach(lib, gpus(1))
	require.NoError(b, err)
	return lib, machine
}

// BenchmarkLifetime starts ROCr, makes a queue, and ends both.
func BenchmarkLifetime(b *testing.B) {
	lib, machine := attach(b)
	for b.Loop() {
		rt, err := lib.Open(machine)
		require.NoError(b, err)
		q, err := rt.NewQueue(hsa.QueueConfig{Packets: 64})
		require.NoError(b, err)
		require.NoError(b, errors.Join(q.Close(), rt.Close()))
	}
}

// BenchmarkPolledWait waits for a signal without an interrupt, which changes after 100 µs.
func BenchmarkPolledWait(b *testing.B) {
	lib, machine := attach(b)
	rt, err := lib.Open(machine)
	require.NoError(b, err)
	signal, err := rt.NewSignal(1, false)
	require.NoError(b, err)
	var took []time.Duration
	for b.Loop() {
		start := time.Now()
		signal.Store(1)
		go func() {
			_ = unix.Nanosleep(&unix.Timespec{Nsec: 100_000}, nil) // If it is cut short, so is one round.
			signal.Cell().Store(0)
		}()
		require.NoError(b, rt.Wait([]hsa.Below{{Signal: signal, Value: 1}}))
		took = append(took, time.Since(start))
	}
	slices.Sort(took)
	b.ReportMetric(float64(took[len(took)/2]), "median-ns")
	require.NoError(b, errors.Join(signal.Close(), rt.Close()))
}
