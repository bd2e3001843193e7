package device_test

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/fakedriver"
	"github.com/gohal/gohal/semaphore"
)

// onFakeStream runs test with a stream of a device that runs nothing, and a function
// that dispatches a kernel on it. No time passes, so no timer ends a batch.
func onFakeStream(t *testing.T, test func(t *testing.T, fake *fakedriver.Device, s *device.Stream, dispatch func())) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		fake := fakedriver.New(t, fakedriver.Config{})
		dev, err := device.OpenDriver(t.Context(), fake, hal.URI{})
		require.NoError(t, err)
		defer func() { assert.NoError(t, dev.Close()) }()
		exe, err := dev.Load(t.Context(), executable.Bytes([]byte{0}))
		require.NoError(t, err)
		kernel, err := exe.Function("kernel")
		require.NoError(t, err)
		b, err := dev.Allocate(t.Context(), 4, buffer.Params{})
		require.NoError(t, err)
		s, err := dev.NewStream()
		require.NoError(t, err)
		test(t, fake, s, func() {
			require.NoError(t, s.Dispatch(t.Context(), kernel, command.Groups(1), command.Value(uint32(0)), command.Buffer(b)))
			synctest.Wait()
		})
	})
}

func TestALoopsDispatchesTakeTheFastPathAndItsLastOneSignals(t *testing.T) {
	onFakeStream(t, func(t *testing.T, fake *fakedriver.Device, s *device.Stream, dispatch func()) {
		for range 2 {
			for range 3 {
				dispatch()
			}
			_, err := s.Mark(t.Context())
			require.NoError(t, err)
		}
		var signals []bool
		for _, submission := range fake.Queues()[0].Submitted() {
			signals = append(signals, submission.Signal)
		}
		assert.Equal(t, []bool{false, false, false, true, false, false, true}, signals)
		assert.Equal(t, 6, fake.Queues()[0].FastCalls())
	})
}

func TestADispatchDoesNotOvertakeTheStreamsParkedWork(t *testing.T) {
	onFakeStream(t, func(t *testing.T, fake *fakedriver.Device, s *device.Stream, dispatch func()) {
		dispatch()
		gate := semaphore.New(0)
		require.NoError(t, s.Wait(t.Context(), gate.At(1)))
		dispatch()
		require.Len(t, fake.Queues()[0].Submitted(), 1, "the dispatch overtook the wait")
		require.NoError(t, gate.Signal(1))
		synctest.Wait()
		assert.Len(t, fake.Queues()[0].Submitted(), 3)
	})
}
