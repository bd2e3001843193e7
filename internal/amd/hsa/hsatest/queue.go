package hsatest

import (
	"bytes"
	"encoding/binary"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/amd/hsa"
)

var signalCases = []Case{
	{"AStoreWakesEveryWaiter", func(t *testing.T, r *rig) {
		const waiters = 4
		idle, s := r.signal(1), r.signal(waiters)
		var woken sync.WaitGroup
		for limit := range int64(waiters) {
			woken.Go(func() {
				for s.Cell().Load() > limit {
					if !assert.NoError(t, r.Wait([]hsa.Below{{Signal: idle, Value: 1}, {Signal: s, Value: limit + 1}})) {
						return
					}
				}
			})
		}
		for value := int64(waiters - 1); value >= 0; value-- {
			runtime.Gosched()
			s.Store(value)
		}
		woken.Wait()
	}},
	{"SignalsAreDistinct", func(t *testing.T, r *rig) {
		signals := make([]hsa.Signal, 1500)
		for i := range signals {
			var err error
			signals[i], err = r.NewSignal(int64(i), false)
			r.own(signals[i], err)
		}
		for i, s := range signals {
			require.Equal(t, int64(i), s.Cell().Load())
			require.Zero(t, s.Cell().Handle()%64)
		}
	}},
	{"AStoreReleasesABarrier", func(t *testing.T, r *rig) {
		gate := r.signal(1)
		q := r.queue(0)
		p := aql.Packet{Header: aql.NewHeader(aql.TypeBarrierAnd, 0)}
		p.BarrierSignals().Signals[0] = gate.Cell().Handle()
		q.submit(p)
		time.Sleep(5 * time.Millisecond)
		assert.Equal(t, int64(1), q.done.Cell().Load())
		gate.Store(0)
		q.wait()
	}},
}

var queueCases = []Case{
	{"TheRingWraps", func(t *testing.T, r *rig) {
		m := r.numbers()
		q := r.queue(0)
		require.Len(t, q.Ring(), ringSize)
		for i := range q.Ring() {
			require.Equal(t, aql.TypeInvalid, q.Ring()[i].LoadHeader().Type())
		}
		for range ringSize + 3 {
			q.run("add", m.Address(), m.Address(), 1)
		}
		assert.NoError(t, checkNumbers(m, ringSize+3))
	}},
	{"ScratchGrowsAndIsLent", func(t *testing.T, r *rig) {
		m := r.numbers()
		q := r.queue(0)
		for i, size := range []string{"small", "more", "small", "large", "large", "small"} {
			name := "add_through_" + size + "_scratch"
			require.NotZero(t, r.module(0).info.Kernel(name).PrivateSegmentSize)
			q.run(name, m.Address(), m.Address(), 1)
			require.NoError(t, checkNumbers(m, uint32(i+1)), name)
		}
	}},
	{"QueuesTakePrioritiesAndMasks", func(t *testing.T, r *rig) {
		m := r.numbers()
		for _, config := range []hal.QueueConfig{{Priority: hal.PriorityLow}, {Priority: hal.PriorityHigh}, {ComputeUnits: []uint32{0xf}}} {
			r.newQueue(hsa.QueueConfig{QueueConfig: config}).run("add", m.Address(), m.Address(), 1)
		}
		assert.NoError(t, checkNumbers(m, 3))
	}},
	{"TimesLieWithinTheDispatch", func(t *testing.T, r *rig) {
		m := r.numbers()
		q := r.queue(0)
		require.NotZero(t, q.Descriptor().Properties.Load()&aql.PropertyProfiling, "before the first packet")
		before := time.Now()
		q.run("add", m.Address(), m.Address(), 1)
		after := time.Now()
		times, err := q.done.Times(0)
		require.NoError(t, err)
		// A thread may lose its core between reading the two clocks.
		const slack = time.Second
		assert.WithinRange(t, times.Start, before.Add(-slack), times.End)
		assert.WithinRange(t, times.End, times.Start, after.Add(slack))
		assert.LessOrEqual(t, times.End.Sub(times.Start), after.Sub(before))
	}},
	{"CloseStopsAnEndlessKernel", func(t *testing.T, r *rig) {
		flag := r.host()
		clear(flag.Bytes())
		q := r.queue(0)
		q.dispatch("spin", flag.Address(), 0, 1)
		require.Eventually(t, func() bool { return flag.Bytes()[0] == 1 }, time.Minute, time.Millisecond)
		require.NoError(t, q.closeNow())
		r.queue(0).check(r.numbers().Address(), 0)
	}},
	{"VariablesAreRelocatedAndFound", func(t *testing.T, r *rig) {
		m := r.numbers()
		q := r.queue(0)
		q.run("add_bias", m.Address(), m.Address(), 0)
		assert.NoError(t, checkNumbers(m, 1000))

		_, size, err := r.module(0).Variable("bias")
		require.NoError(t, err)
		assert.Equal(t, int64(256), size)
		_, _, err = r.module(0).Variable("absent")
		assert.ErrorIs(t, err, hal.ErrNotFound)
		_, err = r.module(0).Kernel("absent.kd")
		assert.ErrorIs(t, err, hal.ErrNotFound)
	}},
	{"ReloadedCodeIsNotStale", func(t *testing.T, r *rig) {
		m := r.numbers()
		q := r.queue(0)
		// The two images differ in the constant of one instruction. Clang 22 also keeps a copy of it in a function.
		image, word := r.image(0), func(n uint32) []byte { return binary.LittleEndian.AppendUint32(nil, n) }
		require.Contains(t, []int{1, 2}, bytes.Count(image, word(marker)))
		var sum uint32
		for _, constant := range []uint32{marker, marker + 1, marker + 2} {
			unload := r.load(0, bytes.ReplaceAll(image, word(marker), word(constant)))
			q.run("add_marker", m.Address(), m.Address(), 0)
			sum += constant
			require.NoError(t, checkNumbers(m, sum))
			require.NoError(t, unload())
		}
	}},
	{"CodeForAnotherChipIsRefused", func(t *testing.T, r *rig) {
		other, err := kernels.ReadFile("kernels/gfx90a.hsaco")
		if bytes.Equal(other, r.image(0)) {
			other, err = kernels.ReadFile("kernels/gfx942.hsaco")
		}
		require.NoError(t, err)
		_, err = r.Load(0, other)
		assert.ErrorIs(t, err, hal.ErrIncompatible)
	}},
}

// marker is what the kernel add_marker adds.
const marker = 0x5eed1234
