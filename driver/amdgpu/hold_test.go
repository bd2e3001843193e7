package amdgpu

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/aql"
)

func launch(t *testing.T, q *queue, count int, signal bool) {
	t.Helper()
	c := twoBuffers()
	for range count {
		require.NoError(t, q.Submit(&hal.Submission{Command: &c, Private: true, Signal: signal}))
	}
}

func TestAGPUThatKeepsUpGetsEachLaunchAtOnce(t *testing.T) {
	d, gpu := newStandIn()
	q := gpu.newQueue(t, d)
	for i := range uint64(100) {
		launch(t, q, 1, false)
		require.Equal(t, i+1, gpu.rung.Load())
		require.Equal(t, i+1, d.BusReads())
		q.descriptor.ReadIndex.Store(max(i+2, minBacklog) - minBacklog)
	}
}

func TestOneFlushServesSixteenLaunchesWhileTheGPUIsBehind(t *testing.T) {
	for _, signal := range []bool{false, true} {
		for _, backlog := range []uint64{minBacklog, 30, 5000} {
			d, gpu := newStandIn()
			q := gpu.newQueue(t, d)
			launch(t, q, int(backlog), signal)
			q.publishHeld()
			before := d.BusReads()
			for i := range uint64(1000) {
				q.descriptor.ReadIndex.Store(gpu.rung.Load() - backlog)
				launch(t, q, 1, signal)
				require.LessOrEqual(t, d.BusReads()-before, (i+1)/16)
				require.Equal(t, aql.TypeInvalid, q.ring[gpu.rung.Load()].Header.Type(), "the GPU could take a packet before its flush")
				require.Equal(t, gpu.rung.Load(), q.descriptor.WriteIndex)
			}
		}
	}
}

func TestNothingIsHeldWithoutAFlushToSave(t *testing.T) {
	d, gpu := newStandIn()
	q := gpu.newQueue(t, d)
	q.kernargs.memory.flush = 0
	launch(t, q, 50, false)
	assert.Equal(t, uint64(50), gpu.rung.Load())
	assert.Zero(t, d.BusReads())
}

func TestHeldLaunchesArePublishedWithNoFurtherSubmission(t *testing.T) {
	const count = minBacklog + 3
	watch := func(q *queue) { q.hold.watcher.Go(q.watchHolds) }
	for name, cause := range map[string]func(*queue){
		"the count is read": func(q *queue) { _, _ = q.epoch.Value() },
		"the GPU is stuck":  watch,
		"the GPU catches up": func(q *queue) {
			q.descriptor.ReadIndex.Store(1)
			watch(q)
		},
	} {
		t.Run(name, func(t *testing.T) {
			d, gpu := newStandIn()
			q := gpu.newQueue(t, d)
			launch(t, q, count, false)
			require.Equal(t, uint64(minBacklog), gpu.rung.Load())
			cause(q)
			require.Eventually(t, func() bool { return gpu.rung.Load() == count }, time.Minute, time.Millisecond)
			q.hold.watcher.Wait()
			for i := range count {
				assert.Equal(t, aql.TypeDispatch, q.ring[i].Header.Type())
			}
			assert.Equal(t, uint64(minBacklog+1), d.BusReads())
		})
	}
}
