package hsatest

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/amd/hsa"
)

var queueErrorCases = []Case{
	{"ATrapStopsItsQueue", queueError(hal.FaultTrap, func(q *queue) { q.dispatch("trap", 0, 0, 0) })},
	{"AnIllegalInstructionStopsItsQueue", queueError(hal.FaultInstruction, func(q *queue) { q.dispatch("illegal", 0, 0, 0) })},
	{"ABadPacketStopsItsQueue", queueError(hal.FaultQueue, func(q *queue) { q.submit(aql.Packet{Header: aql.NewHeader(0x7f, 0)}) })},
}

// queueError checks that provoke stops one queue with an error of a kind, and that another works.
func queueError(kind hal.FaultKind, provoke func(*queue)) func(*testing.T, *rig) {
	return func(t *testing.T, r *rig) {
		q := r.queue(0)
		provoke(q)
		f := q.outcome()
		require.NotNil(t, f)
		assert.Equal(t, kind, f.Kind)
		assert.NotEmpty(t, f.Detail)
		require.NoError(t, q.closeNow())

		// The alarm is raised after the fault is recorded.
		for r.alarm.Cell().Load() > 0 {
			require.NoError(t, r.Wait([]hsa.Below{{Signal: r.alarm, Value: 1}}))
		}
		r.alarm.Store(1)
		r.fault.Store(nil)
		r.queue(0).check(r.numbers().Address(), 0)
	}
}

var faultCases = []Case{
	{"AnUnmappedAddress", pageFault(func(*testing.T, *rig) uint64 { return 0x7e57_0000_0000 })},
	{"HostMemoryWithoutAGrant", pageFault(func(_ *testing.T, r *rig) uint64 { return r.allocate(hsa.FineHost, 0, 4<<20).Address() })},
	{"APeersMemoryWithoutAGrant", pageFault(func(t *testing.T, r *rig) uint64 {
		r.needTwoGPUs(t)
		return r.allocate(hsa.CoarseDevice, 1, 4<<20).Address()
	})},
	{"AnUnmappedPageOfAReservation", pageFault(func(t *testing.T, r *rig) uint64 {
		r.need(t, hal.CapVirtualMemory)
		address, unmap := r.mapPage(r.mapped(), 1)
		require.NoError(t, unmap())
		return address
	})},
	{"AnUnmappedAliasOfAPage", pageFault(func(t *testing.T, r *rig) uint64 {
		r.need(t, hal.CapVirtualMemory)
		reservation := r.mapped()
		address, unmap := r.sharePage(reservation, 1, reservation, 0)
		require.NoError(t, unmap())
		return address
	})},
	{"AReadOnlyAliasOfAWritablePage", pageFault(func(t *testing.T, r *rig) uint64 {
		r.need(t, hal.CapReadOnlyPages)
		reservation, page, q := r.mapped(), r.Info().PageSize, r.queue(0)
		address, _ := r.sharePage(reservation, 1, reservation, 0)
		require.NoError(t, reservation.Protect(page, page, hal.ReadOnly))
		q.fill(reservation.Address(), 1)
		q.check(address, 1)
		return address
	})},
	{"APageWithNoAccess", pageFault(protected(hal.NoAccess))},
	{"AReadOnlyPage", pageFault(protected(hal.ReadOnly))},
}

func protected(access hal.Access) func(*testing.T, *rig) uint64 {
	return func(t *testing.T, r *rig) uint64 {
		r.need(t, hal.CapVirtualMemory)
		reservation := r.mapped()
		q := r.queue(0)
		q.fill(reservation.Address(), 1)
		err := reservation.Protect(0, r.Info().PageSize, access)
		if access == hal.ReadOnly && errors.Is(err, hal.ErrUnsupported) {
			t.Skip(err)
		}
		require.NoError(t, err)
		if access == hal.ReadOnly {
			q.check(reservation.Address(), 1)
		}
		return reservation.Address()
	}
}

// pageFault checks that a write by the first GPU to the page that prepare returns is reported,
// and that what would start more work then fails at once.
func pageFault(prepare func(*testing.T, *rig) uint64) func(*testing.T, *rig) {
	return func(t *testing.T, r *rig) {
		source, address := r.numbers(), prepare(t, r)
		q := r.queue(0)
		q.dispatch("add", address, source.Address(), 0)
		f := q.outcome()
		require.NotNil(t, f)
		assert.Equal(t, hal.FaultMemory, f.Kind)
		assert.Equal(t, address, f.Address)
		assert.Equal(t, 0, f.gpu)

		_, err := r.NewQueue(hsa.QueueConfig{Packets: ringSize})
		assert.ErrorIs(t, err, hal.ErrDeviceLost)
		_, err = r.Load(0, r.image(0))
		assert.ErrorIs(t, err, hal.ErrDeviceLost)
	}
}
