package local

import (
	"context"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
)

// A test that runs under synctest also fails if a goroutine is left behind.

func TestBarriersAndSubmissionsAreOrdered(t *testing.T) {
	r := newWideRig(t)
	const groups, steps, replays = 300, 20, 10
	step := afterBarrier(r.dispatch(countVisits, [3]uint32{groups, 1, 1}, hal.Range{Slot: 1, Offset: 4, Length: 4 * groups}, uint32(1)))
	cb := r.record(slices.Repeat([]hal.Command{step}, steps)...)
	buffers := []hal.Buffer{r.allocate(8 + 4*groups), r.allocate(8 + 4*groups)}
	table := make([]hal.Range, 2)
	for i := range 2 * replays {
		table[1] = part(buffers[i%2], 4, 4+4*groups)
		r.submit(&hal.Submission{CommandBuffer: cb, Table: table})
	}
	require.NoError(t, r.wait())
	for _, b := range buffers {
		assert.Equal(t, append([]uint32{0, 0}, slices.Repeat([]uint32{steps * replays}, groups)...), view[uint32](b.Bytes()))
	}
}

// A goroutine that starts one submission may end another, as its helper.
func TestHelpersCarryOnAcrossSubmissions(t *testing.T) {
	r := newWideRig(t)
	const submissions, rounds = 40, 2
	var order []uint32
	var arrived atomic.Uint32
	meet := Kernel("meet", func(wg *hal.Workgroup) {
		n := Value[uint32](wg, 0)
		if arrived.Add(1)%2 == 1 {
			order = append(order, n)
		}
		for arrived.Load()%2 == 1 {
			runtime.Gosched()
		}
		for range 50 * wg.ID[0] { // The helper ends last.
			runtime.Gosched()
		}
	}, ValueParam[uint32]("n"))
	var want []uint32
	for range rounds {
		for n := range uint32(submissions) {
			phases := 1 + int(n%4)
			want = append(want, slices.Repeat([]uint32{n}, phases)...)
			c := afterBarrier(r.dispatch(meet, [3]uint32{2, 1, 1}, n))
			r.submit(&hal.Submission{CommandBuffer: r.record(slices.Repeat([]hal.Command{c}, phases)...)})
		}
		require.NoError(t, r.wait())
	}
	assert.Equal(t, want, order)
	value, err := r.queue.Semaphore().Value()
	require.NoError(t, err)
	assert.Equal(t, r.signals, value)
}

func TestAnIdleQueueSignalsAtOnce(t *testing.T) {
	r := newRig(t)
	r.submit(&hal.Submission{})
	assert.EqualValues(t, 1, r.queue.(*queue).semaphore.count.Load())
}

func TestFullQueuePushesBackAndLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, gate := newWideRig(t), make(chan struct{})
		b := r.allocate(queueDepth)
		r.submit(&hal.Submission{Command: new(r.call(func() { <-gate }))})

		var want []byte
		update := hal.Command{Op: hal.OpUpdate, Data: []byte{0}}
		for {
			update.Target = part(b, int64(len(want)), 1)
			update.Data[0]++
			if err := r.queue.Submit(&hal.Submission{Command: &update}); err != nil {
				require.ErrorIs(t, err, hal.ErrQueueFull)
				break
			}
			want = append(want, update.Data[0])
		}
		r.submit(&hal.Submission{})
		require.ErrorIs(t, r.queue.Submit(&hal.Submission{Signal: true}), hal.ErrQueueFull)

		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		require.ErrorIs(t, r.queue.Semaphore().Wait(ctx, 1), context.DeadlineExceeded)

		close(gate)
		require.NoError(t, r.wait())
		assert.Equal(t, append(want, 0, 0), b.Bytes())
	})
}

func TestFailureWithoutASignalGoesToTheNext(t *testing.T) {
	r := newRig(t)
	require.NoError(t, r.queue.Submit(&hal.Submission{Command: new(r.call(func() { panic("early") }))}))
	r.submit(&hal.Submission{})
	assert.ErrorContains(t, r.wait(), "early")
}

