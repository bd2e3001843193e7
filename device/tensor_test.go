package device_test

import (
	"context"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/device/devicetest"
	"github.com/gohal/gohal/export"
	"github.com/gohal/gohal/hal"
)

func errorOf[T any](_ T, err error) error { return err }

// closing closes object after the test.
func closing[T io.Closer](t *testing.T, object T) T {
	t.Helper()
	t.Cleanup(func() { assert.NoError(t, object.Close()) })
	return object
}

func localStream(t *testing.T) (*device.Device, *device.Stream) {
	t.Helper()
	dev := devicetest.Open(t, "local")
	return dev, closing(t, must(dev.NewStream()))
}

func TestReadTensorWidensEveryNarrowFloat(t *testing.T) {
	type weight float32
	ctx := t.Context()
	dev, s := localStream(t)
	values := []float32{1, 4, 0.5, 2, 1}
	for _, element := range hal.ElementTypes() {
		if !element.IsFloat() || element == hal.Float64 {
			continue
		}
		for count := range len(values) + 1 {
			tensor := closing(t, must(dev.AllocateTensor(ctx, element, count)))
			require.NoError(t, device.Write(ctx, s, tensor.Buffer(), must(buffer.EncodeFloats(element, values[:count]))))
			assert.Equal(t, values[:count], must(device.ReadTensor[float32](ctx, s, tensor)), tensor)
			assert.Len(t, must(device.ReadTensor[weight](ctx, s, tensor)), count, tensor)
		}
	}
}

// readableAs returns the types of tensor that can be read as T.
func readableAs[T buffer.Element](t *testing.T) (types []hal.ElementType) {
	t.Helper()
	dev, s := localStream(t)
	for _, element := range hal.ElementTypes() {
		if _, err := device.ReadTensor[T](t.Context(), s, closing(t, must(dev.AllocateTensor(t.Context(), element, 16)))); err != nil {
			assert.ErrorIs(t, err, hal.ErrInvalidArgument)
			assert.ErrorContains(t, err, element.String()+"[16]")
		} else {
			types = append(types, element)
		}
	}
	return types
}

func TestReadTensorNeverReinterprets(t *testing.T) {
	type types = []hal.ElementType
	assert.Equal(t, types{hal.Signless32, hal.Int32}, readableAs[int32](t))
	assert.Equal(t, types{hal.Signless16, hal.Uint16}, readableAs[uint16](t))
	assert.Equal(t, types{hal.Signless8, hal.Int8}, readableAs[int8](t))
	assert.Equal(t, types{hal.BFloat16}, readableAs[buffer.BFloat16](t))
	assert.Equal(t, types{hal.Float16}, readableAs[buffer.Float16](t))
	for _, element := range readableAs[float32](t) {
		assert.True(t, element.IsFloat() && element != hal.Float64, element)
	}
	assert.Subset(t, readableAs[byte](t), types{hal.Bool, hal.Int4, hal.Float8E5M2})
	assert.NotContains(t, readableAs[byte](t), hal.Uint16)
}

func TestHalvesGoWhereOtherNumbersDo(t *testing.T) {
	t.Run("f16", func(t *testing.T) { testHalves[buffer.Float16](t, "f16[2 1]", 0xc100) })
	t.Run("bf16", func(t *testing.T) { testHalves[buffer.BFloat16](t, "bf16[2 1]", 0xc020) })
}

func testHalves[T buffer.Float16 | buffer.BFloat16](t *testing.T, name string, bits uint16) {
	t.Helper()
	ctx := t.Context()
	dev, s := localStream(t)
	halves := buffer.FromFloat32[T]([]float32{1, -2.5})
	tensor := closing(t, must(device.UploadTensor(ctx, dev, halves, 2, 1)))
	assert.Equal(t, name, tensor.String())
	assert.Equal(t, halves, must(device.ReadTensor[T](ctx, s, tensor)))

	pinned := closing(t, must(dev.Allocate(ctx, 4, buffer.Params{Type: hal.HostPinned})))
	require.NoError(t, s.Copy(ctx, pinned, tensor.Buffer()))
	require.NoError(t, s.Sync(ctx))
	assert.Equal(t, []float32{1, -2.5}, buffer.ToFloat32(must(buffer.View[T](closing(t, must(pinned.Map()))))))
	assert.Equal(t, command.Value(bits), command.Value(halves[1]))
}

