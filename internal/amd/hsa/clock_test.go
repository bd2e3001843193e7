package hsa_test

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/amd/hsa"
)

// counter is a GPU's counter of 100 MHz that runs 100 parts in a million too fast.
type counter struct{ started time.Time }

func (c *counter) ticks() uint64 { return 1 + uint64(float64(time.Since(c.started))*1.0001/10) }

func timeOf(t *testing.T, clock *hsa.Clock, ticks uint64) time.Time {
	t.Helper()
	times, err := clock.Times(&aql.Signal{Start: ticks, End: ticks})
	require.NoError(t, err)
	return times.End
}

func TestAClockFollowsDriftAndKeepsTicksInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const jitter = time.Millisecond
		gpu, random, readings := counter{time.Now()}, rand.New(rand.NewPCG(1, 2)), 0
		clock := &hsa.Clock{Hz: 100e6, Read: func(uint64) (hsa.Reading, error) {
			readings++
			return hsa.Reading{Ticks: gpu.ticks(), Time: time.Now().Add(time.Duration(random.Int64N(int64(jitter))))}, nil
		}}
		var all []hsa.Reading
		for range 2000 {
			time.Sleep(time.Duration(random.Int64N(1 << random.IntN(33))))
			ticks := gpu.ticks()
			got := timeOf(t, clock, ticks)
			require.WithinDuration(t, time.Now(), got, 2*jitter)
			// Another queue retires late, and converts ticks that lie between earlier ones.
			late := 1 + random.Uint64N(ticks)
			all = append(all, hsa.Reading{Ticks: ticks, Time: got}, hsa.Reading{Ticks: late, Time: timeOf(t, clock, late)})
		}
		for _, r := range all {
			require.Equal(t, r.Time, timeOf(t, clock, r.Ticks), "a tick's time has changed")
		}
		slices.SortFunc(all, func(a, b hsa.Reading) int { return cmp.Compare(a.Ticks, b.Ticks) })
		assert.True(t, slices.IsSortedFunc(all, func(a, b hsa.Reading) int { return a.Time.Compare(b.Time) }))
		assert.LessOrEqual(t, readings, 1+int(time.Since(gpu.started)/(time.Second-2*jitter)))
	})
}

func TestAClockNoticesThatTheCounterHasStartedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gpu := counter{time.Now()}
		clock := &hsa.Clock{Hz: 100e6, Read: func(uint64) (hsa.Reading, error) {
			return hsa.ReadCounter(func() (uint64, error) { return gpu.ticks(), nil })
		}}
		for _, uptime := range []time.Duration{time.Hour, time.Minute} {
			gpu.started = time.Now()
			time.Sleep(uptime)
			assert.WithinDuration(t, time.Now(), timeOf(t, clock, gpu.ticks()), time.Millisecond)
		}
	})
}
