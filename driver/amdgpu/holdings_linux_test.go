package amdgpu_test

import (
	"os"
	"runtime"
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
