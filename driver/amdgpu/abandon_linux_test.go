package amdgpu_test

import (
	"bytes"
	"context"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/rig"
	"github.com/gohal/gohal/semaphore"
)

// stallable leaves a device one queue, so that an observer can hold back all its copies.
var stallable = []device.Option{device.WithHardwareQueues(1), device.WithStaging(2, hal.MaxUpdateBytes)}

func briefly(t *testing.T) context.Context {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}

// Other queues follow a mark, so a copy that it left out would race with their work.
func TestAStreamsMarkCoversTheCopiesOfAnAbandonedTransfer(t *testing.T) {
	rig.OnPlatforms(t, func(t *testing.T, p rig.Platform) {
		r, o := observe(t, p, stallable...)
		data := make([]byte, hal.MaxUpdateBytes+4)
		s, b := r.Stream(), rig.Must(device.Upload(r.Ctx, r.Dev, data))(t)
		for _, transfer := range []func(context.Context, *device.Stream, *buffer.Buffer, []byte) error{device.Read[byte], device.Write[byte]} {
			require.ErrorIs(t, transfer(o.cancelOnDoorbell(t), s, b, data), context.Canceled)
			mark := rig.Must(s.Mark(r.Ctx))(t)
			assert.ErrorIs(t, mark.Wait(briefly(t)), context.DeadlineExceeded)
			o.stall(false)
			r.OK(mark.Wait(r.Ctx))
		}
		r.OK(b.Close())
	})
}

func TestAFileThatEndsTooSoonFailsOnlyOnceItsCopiesHaveEnded(t *testing.T) {
	rig.OnPlatforms(t, func(t *testing.T, p rig.Platform) {
		r, o := observe(t, p, stallable...)
		b, end := rig.Must(device.Upload(r.Ctx, r.Dev, make([]byte, 2*hal.MaxUpdateBytes)))(t), newPoint()
		begun, short := o.cancelOnDoorbell(t), bytes.NewReader(make([]byte, hal.MaxUpdateBytes+1))
		r.OK(r.Queue().ReadFile(r.Ctx, device.Order{Signal: semaphore.Fence{end}}, b, short, 0))
		<-begun.Done()
		assert.ErrorIs(t, end.Wait(briefly(t)), context.DeadlineExceeded)
		o.stall(false)
		assert.ErrorIs(t, end.Wait(r.Ctx), io.ErrUnexpectedEOF)
		r.OK(b.Close())
	})
}
