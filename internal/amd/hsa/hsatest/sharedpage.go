package hsatest

import (
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
)

var sharedPageCases = []Case{
	{"APageIsTheSameMemoryAtEachAddress", func(t *testing.T, r *rig) {
		r.need(t, hal.CapVirtualMemory)
		first, q := r.mapped(), r.queue(0)
		second := r.reserve(r.reachers()...)
		twin, _ := r.sharePage(first, 3, first, 0)
		other, _ := r.sharePage(second, 1, first, 3)
		addresses := []uint64{first.Address(), twin, other}
		for i, written := range addresses {
			q.fill(written, uint32(i))
			for _, read := range addresses {
				q.check(read, uint32(i))
			}
		}
		r.queue(slices.Max(r.reachers())).check(other, 2) // Only the second reservation is for that GPU.
	}},
	{"TheLastUnmapFreesASharedPage", func(t *testing.T, r *rig) {
		r.need(t, hal.CapVirtualMemory)
		const size = 8 << 20
		q := r.queue(0)
		first, err := r.Reserve(0, size, nil)
		closeFirst := r.own(first, err)
		second, err := r.Reserve(0, size, nil)
		r.own(second, err)
		q.check(r.numbers().Address(), 0) // A runtime may take memory for its first kernel.
		before := r.available()

		unmapFirst := r.own(unmapper{first, 0, size}, first.Map(0, size))
		q.fill(first.Address(), 5)
		unmapSecond := r.own(unmapper{second, 0, size}, second.(hal.PageSharer).Share(0, first, 0, size))
		assert.Equal(t, before-size, r.available(), "with two mappings")
		require.NoError(t, second.Protect(0, size, hal.NoAccess))
		q.check(first.Address(), 5)
		require.NoError(t, unmapFirst())
		require.NoError(t, closeFirst())
		assert.Equal(t, before-size, r.available(), "with one, which allows no access")
		require.NoError(t, second.Protect(0, size, hal.ReadWrite))
		q.check(second.Address(), 5)
		require.NoError(t, unmapSecond())
		assert.Equal(t, before, r.available())
	}},
	{"AShareAllowsWhatItsSourceDoesNot", func(t *testing.T, r *rig) {
		r.need(t, hal.CapVirtualMemory)
		reservation, q := r.mapped(), r.queue(0)
		q.fill(reservation.Address(), 6)
		require.NoError(t, reservation.Protect(0, r.Info().PageSize, hal.NoAccess))
		alias, _ := r.sharePage(reservation, 1, reservation, 0)
		q.check(alias, 6)
		q.fill(alias, 7)
	}},
	{"ReservationsThatShareAPageChangeAtOnce", func(t *testing.T, r *rig) {
		r.need(t, hal.CapVirtualMemory)
		source, page, q := r.mapped(), r.Info().PageSize, r.queue(0)
		q.fill(source.Address(), 8)
		var users [4]hal.Reservation
		for i := range users {
			users[i] = r.reserve(r.reachers()...)
			r.sharePage(users[i], 0, source, 0)
		}
		var group sync.WaitGroup
		for _, user := range users {
			group.Go(func() {
				for range 20 {
					assert.NoError(t, user.(hal.PageSharer).Share(page, user, 0, page))
					assert.NoError(t, user.Unmap(page, page))
				}
			})
		}
		group.Wait()
		for _, user := range users {
			q.check(user.Address(), 8)
		}
	}},
	{"ABadShareIsRefused", func(t *testing.T, r *rig) {
		r.need(t, hal.CapVirtualMemory)
		r.needTwoGPUs(t)
		source, page := r.mapped(), r.Info().PageSize
		share := source.(hal.PageSharer).Share
		assert.ErrorIs(t, share(page, source, 2*page, page), hal.ErrNotFound)
		assert.ErrorIs(t, share(page, source, 0, 2*page), hal.ErrNotFound)
		assert.ErrorIs(t, share(0, source, 0, page), hal.ErrOutOfRange)
		assert.ErrorIs(t, share(source.Size(), source, 0, page), hal.ErrOutOfRange)
		assert.ErrorIs(t, share(page, nil, 0, page), hal.ErrInvalidArgument)
		far, err := r.Reserve(1, page, nil)
		r.own(far, err)
		assert.ErrorIs(t, far.(hal.PageSharer).Share(0, source, 0, page), hal.ErrInvalidArgument)
	}},
}
