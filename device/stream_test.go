package device_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/fakedriver"
	"github.com/gohal/gohal/internal/devtools/rig"
	"github.com/gohal/gohal/semaphore"
)

func TestALoopsDispatchesTakeTheFastPathAndItsLastOneSignals(t *testing.T) {
	onFake(t, fakedriver.Config{}, func(t *testing.T, f *fake) {
		s := f.stream()
		for range 2 {
			for range 3 {
				f.dispatch(s)
			}
			f.mark(s)
		}
		var signals []bool
		for _, submission := range f.queue(0).Submitted() {
			signals = append(signals, submission.Signal)
		}
		assert.Equal(t, []bool{false, false, false, true, false, false, true}, signals)
		assert.Equal(t, 6, f.queue(0).FastCalls())
	})
}

func TestADispatchDoesNotOvertakeTheStreamsParkedWork(t *testing.T) {
	onFake(t, fakedriver.Config{}, func(t *testing.T, f *fake) {
		s, gate := f.stream(), semaphore.New(0)
		f.dispatch(s)
		f.ok(s.Wait(f.ctx, gate.At(1)))
		f.dispatch(s)
		require.Len(t, f.queue(0).Submitted(), 1, "the dispatch overtook the wait")
		f.ok(gate.Signal(1))
		assert.Len(t, f.queue(0).Submitted(), 2)
	})
}

var errCause = errors.New("the client went away")

func TestCancelDropsWhatIsParkedAndFailsAfterWhatIsNot(t *testing.T) {
	onFake(t, fakedriver.Config{}, func(t *testing.T, f *fake) {
		s, signal, dropped := f.stream(), semaphore.New(0).At(1), f.allocate(4, buffer.Params{})
		f.dispatch(s)
		before := f.mark(s)
		f.dispatch(s)
		f.ok(s.Wait(f.ctx, semaphore.New(0).At(1)))
		f.dispatchOn(s, command.Buffer(dropped))
		f.ok(errors.Join(s.Signal(f.ctx, signal), dropped.Close()))
		after := f.mark(s)

		s.Cancel(errCause)
		f.run()
		assert.Equal(t, 1, f.driver.OpenBuffers(), "dropped work still holds its memory")
		require.ErrorIs(t, s.Barrier(f.ctx), errCause)
		f.step(0, 2)
		f.run()
		assert.Equal(t, []string{"reached", "pending", "pending"}, []string{state(before), state(signal), state(after)}, "a kernel is still running")
		f.run(0)
		assert.Equal(t, []string{"reached", errCause.Error(), errCause.Error()}, []string{state(before), state(signal), state(after)})
		assert.Equal(t, 2, f.queue(0).FastCalls())
		assert.ErrorIs(t, s.Sync(f.ctx), errCause)
	})
}

func TestSyncOfACancelledStreamWaitsForItsKernels(t *testing.T) {
	onFake(t, fakedriver.Config{}, func(t *testing.T, f *fake) {
		s := f.stream()
		f.dispatch(s)
		s.Cancel(nil)
		synced := start(func() error { return s.Sync(f.ctx) })
		f.run()
		require.ErrorIs(t, synced(), errPending)
		f.run(0)
		assert.ErrorIs(t, synced(), context.Canceled)
	})
}

func TestCancelDropsWorkThatWaitsForRoom(t *testing.T) {
	onFake(t, fakedriver.Config{Depth: 1}, func(t *testing.T, f *fake) {
		busy, s := f.stream(), f.stream()
		f.dispatch(busy)
		f.mark(busy)
		f.ok(s.Fill(f.ctx, f.word, command.Pattern{}))
		s.Cancel(errCause)
		require.ErrorIs(t, s.Sync(f.ctx), errCause)
		f.run(0)
		for _, ran := range f.driver.Ran()[1:] {
			assert.Empty(t, ran.Commands)
		}
	}, device.WithHardwareQueues(1))
}

func TestTheHostCannotUseABlockThatEarlierWorkStillHas(t *testing.T) {
	onFake(t, fakedriver.Config{Pooled: true}, func(t *testing.T, f *fake) {
		s, pinned := f.stream(), buffer.Params{Type: hal.HostPinned}
		first := rig.Must(s.Alloca(f.ctx, 64, pinned))(t)
		f.ok(errors.Join(s.Fill(f.ctx, first, command.Repeat(uint8(1))), s.Dealloca(f.ctx, first)))
		heir := rig.Must(s.Alloca(f.ctx, 64, pinned))(t)
		_, err := heir.Map()
		require.ErrorIs(t, err, hal.ErrState, "the fill would overwrite the host's writes")
		_, err = device.Download[byte](f.ctx, f.Device, heir)
		require.ErrorIs(t, err, hal.ErrState)
		f.run(0)
		assert.NoError(t, rig.Must(heir.Map())(t).Close())
	})
}
