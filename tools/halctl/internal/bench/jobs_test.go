package bench

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/device/devicetest"
	"github.com/gohal/gohal/hal"
)

var countedSize = JobSize{Launches: 100, Bytes: 1 << 20, Runs: 5}

// hipCosts is what HIP 6.3.3 counts for each job of countedSize, as tools/compare/peers/hipjobs.c
// prints it under libvgpu. Where the chips differ, it is the lower count.
var hipCosts = map[string]struct {
	barriers, dma, fences, systemFences, barrierBits, signals, bytes, computeQueues, dmaQueues int64
}{
	"chain":     {1, 0, 202, 2, 101, 1, 0, 2, 1},
	"replay":    {4, 0, 202, 2, 104, 4, 0, 4, 1},
	"rebind":    {4, 0, 202, 2, 104, 4, 0, 4, 1},
	"host_call": {3, 0, 206, 6, 103, 3, 0, 2, 1},
	"small":     {3, 10, 206, 6, 103, 5, 4 << 10, 2, 2},
	"large":     {3, 10, 206, 6, 103, 5, 1 << 20, 2, 2},
	"pinned":    {3, 12, 204, 6, 103, 4, 1 << 20, 2, 1},
	"ping_pong": {201, 0, 402, 202, 301, 201, 0, 3, 1},
}

// hipArgumentsOverTheBus is how many blocks HIP keeps in host memory. None of them is uncached.
func hipArgumentsOverTheBus(job, target, bar string) int64 {
	if bar == "large" && (target == "gfx942" || job == "replay" || job == "rebind") {
		return 0
	}
	return int64(countedSize.Launches)
}

// timed returns the job, which also leaves the time of its quickest counted run in quickest.
func timed(job Job, quickest *time.Duration) Job {
	prepare, runs := job.prepare, 0
	*quickest = math.MaxInt64
	job.prepare = func(r *rig, size JobSize) (task, error) {
		t, err := prepare(r, size)
		return newTask(func() error {
			start := time.Now()
			err := t.run()
			if runs++; runs > warmRuns {
				*quickest = min(*quickest, time.Since(start))
			}
			return err
		}, t.counters...), err
	}
	return job
}

// Ioctls on events and reads over the bus are left out, as they depend on how fast the GPU is.
func TestJobsCostNoMoreThanInHIP(t *testing.T) {
	needVirtualGPU(t)
	for _, machine := range [][2]string{{"gfx942", "large"}, {"gfx942", "small"}, {"gfx1100", "large"}, {"gfx1100", "small"}} {
		for _, job := range Jobs() {
			target, bar := machine[0], machine[1]
			t.Run(target+"/"+bar+"/"+job.Name, func(t *testing.T) {
				dev := devicetest.Open(t, fmt.Sprintf("vgpu://%s?bar=%s&exec=off", target, bar))
				var quickest time.Duration
				counts, err := timed(job, &quickest).Count(t.Context(), dev, countedSize)
				require.NoError(t, err)
				require.Contains(t, hipCosts, job.Name)
				// The scheduler's timer ends an open batch every 2 ms. That takes a barrier packet
				// with a signal, and may widen two fences.
				ticks := int64(quickest / (2 * time.Millisecond))
				checkCosts(t, counts, hipArgumentsOverTheBus(job.Name, target, bar), ticks)
			})
		}
	}
}

func checkCosts(t *testing.T, counts Counts, hipArguments, ticks int64) {
	t.Helper()
	const slack, byteSlack, argumentBytes = 3, 3 * 128, 20
	hip, launches := hipCosts[counts.Name], int64(countedSize.Launches)
	// least is what a run counts that nothing held up.
	least := map[string]int64{}
	for _, l := range counts.Runs {
		for name, n := range map[string]int64{
			"dispatches": l.DispatchPackets, "barriers": l.BarrierPackets, "other packets": l.OtherPackets, "DMA packets": l.DMAPackets,
			"fences": l.AgentFences + l.SystemFences, "system fences": l.SystemFences, "barrier bits": l.BarrierBits,
			"arguments over the bus": l.CachedArguments + l.UncachedArguments, "uncached arguments": l.UncachedArguments,
			"signals": l.Signals, "interrupts": l.Interrupts, "doorbells": l.Doorbells, "ioctls": l.Ioctls,
			"bytes read":     l.KernelBytesRead + l.DMABytesRead + l.CachedArgumentBytes + l.UncachedArgumentBytes,
			"bytes written":  l.KernelBytesWritten + l.DMABytesWritten,
			"compute queues": l.ComputeQueues, "DMA queues": l.DMAQueues,
		} {
			if before, seen := least[name]; !seen || n < before {
				least[name] = n
			}
		}
	}
	require.GreaterOrEqual(t, least["dispatches"], launches)
	for name, limit := range map[string]int64{
		"dispatches": launches, "barriers": hip.barriers + ticks, "other packets": 0, "DMA packets": hip.dma,
		"fences": hip.fences + 2*ticks, "system fences": hip.systemFences + 2*ticks, "barrier bits": hip.barrierBits + ticks,
		"arguments over the bus": hipArguments, "uncached arguments": 0,
		"signals": hip.signals + ticks, "interrupts": hip.signals + ticks, "doorbells": launches + hip.barriers + ticks, "ioctls": 0,
		"bytes read": hip.bytes + hipArguments*argumentBytes + byteSlack, "bytes written": hip.bytes + byteSlack,
		"compute queues": hip.computeQueues, "DMA queues": hip.dmaQueues,
	} {
		require.Contains(t, least, name)
		assert.LessOrEqual(t, least[name], limit+slack, name)
	}
}

func TestJobsDoTheirWorkAndNeedALedger(t *testing.T) {
	needVirtualGPU(t)
	gpu, cpu := devicetest.Open(t, "vgpu://gfx1100?check=on"), devicetest.Open(t, "local")
	size := JobSize{Launches: 5, Bytes: 100_000, Runs: 2}
	for _, job := range Jobs() {
		counts, err := job.Count(t.Context(), gpu, size)
		require.NoError(t, err)
		assert.True(t, counts.Verified, job.Name)
		assert.Len(t, counts.Runs, 2, job.Name)

		_, err = job.Count(t.Context(), cpu, size)
		assert.ErrorIs(t, err, hal.ErrUnsupported, job.Name)
	}
}