func TestCloseAbandonsARunningKernel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, gate := newWideRig(t), make(chan struct{})
		b := r.allocate(4)
		var calls atomic.Int32
		k := Kernel("stuck", func(wg *hal.Workgroup) {
			calls.Add(1)
			<-gate
			atomic.AddUint32(&Slice[uint32](wg, 0)[0], 1)
		}, BufferParam[uint32]("b"))
		for range 2 {
			r.submit(&hal.Submission{Command: new(r.dispatch(k, limits.Groups, whole(b)))})
		}
		synctest.Wait()
		assert.NoError(t, rigOn(t, r.device).run(r.call(func() {})), "another queue is not held up")

		require.NoError(t, r.queue.Close())
		require.NoError(t, b.Close())
		close(gate)
		synctest.Wait()
		assert.EqualValues(t, 4, calls.Load())
		value, err := r.queue.Semaphore().Value()
		require.NoError(t, err)
		assert.Zero(t, value, "abandoned work is not reported as done")
	})
}

func TestTimes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, start := newWideRig(t), time.Now()
		sleep := r.call(func() { time.Sleep(time.Second) })
		r.submit(&hal.Submission{CommandBuffer: r.record(sleep, sleep, r.call(func() { panic(1) }), sleep), Timed: true})
		require.Error(t, r.wait())
		times, err := r.queue.(hal.TimedQueue).Times(1)
		require.NoError(t, err)
		one, two := start.Add(time.Second), start.Add(2*time.Second)
		assert.Equal(t, []hal.Interval{{Start: start, End: one}, {Start: one, End: two}, {Start: two, End: two}, {Start: two, End: two}}, times)
	})
}

func TestStampsFollowEarlierWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, start := newWideRig(t), time.Now()
		sleep := r.call(func() { time.Sleep(time.Second) })
		const stamps = 5
		for range stamps {
			require.NoError(t, r.queue.Submit(&hal.Submission{Stamp: true}))
			r.submit(&hal.Submission{Command: &sleep})
		}
		require.NoError(t, r.wait())
		for i := range time.Duration(stamps) {
			stamp, err := r.queue.(hal.StampingQueue).Stamp()
			require.NoError(t, err)
			assert.Equal(t, i*time.Second, stamp.Sub(start))
		}
		_, err := r.queue.(hal.StampingQueue).Stamp()
		assert.ErrorIs(t, err, hal.ErrState)
	})
}

func TestNothingBehindABarrierRunsAfterAFailure(t *testing.T) {
	r := newWideRig(t)
	b := r.allocate(4)
	fill := hal.Command{Op: hal.OpFill, Target: whole(b), Pattern: 1, PatternSize: 4, Barrier: true}
	for _, failing := range []hal.Command{r.call(func() { panic(1) }), {Op: hal.OpFill, Target: part(b, 0, 8), PatternSize: 4}} {
		require.Error(t, r.run(failing, fill, afterBarrier(r.dispatch(countVisits, oneGroup, whole(b), uint32(1)))))
		assert.Equal(t, make([]byte, 4), b.Bytes())
	}
}

type (
	wrappedCommands struct{ hal.CommandBuffer }
	wrappedFunction struct{ hal.Function }
	wrappedBuffer   struct{ hal.Buffer }
)

func (w wrappedCommands) Unwrap() hal.CommandBuffer { return w.CommandBuffer }
func (w wrappedFunction) Unwrap() hal.Function      { return w.Function }
func (w wrappedBuffer) Unwrap() hal.Buffer          { return w.Buffer }

func TestWrappedObjectsWork(t *testing.T) {
	r := newRig(t)
	b := wrappedBuffer{r.allocate(4)}
	c := r.dispatch(countVisits, oneGroup, whole(b), uint32(1))
	c.Function = wrappedFunction{c.Function}
	require.NoError(t, r.run(c))
	r.submit(&hal.Submission{CommandBuffer: wrappedCommands{r.record(c)}})
	require.NoError(t, r.wait())
	assert.Equal(t, []uint32{2}, view[uint32](b.Bytes()))
}

func TestDispatchAllocatesNothing(t *testing.T) {
	r := newRig(t)
	s := &hal.Submission{Command: new(r.dispatch(countVisits, [3]uint32{8, 1, 1}, whole(r.allocate(32)), uint32(1)))}
	roundTrip := func() {
		r.submit(s)
		if err := r.wait(); err != nil {
			t.Error(err)
		}
	}
	for range queueDepth {
		roundTrip()
	}
	assert.Zero(t, testing.AllocsPerRun(100, roundTrip))
}