func TestBadShapesAllocateNothing(t *testing.T) {
	ctx, dev, three := t.Context(), devicetest.Open(t, "local"), []float32{1, 2, 3}
	assert.ErrorContains(t, errorOf(device.UploadTensor(ctx, dev, three, 2, 2)), "[2 2] has 4 elements, and there are 3 values")
	assert.ErrorIs(t, errorOf(device.UploadTensor(ctx, dev, three)), hal.ErrInvalidArgument)
	assert.ErrorIs(t, errorOf(device.UploadTensor(ctx, dev, three, -1)), hal.ErrInvalidArgument)
	assert.ErrorIs(t, errorOf(dev.AllocateTensor(ctx, 0, 3)), hal.ErrInvalidArgument)
	assert.ErrorIs(t, errorOf(dev.AllocateTensor(ctx, hal.Int8, 1<<32, 1<<32)), hal.ErrOutOfRange)
	assert.Empty(t, dev.Leaks())
}

func TestTensorsNeedADeviceOrAStream(t *testing.T) {
	ctx := t.Context()
	dev, s := localStream(t)
	tensor := must(dev.AllocateTensor(ctx, hal.BFloat16, 2))
	var noDevice *device.Device
	assert.ErrorIs(t, errorOf(noDevice.AllocateTensor(ctx, hal.Int8)), hal.ErrInvalidArgument)
	assert.ErrorIs(t, errorOf(noDevice.ImportTensor(ctx, lend(make([]byte, 2), 1))), hal.ErrInvalidArgument)
	assert.ErrorIs(t, errorOf(device.UploadTensor(ctx, noDevice, []byte{1})), hal.ErrInvalidArgument)
	assert.ErrorIs(t, errorOf(device.ReadTensor[float32](ctx, nil, tensor)), hal.ErrInvalidArgument)
	assert.ErrorIs(t, errorOf(dev.ImportTensor(ctx, nil)), hal.ErrInvalidArgument)

	_, elsewhere := localStream(t)
	assert.ErrorContains(t, errorOf(device.ReadTensor[float32](ctx, elsewhere, tensor)), "device")
	require.NoError(t, tensor.Close())
	for tensor, want := range map[*buffer.Tensor]error{nil: hal.ErrInvalidArgument, {}: hal.ErrInvalidArgument, tensor: hal.ErrClosed} {
		assert.ErrorIs(t, errorOf(device.ReadTensor[float32](ctx, s, tensor)), want)
	}
}

// lent is a [device.ForeignTensor] of uint16s. Deleting it twice panics.
type lent struct {
	host    []byte
	shape   []int
	deleted chan struct{}
}

func lend(host []byte, shape ...int) lent { return lent{host, shape, make(chan struct{})} }

func (l lent) Dense() (export.Descriptor, hal.ElementType, []int, error) {
	return export.Descriptor{Type: export.HostPointer, Host: l.host}, hal.Uint16, l.shape, nil
}

func (l lent) Delete() { close(l.deleted) }

func (l lent) isDeleted() bool {
	select {
	case <-l.deleted:
		return true
	default:
		return false
	}
}

func TestAnImportedTensorIsDeletedAfterItsLastUse(t *testing.T) {
	ctx := t.Context()
	dev, s := localStream(t)
	theirs, gate := lend(make([]byte, 4), 2), make(chan struct{})
	tensor := must(dev.ImportTensor(ctx, theirs))
	require.NoError(t, s.Call(ctx, func(context.Context) error { <-gate; return nil }))
	require.NoError(t, s.Fill(ctx, tensor.Buffer(), command.Repeat(uint16(7))))
	require.NoError(t, tensor.Close())
	assert.Never(t, theirs.isDeleted, 10*time.Millisecond, time.Millisecond)
	close(gate)
	require.NoError(t, s.Sync(ctx))
	<-theirs.deleted
	assert.Equal(t, []byte{7, 0, 7, 0}, theirs.host)

	empty := lend(nil, 3, 0)
	assert.Equal(t, "u16[3 0]", closing(t, must(dev.ImportTensor(ctx, empty))).String())
	assert.True(t, empty.isDeleted())
}

func TestARefusedImportStaysTheCallers(t *testing.T) {
	dev := devicetest.Open(t, "local")
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for _, c := range []struct {
		theirs lent
		want   error
	}{
		{lend(make([]byte, 4), 3), hal.ErrInvalidArgument},
		{lend(make([]byte, 4), 0), hal.ErrInvalidArgument},
		{lend(make([]byte, 4), -2), hal.ErrInvalidArgument},
		{lend(make([]byte, 4), 2), context.Canceled},
		{lend(nil, 0), context.Canceled},
	} {
		assert.ErrorIs(t, errorOf(dev.ImportTensor(ended, c.theirs)), c.want)
		assert.False(t, c.theirs.isDeleted())
	}
}
