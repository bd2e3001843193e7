package amdgpu_test

import (
	"errors"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa/native"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/devtools/rig"
	"github.com/gohal/gohal/internal/sim"
)

func (q *bareQueue) stamp() { require.NoError(q.b, q.Submit(&hal.Submission{Stamp: true})) }

func (q *bareQueue) stamping() hal.StampingQueue {
	stamping, ok := hal.Extension[hal.StampingQueue](q.Queue)
	require.True(q.b, ok)
	return stamping
}

func (q *bareQueue) nextStamp() time.Time { return rig.Must(q.stamping().Stamp())(q.b) }

// timed runs a command, and returns when it ran.
func (q *bareQueue) timed(c *hal.Command) hal.Interval {
	require.NoError(q.b, q.Submit(&hal.Submission{Command: c, Signal: true, Timed: true}))
	q.signals++
	require.NoError(q.b, q.wait())
	timed, _ := hal.Extension[hal.TimedQueue](q.Queue)
	return rig.Must(timed.Times(q.signals))(q.b)[0]
}

func TestAStampFollowsEarlierWork(t *testing.T) {
	onBare(t, "check=on", func(b *bare, _ rig.Platform) {
		q, witness := b.queue(false), b.queue(false)
		_, err := q.stamping().Stamp()
		assert.ErrorIs(b, err, hal.ErrState)
		before := time.Now()
		// The queue finds a kernel and a stamp at once. Without a barrier, either could end first.
		for range 16 {
			open, g := q.hold(), q.gate()
			q.stamp()
			require.NoError(b, q.Submit(&hal.Submission{Command: b.command("hold", 1, 0, g)}))
			q.stamp()
			require.NoError(b, q.Submit(&hal.Submission{Stamp: true, Signal: true}))
			q.signals++
			open()
			g.await()
			witness.stamp()
			require.NoError(b, witness.run(nil))
			g.open()
			require.NoError(b, q.wait())
			times := []time.Time{q.nextStamp(), witness.nextStamp(), q.nextStamp(), q.nextStamp()}
			require.IsNonDecreasing(b, times, "a stamp is out of order")
			const slack = time.Second // A thread may lose its core between reading two clocks.
			assert.WithinRange(b, times[0], before.Add(-slack), time.Now().Add(slack))
		}
	})
}

func TestStampsAllocateNothing(t *testing.T) {
	rig.OnPlatforms(t, func(t *testing.T, p rig.Platform) {
		machine, uri := machineFor(t, p, gpusOf(p.Target))
		q := openBare(t, driverOn(machine, nil), uri).queue(false)
		stamping, stamp := q.stamping(), &hal.Submission{Stamp: true}
		const runs = 500
		submit := func() {
			if err := q.Submit(stamp); err != nil {
				t.Fatal(err)
			}
		}
		read := func() {
			if _, err := stamping.Stamp(); err != nil {
				t.Fatal(err)
			}
		}
		var submitting, reading float64
		for range 2 { // The first round fills the pool.
			submitting = testing.AllocsPerRun(runs, submit)
			require.NoError(t, q.run(nil))
			reading = testing.AllocsPerRun(runs, read)
		}
		assert.Zero(t, submitting)
		assert.Zero(t, reading)
	})
}

// A thread that loses its core between reading the two clocks gets a pair that is off by as much.
func TestTimesAreInOrderThoughTheClocksAreReadLate(t *testing.T) {
	rig.OnPlatforms(t, func(t *testing.T, p rig.Platform) {
		config, readings := gpusOf(p.Target), uint64(0)
		config.Intercept = func(req kfd.Request, args unsafe.Pointer, next func() error) error {
			err := next()
			if req == kfd.GetClockCounters {
				const ticksPerMillisecond = 100_000
				readings++
				(*kfd.GetClockCountersArgs)(args).GPUCounter -= readings % 2 * 2 * ticksPerMillisecond
			}
			return err
		}
		machine, uri := machineFor(t, p, config)
		b := openBare(t, driverOn(machine, nil), uri)
		memory, _ := b.pinned()
		queues, count := []*bareQueue{b.queue(false), b.queue(true)}, b.command("count", 1, 0, memory)
		var times []time.Time
		for i := range 100 {
			q := queues[i%2]
			q.stamp()
			ran := q.timed(count)
			times = append(times, q.nextStamp(), ran.Start, ran.End)
		}
		assert.IsNonDecreasing(t, times)
	})
}

func BenchmarkStamp(b *testing.B) {
	machine := rig.Must(sim.New(gpusOf("gfx942")))(b)
	dev := rig.Must(driverOn(machine, nil).Open(b.Context(), nativeURI))(b)
	q := rig.Must(dev.NewQueue(hal.QueueConfig{}))(b)
	defer func() {
		assert.NoError(b, errors.Join(q.Close(), dev.Close(), native.Release(machine), machine.Close()))
	}()
	const batch = 1000
	stamp := &hal.Submission{Stamp: true}
	for signals := uint64(1); b.Loop(); signals++ {
		for i := range batch {
			stamp.Signal = i == batch-1
			if err := q.Submit(stamp); err != nil {
				b.Fatal(err)
			}
		}
		b.StopTimer()
		require.NoError(b, q.Semaphore().Wait(b.Context(), signals))
		b.StartTimer()
		for range batch {
			if _, err := q.(hal.StampingQueue).Stamp(); err != nil {
				b.Fatal(err)
			}
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*batch), "ns/stamp")
}
