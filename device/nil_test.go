package device_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/device/devicetest"
	"github.com/gohal/gohal/hal"
)

func TestNilOptionsAndFunctionsAreRefused(t *testing.T) {
	_, err := device.Open(t.Context(), "local", nil)
	require.ErrorIs(t, err, hal.ErrInvalidArgument)

	dev := devicetest.Open(t, "local")
	_, err = dev.NewQueue(nil)
	require.ErrorIs(t, err, hal.ErrInvalidArgument)
	_, err = dev.NewStream(device.OnGPU(0), nil)
	require.ErrorIs(t, err, hal.ErrInvalidArgument)
	_, err = dev.Record(command.Options{}, nil)
	require.ErrorIs(t, err, hal.ErrInvalidArgument)
	_, err = dev.Record(command.Options{}, func(r *command.Recorder) error { return command.Group(r, "step", nil) })
	require.ErrorIs(t, err, hal.ErrInvalidArgument)
}
