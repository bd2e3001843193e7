package hsatest

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa"
)

// ReservationSettles checks that each change to a reservation is in the page tables of all GPUs
// when its call returns. entries counts the entries of those tables.
func ReservationSettles(t *testing.T, rt hsa.Runtime, entries func() int) {
	t.Helper()
	gpus, page := (&rig{Runtime: rt}).all(), rt.Info().PageSize
	reservation, err := rt.Reserve(0, 2*page, gpus)
	require.NoError(t, err)
	defer func() { assert.NoError(t, reservation.Close()) }()
	unmapped := entries()
	mapped := unmapped + len(gpus)

	require.NoError(t, reservation.Map(0, page))
	assert.Equal(t, mapped, entries(), "after Map")
	require.NoError(t, reservation.Protect(0, page, hal.NoAccess))
	assert.Equal(t, unmapped, entries(), "with no access")
	require.NoError(t, reservation.Protect(0, page, hal.ReadWrite))
	assert.Equal(t, mapped, entries(), "with access again")
	require.NoError(t, reservation.(hal.PageSharer).Share(page, reservation, 0, page))
	assert.Equal(t, mapped+len(gpus), entries(), "after Share")
	require.NoError(t, reservation.Unmap(0, page))
	assert.Equal(t, mapped, entries(), "after the first Unmap")
	require.NoError(t, reservation.Unmap(page, page))
	assert.Equal(t, unmapped, entries(), "after the last Unmap")
}
