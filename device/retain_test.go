package device_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
)

func TestAnAllocationLastsUntilItsLastOwnerCloses(t *testing.T) {
	ctx := t.Context()
	dev, err := device.Open(ctx, "local")
	require.NoError(t, err)
	defer func() { assert.NoError(t, dev.Close()) }()
	whole, err := device.Upload(ctx, dev, []int32{1, 2, 3, 4})
	require.NoError(t, err)
	tail, err := whole.Subspan(8, 8)
	require.NoError(t, err)
	first, err := tail.ReadOnly().Retain()
	require.NoError(t, err)
	assert.True(t, first.IsReadOnly())

	for range 2 {
		require.NoError(t, whole.Close())
	}
	_, err = whole.Retain()
	assert.ErrorIs(t, err, hal.ErrClosed)
	second, err := first.Retain()
	require.NoError(t, err)
	for range 2 {
		require.NoError(t, first.Close())
	}
	_, err = device.Download[int32](ctx, dev, first)
	assert.ErrorIs(t, err, hal.ErrClosed)

	address, err := second.Address()
	require.NoError(t, err)
	found, offset, err := dev.Lookup(address)
	require.NoError(t, err)
	assert.EqualValues(t, 8, offset)
	values, err := device.Download[int32](ctx, dev, found)
	require.NoError(t, err)
	assert.Equal(t, []int32{1, 2, 3, 4}, values)
	require.NoError(t, found.Close())
	values, err = device.Download[int32](ctx, dev, second)
	require.NoError(t, err)
	assert.Equal(t, []int32{3, 4}, values)

	require.NoError(t, second.Close())
	_, err = tail.Retain()
	assert.ErrorIs(t, err, hal.ErrClosed)
	assert.Empty(t, dev.Leaks())

	recorder, err := dev.NewRecorder(command.Options{})
	require.NoError(t, err)
	slot, err := recorder.Slot(4)
	require.NoError(t, err)
	_, err = slot.Retain()
	assert.ErrorIs(t, err, hal.ErrInvalidArgument)
}
