package command_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/hal"
)

func errorOf[T any](_ T, err error) error { return err }

func TestWhatNoDeviceMadeIsRefused(t *testing.T) {
	ctx, nothing := t.Context(), func() error { return nil }
	for _, r := range []*command.Recorder{nil, new(command.Recorder)} {
		for name, err := range map[string]error{
			"Slot":      errorOf(r.Slot(4)),
			"Scalar":    errorOf(command.Scalar[int32](r)),
			"Fill":      r.Fill(ctx, nil, command.Pattern{}),
			"Update":    r.Update(ctx, nil, nil),
			"Copy":      r.Copy(ctx, nil, nil),
			"CopyRect":  r.CopyRect(ctx, nil, nil, command.Rect{}),
			"Dispatch":  r.Dispatch(ctx, nil, command.GroupsFrom(nil), command.Tensor(nil)),
			"Barrier":   r.Barrier(ctx),
			"WaitEvent": r.WaitEvent(r.Event()),
			"PushGroup": r.PushGroup("group"),
			"PopGroup":  r.PopGroup(),
			"Finish":    errorOf(r.Finish()),
			"Group":     command.Group(r, "group", nothing),
		} {
			assert.ErrorIs(t, err, hal.ErrInvalidArgument, name)
		}
		assert.NoError(t, r.Close())
	}
	assert.ErrorIs(t, command.Group(nil, "group", nothing), hal.ErrInvalidArgument)
	for _, l := range []*command.List{nil, new(command.List)} {
		assert.Zero(t, l.Slots())
		assert.NoError(t, l.Close())
	}
}
