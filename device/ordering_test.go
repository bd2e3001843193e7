package device_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/fakedriver"
)

func TestOnlyAnAwaitableSignalIsLeftToTheDevice(t *testing.T) {
	onFake(t, fakedriver.Config{Awaitable: true}, func(t *testing.T, f *fake) {
		producer, early, late := f.stream(), f.stream(), f.stream()
		f.dispatch(producer)
		f.ok(early.Wait(f.ctx, f.mark(producer)))
		require.Len(t, f.queue(1).Submitted(), 1, "the wait stayed on the host")
		assert.Equal(t, []fakedriver.Wait{{Queue: 0, Value: 1}}, f.queue(1).Submitted()[0].Waits)

		f.dispatch(producer)
		buried := f.mark(producer)
		f.dispatch(producer)
		f.ok(late.Wait(f.ctx, buried))
		f.dispatch(late)
		done := f.mark(late)
		assert.Empty(t, f.queue(2).Submitted())
		for range 3 { // Up to the second signal, which the second dispatch gives.
			require.True(t, f.queue(0).Step())
		}
		f.run(2)
		assert.Equal(t, "reached", state(done), "it waited for more than the mark")
	})
}

func TestWhoOrdersADMACopy(t *testing.T) {
	const size = 64
	for name, tc := range map[string]struct {
		capabilities hal.Capability
		options      []device.QueueOption
		byQueue      bool
	}{
		"the queue":                        {capabilities: hal.CapOrderedDMA, byQueue: true},
		"the host, for an older driver":    {},
		"the host, for a dedicated stream": {capabilities: hal.CapOrderedDMA, options: []device.QueueOption{device.Dedicated()}},
		"the host, for another GPU":        {capabilities: hal.CapOrderedDMA, options: []device.QueueOption{device.OnGPU(1)}},
	} {
		t.Run(name, func(t *testing.T) {
			config := fakedriver.Config{GPUs: 2, Capabilities: hal.CapDMA | hal.CapConcurrentQueues | tc.capabilities}
			onFake(t, config, func(t *testing.T, f *fake) {
				s, pinned, onGPU := f.stream(tc.options...), f.allocate(size, buffer.Params{Type: hal.HostPinned}), f.allocate(size, buffer.Params{})
				f.ok(s.Copy(f.ctx, onGPU, pinned))
				f.ok(s.Update(f.ctx, pinned, []byte{1}))
				f.ok(onGPU.Close()) // The driver notices if it is freed too soon.
				submitted := f.queue(0).Submitted()
				if assert.Equal(t, tc.byQueue, f.driver.DMACopies() == 0); tc.byQueue {
					require.Len(t, submitted, 2)
					assert.Equal(t, []bool{true, false}, []bool{submitted[0].DMA, submitted[1].DMA})
				}
				done := f.mark(s)
				f.run(0)
				assert.Equal(t, "reached", state(done))
			}, device.WithDMAThreshold(size))
		})
	}
}
