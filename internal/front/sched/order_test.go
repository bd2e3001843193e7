package sched_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/fakedriver"
	"github.com/gohal/gohal/internal/front/alloc"
	"github.com/gohal/gohal/internal/front/sched"
)

func TestAParkedOperationHoldsUpNothing(t *testing.T) {
	withRig(t, fakedriver.Config{}, func(t *testing.T, r *rig) {
		b, gate := r.buffer(), newPoint()
		op := r.dispatch(1, b)
		done := r.signal(0, op, gate)
		clear(op.Command.Data) // The caller may reuse its operation.
		r.submit(0, r.dispatch(2, b))
		r.finish()
		assert.Equal(t, []uint32{2}, r.ran())

		r.raise(gate)
		assert.False(t, r.reached(done))
		r.finish()
		assert.Equal(t, []uint32{2, 1}, r.ran())
		assert.True(t, r.reached(done))
	})
}

func TestAWaitOnTheSameQueueIsLeftToItsOrder(t *testing.T) {
	withRig(t, fakedriver.Config{}, func(t *testing.T, r *rig) {
		b := r.buffer()
		r.submit(0, r.fill(2, b), r.signal(0, r.fill(1, b)))
		submitted := r.driver[0].Submitted()
		require.Len(t, submitted, 2)
		assert.Empty(t, submitted[1].Waits)
	})
}

func TestTheDeviceWaitsOnceForTheLatestSignalOfAnotherQueue(t *testing.T) {
	withRig(t, fakedriver.Config{Capabilities: hal.CapDeviceWaits}, func(t *testing.T, r *rig) {
		b := r.buffer()
		first, second := r.signal(0, r.fill(1, b)), r.signal(0, r.fill(2, b))
		r.submit(1, r.dispatch(3, b), second, first)
		r.submit(1, r.dispatch(4, b), first, second)
		submitted := r.driver[1].Submitted()
		require.Len(t, submitted, 2)
		assert.Equal(t, []fakedriver.Wait{{Queue: 0, Value: 2}}, submitted[0].Waits)
		assert.Empty(t, submitted[1].Waits)
	})
}

func TestWithoutDeviceWaitsTheHostWaitsForAnotherQueue(t *testing.T) {
	withRig(t, fakedriver.Config{}, func(t *testing.T, r *rig) {
		b := r.buffer()
		r.submit(1, r.dispatch(2, b), r.signal(0, r.fill(1, b)))
		assert.Empty(t, r.driver[1].Submitted())
		r.step(0)
		assert.Len(t, r.driver[1].Submitted(), 1, "with no poll and no timer")
	})
}

func TestAHostCallWaitsForTheSignalItself(t *testing.T) {
	withRig(t, fakedriver.Config{}, func(t *testing.T, r *rig) {
		var seen []uint32
		call := r.barrier()
		call.Host = func(context.Context) error {
			seen = r.ran()
			return nil
		}
		done := r.signal(0, call, r.signal(0, r.fill(1, r.buffer())))
		assert.False(t, r.reached(done))
		r.step(0)
		require.True(t, r.reached(done))
		assert.Equal(t, []uint32{1}, seen)
	})
}

func TestABatchEndsWhenItIsFullOrTheTimerFires(t *testing.T) {
	withRig(t, fakedriver.Config{}, func(t *testing.T, r *rig) {
		signals := func() (at []int) {
			for i, s := range r.driver[0].Submitted() {
				if s.Signal {
					at = append(at, i+1)
				}
			}
			return at
		}
		b := r.buffer()
		for range 2*maxBatchSize + 1 {
			r.submit(0, r.dispatch(1, b))
		}
		r.sleep(flushPeriod - time.Nanosecond)
		assert.Equal(t, []int{maxBatchSize, 2 * maxBatchSize}, signals())
		r.sleep(time.Nanosecond)
		assert.Equal(t, []int{maxBatchSize, 2 * maxBatchSize, 2*maxBatchSize + 2}, signals())
	})
}

func TestAFullQueueBlocksCallersUntilItsWorkIsIssued(t *testing.T) {
	withRig(t, fakedriver.Config{Depth: 1}, func(t *testing.T, r *rig) {
		b := r.buffer()
		r.submit(0, r.dispatch(1, b))
		r.submit(0, r.dispatch(2, b))
		ctx, cancel := context.WithTimeout(r.ctx, time.Minute)
		defer cancel()
		require.ErrorIs(t, r.queues[0].Admit(ctx), context.DeadlineExceeded)
		require.NoError(t, r.queues[1].Admit(r.ctx))

		r.finish()
		require.NoError(t, r.queues[0].Admit(r.ctx))
		assert.Equal(t, []uint32{1, 2}, r.ran())
	})
}

func TestAListThatDoesNotFitGoesOnAtItsNextSegment(t *testing.T) {
	withRig(t, fakedriver.Config{Depth: 1}, func(t *testing.T, r *rig) {
		op, closeList := r.execute(1, r.buffer(), 2*hal.MaxCommands+1)
		done := r.signal(0, op)
		closeList()
		for range 3 {
			assert.False(t, r.reached(done))
			require.True(t, r.step(0))
		}
		assert.True(t, r.reached(done))
		var lengths []int
		for _, s := range r.fake.Ran() {
			lengths = append(lengths, len(s.Commands))
		}
		assert.Equal(t, []int{hal.MaxCommands, hal.MaxCommands, 1}, lengths)
	})
}

func TestAnAllocaWaitsForRoomInItsBudget(t *testing.T) {
	withRig(t, fakedriver.Config{}, func(t *testing.T, r *rig) {
		budget := &alloc.Budget{Capacity: bufferBytes}
		op, first := r.alloca(budget)
		r.submit(0, op)
		op, second := r.alloca(budget)
		allocated := r.signal(1, op)
		r.submit(1, r.fill(1, second), allocated)
		r.finish()
		assert.ErrorIs(t, second.Memory.CheckAllocated(), hal.ErrState)

		r.submit(0, r.dealloca(first))
		r.finish()
		assert.Equal(t, []uint32{1}, r.ran())
	})
}

func TestAnAllocaThatMeetsAFullQueueIsAllocatedOnce(t *testing.T) {
	withRig(t, fakedriver.Config{Depth: 1}, func(t *testing.T, r *rig) {
		r.signal(0, r.barrier())
		op, _ := r.alloca(nil)
		allocated := r.signal(0, op)
		r.finish()
		assert.True(t, r.reached(allocated))
		assert.Equal(t, 1, r.fake.OpenBuffers())
	})
}

func TestQueuesAreSharedOnlyOnceAllAreInUse(t *testing.T) {
	withRig(t, fakedriver.Config{}, func(t *testing.T, r *rig) {
		acquire := func(config hal.QueueConfig) *sched.HardwareQueue {
			client := new(sched.Client)
			require.NoError(t, r.scheduler.Acquire(client, config))
			return client.Queue()
		}
		assert.NotSame(t, r.queues[0], r.queues[1])
		r.clients[1].Release()
		assert.Same(t, r.queues[1], acquire(hal.QueueConfig{}))
		assert.Same(t, r.queues[0], acquire(hal.QueueConfig{}))

		for mask := range uint32(sched.MaxQueues - len(r.queues)) {
			assert.Greater(t, acquire(hal.QueueConfig{ComputeUnits: []uint32{mask + 1}}).ID(), r.queues[1].ID())
		}
		err := r.scheduler.Acquire(new(sched.Client), hal.QueueConfig{Priority: hal.PriorityHigh})
		assert.ErrorIs(t, err, hal.ErrOutOfRange)
	})
}
