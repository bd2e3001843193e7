package command_test

import (
	"math"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/driver/local"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
)

func TestCoverRoundsUpToWholeWorkgroups(t *testing.T) {
	ctx := t.Context()
	dev := must(device.Open(ctx, "local"))
	defer func() { require.NoError(t, dev.Close()) }()
	var items atomic.Uint32
	source := executable.Go(local.Kernel("count", func(wg *hal.Workgroup) { items.Add(wg.Size[0]) }))
	count, stream := must(must(dev.Load(ctx, source)).Function("count")), must(dev.NewStream())

	for asked, want := range map[int]uint32{0: 0, 1: 64, 64: 64, 65: 128} {
		require.NoError(t, command.Group(stream, "counting", func() error { return stream.Dispatch(ctx, count, command.Cover(asked, 64)) }))
		require.NoError(t, stream.Sync(ctx))
		assert.Equal(t, want, items.Swap(0), asked)
	}
	assert.ErrorIs(t, stream.PopGroup(), hal.ErrState, "Group closes its group")

	for _, grid := range []command.Grid{command.Cover(-1, 64), command.Cover(64, 0), command.Cover(64, -1), command.Cover(math.MaxInt, 2), {}} {
		assert.ErrorIs(t, stream.Dispatch(ctx, count, grid), hal.ErrInvalidArgument)
	}
	assert.ErrorIs(t, stream.Dispatch(ctx, count, command.Cover(1, 1<<16+1)), hal.ErrOutOfRange)
}
