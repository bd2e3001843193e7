package device_test

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/device/devicetest"
	"github.com/gohal/gohal/export"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/fakedriver"
	"github.com/gohal/gohal/internal/devtools/rig"
	"github.com/gohal/gohal/semaphore"
)

// Comparing each signal with each wait would take minutes.
func TestAnOperationTakesManyWaitsAndSignals(t *testing.T) {
	const count = 200_000
	dev := devicetest.Open(t, "local")
	q := rig.Must(dev.NewQueue())(t)
	defer func() { assert.NoError(t, q.Close()) }()
	var order device.Order
	for range count {
		order.Wait, order.Signal = append(order.Wait, semaphore.New(1).At(1)), append(order.Signal, semaphore.New(0).At(1))
	}
	last := order.Signal[count-1].Semaphore
	circular := device.Order{Wait: append(order.Wait, last.At(2), last.At(0)), Signal: order.Signal}
	require.ErrorContains(t, q.Barrier(t.Context(), circular), "waits for 2 and then signals 1")
	require.NoError(t, q.Barrier(t.Context(), order))
	assert.NoError(t, order.Signal.Wait(t.Context()))
}

func TestEachSegmentOfAListGetsOnlyItsOwnSlots(t *testing.T) {
	const slots = 3*hal.MaxCommands + 1
	onFake(t, fakedriver.Config{}, func(t *testing.T, f *fake) {
		all, bindings := f.allocate(4*slots, buffer.Params{}), make([]*buffer.Buffer, slots)
		list := rig.Must(f.Capture(func(r *command.Recorder) error {
			for i := range bindings {
				bindings[i] = rig.Must(all.Subspan(4*int64(i), 4))(t)
				f.dispatchOn(r, command.Buffer(rig.Must(r.Slot(4))(t)))
			}
			return nil
		}))(t)
		f.ok(f.stream().Execute(f.ctx, list, bindings...))
		var offsets int64
		for _, s := range f.queue(0).Submitted() {
			assert.Equal(t, len(s.Commands), s.TableEntries)
			for _, c := range s.Commands {
				require.Equal(t, offsets, c.Bindings[0].Range.Offset)
				offsets += 4
			}
		}
		assert.EqualValues(t, 4*slots, offsets)
	})
}

func TestLeaksShowsNoImportThatIsHalfMade(t *testing.T) {
	dev := devicetest.Open(t, "local")
	var importing sync.WaitGroup
	defer importing.Wait()
	importing.Go(func() {
		for range 2000 {
			b, err := dev.Import(t.Context(), export.Descriptor{Type: export.HostPointer, Host: make([]byte, 64)}, device.ImportParams{})
			assert.NoError(t, err)
			assert.NoError(t, b.Close())
		}
	})
	for range 20_000 {
		for _, leak := range dev.Leaks() {
			require.Equal(t, "the host-pinned buffer of 64 bytes", leak.Object)
		}
	}
}
