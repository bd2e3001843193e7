package local

import (
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
)

// The endless kernels never yield, and outnumber the threads.
func TestEndlessKernelsDoNotStopAnotherQueue(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	const queues = 3
	r := newRig(t)
	var stop atomic.Bool
	defer stop.Store(true)
	started := make(chan struct{})
	endless := Kernel("endless", func(*hal.Workgroup) {
		select {
		case started <- struct{}{}:
		case <-t.Context().Done():
		}
		for !stop.Load() { // It is meant to keep its thread.
		}
	})
	for range queues {
		busy := rigOn(t, r.device)
		busy.submit(&hal.Submission{Command: new(busy.dispatch(endless, limits.Groups))})
	}
	for range queues * runtime.GOMAXPROCS(0) {
		<-started
	}

	const words = 1 << 18
	source, target := r.allocate(4*words), r.allocate(4*words)
	require.NoError(t, r.run(hal.Command{Op: hal.OpFill, Target: whole(source), Pattern: 7, PatternSize: 4}))
	require.NoError(t, r.run(r.dispatch(countVisits, [3]uint32{words, 1, 1}, whole(source), uint32(1))))
	require.NoError(t, r.run(hal.Command{Op: hal.OpCopy, Target: whole(target), Source: whole(source)}))
	for _, i := range []int{0, words / 2, words - 1} {
		assert.EqualValues(t, 8, view[uint32](target.Bytes())[i])
	}
}
