package program_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/program"
	"github.com/gohal/gohal/semaphore"
)

var errBroken = errors.New("broken on purpose")

func newFence() semaphore.Fence { return semaphore.Fence{semaphore.New(0).At(1)} }

func (s *session) callAsync(p *program.Program, wait semaphore.Fence, name string, args ...program.Value) (program.Results, semaphore.Fence) {
	s.Helper()
	results, done, err := p.CallAsync(s.ctx, wait, name, args...)
	require.NoError(s, err)
	s.closeLater(results)
	return results, done
}

func (s *session) pending(f semaphore.Fence) {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.ctx, moment)
	defer cancel()
	require.ErrorIs(s, f.Wait(ctx), context.DeadlineExceeded)
}

// onEachModel runs test with a function that takes no fences, and with one that does.
// Both double a tensor of 3 floats, which they take before a status that must be zero.
func onEachModel(t *testing.T, test func(*session, *program.Program)) {
	t.Helper()
	for model, name := range map[string]string{"sync": "results", "async": "async"} {
		t.Run(model, func(t *testing.T) { onEachDevice(t, func(s *session) { test(s, s.load(name)) }) })
	}
}

var (
	statusOK     = program.ScalarOf[int32](0)
	statusBad    = program.ScalarOf[int32](3)
	checkedWorks = step{function: "checked", args: "3xf32=1 2 3, i32:0", want: "3xf32=2 4 6"}
)

func TestCallSuppliesTheFences(t *testing.T) {
	onEachDevice(t, func(s *session) {
		first := step{function: "main", args: "3xf32=4 1 -1, 3xf32=1 2 3", want: "3xf32=20 3 -2"}
		s.play(s.load("async"), first, step{function: "main", args: "3xf32=2 9 3, 3xf32=1 2 3", want: "3xf32=6 99 18"}, first)
	})
}

func TestAnAsyncCallWaitsForItsFence(t *testing.T) {
	onEachModel(t, func(s *session, p *program.Program) {
		gate, x := newFence(), s.tensor("3xf32=0 0 0")
		results, done := s.callAsync(p, gate, "checked", x, statusOK)
		s.pending(done)
		s.play(p, checkedWorks) // Another call does not queue behind it.

		require.NoError(s, device.Write(s.ctx, s.stream, x.Buffer(), []float32{4, 5, 6}))
		require.NoError(s, s.stream.Signal(s.ctx, gate...))
		require.NoError(s, x.Close())
		require.NoError(s, done.Wait(s.ctx))
		s.holds("3xf32=8 10 12", results...)
	})
}

func TestAsyncCallsMixWithAStream(t *testing.T) {
	onEachModel(t, func(s *session, p *program.Program) {
		gate, x, y := newFence(), s.tensor("3xf32=1 2 3"), s.tensor("3xf32=0 0 0")
		require.NoError(s, s.stream.Wait(s.ctx, gate...))
		require.NoError(s, s.stream.Copy(s.ctx, y.Buffer(), x.Buffer()))
		for range 3 {
			ready, err := s.stream.Mark(s.ctx)
			require.NoError(s, err)
			results, done := s.callAsync(p, semaphore.Fence{ready}, "checked", y, statusOK)
			require.NoError(s, s.stream.Wait(s.ctx, done...))
			require.NoError(s, s.stream.Copy(s.ctx, y.Buffer(), results.Tensor(0).Buffer()))
			require.NoError(s, results.Close())
		}
		require.NoError(s, gate.Signal())
		s.holds("3xf32=8 16 24", y)
	})
}

func TestAnAsyncCallMayWaitForALaterOne(t *testing.T) {
	onEachModel(t, func(s *session, p *program.Program) {
		gate, x := newFence(), s.tensor("3xf32=0 0 0")
		first, firstDone := s.callAsync(p, gate, "checked", x, statusOK)
		second, secondDone := s.callAsync(p, nil, "checked", s.tensor("3xf32=1 2 3"), statusOK)
		require.NoError(s, s.stream.Wait(s.ctx, secondDone...))
		require.NoError(s, s.stream.Copy(s.ctx, x.Buffer(), second.Tensor(0).Buffer()))
		require.NoError(s, s.stream.Signal(s.ctx, gate...))
		require.NoError(s, firstDone.Wait(s.ctx))
		s.holds("3xf32=4 8 12", first...)
	})
}

