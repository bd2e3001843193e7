package amdgpu_test

import (
	"os"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gohal/gohal/internal/devtools/rig"
)

// holdings is what the process could leak outside a machine.
type holdings struct{ descriptors, goroutines int }

func holdingsOf(t *testing.T) holdings {
	t.Helper()
	return holdings{len(rig.Must(os.ReadDir("/proc/self/fd"))(t)), runtime.NumGoroutine()}
}

// baselineOf returns the holdings with the usual number of goroutines. A thread of ROCr's counts
// as one only while it waits in the machine, so a single look can find one too few.
func baselineOf(t *testing.T) holdings {
	t.Helper()
	baseline := holdingsOf(t)
	var counts [9]int
	for i := range counts {
		time.Sleep(time.Millisecond)
		counts[i] = runtime.NumGoroutine()
	}
	slices.Sort(counts[:])
	baseline.goroutines = counts[len(counts)/2]
	return baseline
}

func assertNoLeak(t *testing.T, before holdings) {
	t.Helper()
	// A goroutine that has said that it is done may still be running.
	after := holdingsOf(t)
	leaks := func() bool { return after.descriptors > before.descriptors || after.goroutines > before.goroutines }
	for deadline := time.Now().Add(rig.Patience); leaks() && time.Now().Before(deadline); after = holdingsOf(t) {
		time.Sleep(time.Millisecond)
	}
	assert.False(t, leaks(), "before %+v, after %+v", before, after)
}
