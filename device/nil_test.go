package device_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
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

func TestSlicesNeedADeviceOrAStream(t *testing.T) {
	ctx, data := t.Context(), []byte{1}
	b, err := device.Upload(ctx, devicetest.Open(t, "local"), data)
	require.NoError(t, err)
	defer func() { require.NoError(t, b.Close()) }()

	_, err = device.Upload(ctx, nil, data)
	require.ErrorIs(t, err, hal.ErrInvalidArgument)
	_, err = device.Download[byte](ctx, nil, b)
	require.ErrorIs(t, err, hal.ErrInvalidArgument)
	require.ErrorIs(t, device.Write(ctx, nil, b, data), hal.ErrInvalidArgument)
	require.ErrorIs(t, device.Read(ctx, nil, b, data), hal.ErrInvalidArgument)
}

func TestANilBufferIsEmpty(t *testing.T) {
	var b *buffer.Buffer
	require.Zero(t, b.Len())
	require.Zero(t, b.Params())
	require.False(t, b.ReadOnly().IsReadOnly())
	mapping, err := b.Map()
	require.ErrorIs(t, err, hal.ErrInvalidArgument)
	require.Nil(t, mapping.Bytes())
}