func TestAFailedWaitFailsOnlyItsCall(t *testing.T) {
	onEachModel(t, func(s *session, p *program.Program) {
		gate, x := newFence(), s.tensor("3xf32=1 2 3")
		sound, soundDone := s.callAsync(p, nil, "checked", x, statusOK)
		_, done := s.callAsync(p, gate, "checked", x, statusOK)
		gate.Fail(errBroken)
		require.ErrorIs(s, done.Wait(s.ctx), errBroken)

		// A wait that has failed already may be found by the call or by its fence.
		results, done, err := p.CallAsync(s.ctx, gate, "checked", x, statusOK)
		require.ErrorIs(s, errors.Join(err, done.Wait(s.ctx), results.Close()), errBroken)

		require.NoError(s, soundDone.Wait(s.ctx))
		s.holds("3xf32=2 4 6", sound...)
		s.play(p, checkedWorks)
	})
}

func TestAnAsyncCallThatFailsFreesItsWork(t *testing.T) {
	onEachModel(t, func(s *session, p *program.Program) {
		gate, x := newFence(), s.tensor("3xf32=1 2 3")
		before := s.footprint()
		_, _, err := p.CallAsync(s.ctx, gate, "checked", x, statusBad)
		refused(s.T, err, hal.ErrInvalidArgument, "the status is not zero")
		require.NoError(s, gate.Signal())
		s.settlesAt(before)
		s.play(p, checkedWorks)
	})
}

func TestAsyncWorkOutlivesItsContextAndProgram(t *testing.T) {
	onEachModel(t, func(s *session, p *program.Program) {
		gate := newFence()
		ctx, cancel := context.WithCancel(s.ctx)
		results, done, err := p.CallAsync(ctx, gate, "checked", s.tensor("3xf32=1 2 3"), statusOK)
		cancel()
		require.NoError(s, err)
		s.closeLater(results)
		require.NoError(s, p.Close())
		require.NoError(s, gate.Signal())
		require.NoError(s, done.Wait(s.ctx))
		s.holds("3xf32=2 4 6", results...)
	})
}

func TestACallWithNoWorkStillFollowsItsFence(t *testing.T) {
	onEachDevice(t, func(s *session) {
		gate := newFence()
		_, done := s.callAsync(s.load("results"), gate, "same", s.tensor("1xf32=1"))
		s.pending(done)
		require.NoError(s, gate.Signal())
		require.NoError(s, done.Wait(s.ctx))
	})
}

// The loop reads its count on the host, so the call itself has to wait.
func TestAnAsyncCallThatNeedsAValueWaitsForIt(t *testing.T) {
	onEachDevice(t, func(s *session) {
		p, gate, x, turns := s.load("loops"), newFence(), s.tensor("4xi32=1 2 3 4"), s.tensor("i32=0")
		ctx, cancel := context.WithTimeout(s.ctx, moment)
		defer cancel()
		_, _, err := p.CallAsync(ctx, gate, "iterate", x, turns)
		require.ErrorIs(s, err, context.DeadlineExceeded)

		require.NoError(s, device.Write(s.ctx, s.stream, turns.Buffer(), []int32{1}))
		require.NoError(s, s.stream.Signal(s.ctx, gate...))
		results, done := s.callAsync(p, gate, "iterate", x, turns)
		require.NoError(s, done.Wait(s.ctx))
		s.holds("4xi32=6 11 16 21", results...)
	})
}

func TestAsyncCallsChangeStateInTheirOrder(t *testing.T) {
	onEachDevice(t, func(s *session) {
		p, gate := s.load("state"), newFence()
		s.callAsync(p, gate, "observe", s.tensor("3xf32=4 1 -1"))
		s.callAsync(p, nil, "remember", s.values("4xf32=1 2 3 4, i32:7")...)
		total, _ := s.callAsync(p, nil, "observe", s.tensor("3xf32=2 9 3"))
		row, done := s.callAsync(p, nil, "recall", program.ScalarOf[int32](7))
		s.pending(done)
		require.NoError(s, gate.Signal())
		s.play(p, step{function: "state", want: "3xf32=7 12 5, 3xf32=4 9 3"})
		assert.NoError(s, done.Wait(s.ctx))
		s.holds("3xf32=5 3 2, 4xf32=1 2 3 4", total[0], row[0])
	})
}

func TestAFailedWaitLosesTheState(t *testing.T) {
	onEachDevice(t, func(s *session) {
		p, gate := s.load("state"), newFence()
		_, done := s.callAsync(p, gate, "remember", s.values("4xf32=1 2 3 4, i32:7")...)
		gate.Fail(errBroken)
		require.ErrorIs(s, done.Wait(s.ctx), errBroken)
		s.play(p, step{function: "recall", args: "i32:7", err: errBroken, says: []string{"state was lost"}})
	})
}
