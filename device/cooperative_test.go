package device_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/fakedriver"
	"github.com/gohal/gohal/internal/devtools/rig"
)

var cooperating = fakedriver.Config{Capabilities: hal.CapCooperative | hal.CapIndirectDispatch}

// A driver's fast path knows nothing of cooperation, and a stream reuses one command for all its dispatches.
func TestOnlyCooperativeLaunchesReachTheDriverAsSuch(t *testing.T) {
	onFake(t, cooperating, func(t *testing.T, f *fake) {
		s, want := f.stream(), []bool{false, false, true, false, true, true, false}
		for _, cooperative := range want {
			grid := command.Groups(fakedriver.CooperativeGroups)
			if cooperative {
				grid = grid.Cooperative()
			}
			f.ok(s.Dispatch(f.ctx, f.kernel, grid, command.Value(uint32(0)), command.Buffer(f.word)))
		}
		var got []bool
		for _, submission := range f.queue(0).Submitted() {
			for _, c := range submission.Commands {
				got = append(got, c.Launch.Cooperative)
			}
		}
		assert.Equal(t, want, got)
		assert.Equal(t, 4, f.queue(0).FastCalls(), "a cooperative launch took the fast path")
	})
}

func TestCooperativeLaunchesThatCannotRunAreRefused(t *testing.T) {
	onFake(t, cooperating, func(t *testing.T, f *fake) {
		s, counts := f.stream(), f.allocate(12, buffer.Params{})
		dispatch := func(grid command.Grid) error {
			return s.Dispatch(f.ctx, f.kernel, grid.Cooperative(), command.Value(uint32(0)), command.Buffer(f.word))
		}
		require.Equal(t, fakedriver.CooperativeGroups, rig.Must(f.kernel.MaxCooperativeGroups(1, 0))(t))
		err := dispatch(command.Groups(3, 1, 3))
		assert.ErrorIs(t, err, hal.ErrOutOfRange, "too many workgroups were let through")
		assert.ErrorContains(t, err, "all [3 1 3] workgroups of a cooperative launch must be resident at once, and the GPU holds 8")
		assert.ErrorIs(t, dispatch(command.GroupsFrom(counts)), hal.ErrUnsupported)
		assert.NoError(t, dispatch(command.Groups(100, 100, 0)))
		assert.NoError(t, dispatch(command.Groups(2, 2, 2)))
	})
}
