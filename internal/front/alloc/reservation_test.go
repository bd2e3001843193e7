package alloc_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/fakedriver"
	"github.com/gohal/gohal/internal/front/alloc"
)

const page = fakedriver.PageSize

// reserve returns eight pages of addresses on a device that has memory for four.
func reserve(t *testing.T) (*rig, *alloc.Reservation) {
	t.Helper()
	r := newRig(t, fakedriver.Config{Memory: 4 * page, Capabilities: hal.CapVirtualMemory})
	t.Cleanup(r.close)
	reservation, err := r.Reserve(hal.Allocation{Size: 8 * page}, page, "")
	require.NoError(t, err)
	require.NoError(t, reservation.Map(r.ctx, 0, 2*page))
	return r, reservation
}

func TestAMapThatRunsOutMapsNothing(t *testing.T) {
	r, reservation := reserve(t)
	require.ErrorIs(t, reservation.Map(r.ctx, 2*page, 3*page), hal.ErrOutOfMemory)
	assert.ErrorIs(t, reservation.Check(2*page, 1, false), hal.ErrState)
	free, err := r.Free(0)
	require.NoError(t, err)
	assert.EqualValues(t, 2*page, free)
}

func TestUnmapWaitsForIssuedWork(t *testing.T) {
	r, reservation := reserve(t)
	r.use(1, &reservation.Memory)
	require.NoError(t, reservation.Unmap(r.ctx, 0, page))
	assert.Empty(t, r.inFlight[1], "pages were unmapped under work")
	assert.ErrorIs(t, reservation.Check(page-1, 2, false), hal.ErrState)
	assert.NoError(t, reservation.Check(page, page, true))
}

func TestUnmapWaitsOnlyForTransfersOnItsOwnPages(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, reservation := reserve(t)
		release, err := reservation.Hold(r.ctx, 10, page-10, true)
		require.NoError(t, err)
		ctx, cancel := context.WithTimeout(r.ctx, time.Minute)
		defer cancel()
		require.NoError(t, reservation.Unmap(ctx, page, page))
		require.ErrorIs(t, reservation.Unmap(ctx, 0, page), context.DeadlineExceeded)
		time.AfterFunc(time.Minute, release)
		assert.NoError(t, reservation.Unmap(r.ctx, 0, page))
	})
}
