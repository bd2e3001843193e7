package sched_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/fakedriver"
	"github.com/gohal/gohal/internal/front/timeline"
)

var errCause = errors.New("the cause")

func TestAFailedWaitFailsTheSignalsAndRunsNothing(t *testing.T) {
	withRig(t, fakedriver.Config{}, func(t *testing.T, r *rig) {
		b, gate := r.buffer(), newPoint()
		first := r.signal(0, r.fill(1, b), newPoint(), gate)
		second := r.signal(1, r.fill(2, b), first)
		gate.Timeline.Fail(errCause)
		third := r.signal(0, r.fill(3, b), gate)
		require.NoError(t, b.Close())
		r.finish()
		for _, point := range []timeline.Point{first, second, third} {
			assert.Equal(t, errCause, failure(point))
		}
		assert.Empty(t, r.ran())
		assert.Zero(t, r.fake.OpenBuffers())
	})
}

func TestAFailureDoesNotOvertakeItsPredecessor(t *testing.T) {
	withRig(t, fakedriver.Config{}, func(t *testing.T, r *rig) {
		failed, op := newPoint(), r.barrier()
		failed.Timeline.Fail(errCause)
		op.Predecessor = r.signal(0, r.fill(1, r.buffer()))
		done := r.signal(0, op, failed)
		require.NoError(t, failure(done), "the failure came first")
		r.step(0)
		assert.Equal(t, errCause, failure(done))
	})
}

func TestAFailureInAnySegmentEndsTheList(t *testing.T) {
	const segments = 3
	for failing := range segments {
		t.Run(fmt.Sprint("segment ", failing), func(t *testing.T) {
			withRig(t, fakedriver.Config{Isolating: true}, func(t *testing.T, r *rig) {
				b := r.buffer()
				op, closeList := r.execute(1, b, (segments-1)*hal.MaxCommands+1)
				defer closeList()
				list := r.signal(0, op)
				for range failing {
					r.step(0)
				}
				later := r.signal(0, r.fill(2, b))
				require.True(t, r.driver[0].Fail(errCause))
				r.finish()
				assert.Equal(t, errCause, failure(list), "the list's failure was dropped")
				assert.Equal(t, append(slices.Repeat([]uint32{1}, failing+1), 2), r.ran(), "the list ran on")
				assert.True(t, r.reached(later))
			})
		})
	}
}

func TestAnIsolatingQueueGetsNothingThatWaitsForUnfinishedWork(t *testing.T) {
	withRig(t, fakedriver.Config{Isolating: true}, func(t *testing.T, r *rig) {
		b := r.buffer()
		second := r.signal(0, r.fill(2, b), r.signal(0, r.fill(1, b)))
		require.True(t, r.driver[0].Fail(errCause))
		r.finish()
		assert.Equal(t, errCause, failure(second))
		assert.Equal(t, []uint32{1}, r.ran())
	})
}

func TestAHostCallThatDoesNotReturnFailsItsSignals(t *testing.T) {
	for want, f := range map[string]func(context.Context) error{
		"the cause":           func(context.Context) error { return errCause },
		"panicked: the cause": func(context.Context) error { panic(errCause) },
		"ended its goroutine": func(context.Context) error { runtime.Goexit(); return nil },
	} {
		withRig(t, fakedriver.Config{}, func(t *testing.T, r *rig) {
			call := r.barrier()
			call.Host = f
			assert.ErrorContains(t, failure(r.signal(0, call)), want)
		})
	}
}

func TestAFaultFailsOnlyUnfinishedWorkAndNamesWhatRan(t *testing.T) {
	withRig(t, fakedriver.Config{Capabilities: hal.CapDeviceWaits}, func(t *testing.T, r *rig) {
		b := r.buffer()
		finished := r.signal(0, r.dispatch(1, b))
		r.kernel = r.load("general")
		running := r.signal(0, r.dispatch(2, b), r.signal(1, r.barrier()))
		r.kernel = r.load("fast")
		r.submit(1, r.dispatch(3, b))
		parked := r.signal(1, r.barrier(), newPoint())
		r.step(0)
		r.fake.Lose(b.Range().Address + bufferBytes + 4)

		err := r.queues[0].Submit(r.dispatch(4, b))
		synctest.Wait()
		var fault *hal.FaultError
		require.ErrorAs(t, err, &fault)
		assert.Equal(t, []string{"fast", "general"}, fault.Kernels)
		assert.Contains(t, fault.Buffer, `4 bytes past the end of the device-local buffer "data"`)
		assert.True(t, r.reached(finished))
		assert.Equal(t, err, failure(running))
		assert.Equal(t, err, failure(parked))
		assert.Equal(t, err, r.queues[1].Admit(r.ctx))
	})
}

func TestASignalThatCouldNeverComeIsRefused(t *testing.T) {
	withRig(t, fakedriver.Config{}, func(t *testing.T, r *rig) {
		passed, circular := r.barrier(), r.barrier()
		passed.Signals = append(passed.Signals, newPoint())
		r.raise(passed.Signals[0])
		circular.Signals = append(circular.Signals, newPoint())
		circular.Waits = circular.Signals
		assert.ErrorIs(t, r.queues[0].Submit(passed), hal.ErrInvalidArgument)
		assert.ErrorIs(t, r.queues[0].Submit(circular), hal.ErrInvalidArgument)
		assert.Empty(t, r.driver[0].Submitted())
	})
}
