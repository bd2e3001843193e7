package amdgpu_test

import (
	"math"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/device/devicetest"
	"github.com/gohal/gohal/hal"
)

// For gfx1200, LLVM reads a workgroup's y and z from the two halves of ttmp7.
func TestWorkgroupCountsFitTheChipsRegisters(t *testing.T) {
	for target, want := range map[string][3]uint32{
		"gfx1100": {math.MaxUint32, math.MaxUint32, math.MaxUint32},
		"gfx1200": {math.MaxUint32, math.MaxUint16, math.MaxUint16},
	} {
		assert.Equal(t, want, devicetest.Open(t, "vgpu://"+target).Info().Limits.Groups, target)
	}
}

func TestMasksCannotTakeEveryQueue(t *testing.T) {
	dev := devicetest.Open(t, "vgpu://gfx90a")
	for unit := range 31 {
		stream, err := dev.NewStream(device.WithComputeUnits(strconv.Itoa(unit)))
		require.NoError(t, err)
		require.NoError(t, stream.Close())
	}
	_, err := dev.NewStream(device.WithComputeUnits("31"))
	require.ErrorIs(t, err, hal.ErrOutOfRange)
	ordinary, err := dev.NewStream()
	require.NoError(t, err)
	require.NoError(t, ordinary.Close())
	b, err := device.Upload(t.Context(), dev, []int32{1, 2, 3})
	require.NoError(t, err)
	values, err := device.Download[int32](t.Context(), dev, b)
	require.NoError(t, err)
	assert.Equal(t, []int32{1, 2, 3}, values)
	require.NoError(t, b.Close())
}
