package rocr_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/amd/hsa/rocr"
	"github.com/gohal/gohal/internal/devtools/testenv"
	"github.com/gohal/gohal/internal/sim/shim"
)

// BenchmarkLifetime starts ROCr, makes a queue, and ends both, on the ROCr that [rocr.Load] finds.
func BenchmarkLifetime(b *testing.B) {
	lib, err := rocr.Load()
	if errors.Is(err, hal.ErrNoRuntime) {
		testenv.Missing(b, "ROCr", err)
	}
	machine, err := shim.Attach(lib, gpus(1))
	require.NoError(b, err)
	for b.Loop() {
		rt, err := lib.Open(machine)
		require.NoError(b, err)
		q, err := rt.NewQueue(hsa.QueueConfig{Packets: 64})
		require.NoError(b, err)
		require.NoError(b, errors.Join(q.Close(), rt.Close()))
	}
}
