package dlpack

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/device/devicetest"
	"github.com/gohal/gohal/hal"
)

func TestEveryElementTypeGoesOutAndComesBack(t *testing.T) {
	// This shortens DLPack's name of a type to hal's.
	shorten := strings.NewReplacer("float", "f", "uint", "u", "int", "i", "complex", "c", "_", "")
	dev := devicetest.Open(t, "local")
	for _, element := range hal.ElementTypes() {
		ours, err := dev.AllocateTensor(t.Context(), element, 3, 1, 5)
		require.NoError(t, err)
		m, err := ExportTensor(ours, Params{})
		require.NoError(t, err, element)
		name := strings.Replace(element.String(), "signless", "i", 1)
		assert.Equal(t, name, shorten.Replace(m.versioned.Tensor.Type.String()))

		memory, back, shape, err := m.Dense()
		require.NoError(t, err, element)
		assert.Equal(t, name, back.String())
		assert.Equal(t, []int{3, 1, 5}, shape)
		assert.Equal(t, ours.Buffer().Len(), memory.Length, element)
		m.Delete()
		require.NoError(t, ours.Close())
	}
}

func TestOnlyADenseLayoutIsATensor(t *testing.T) {
	b := allocate(t, devicetest.Open(t, "local"), 100)
	for _, c := range []struct {
		layout  Layout
		refusal string
	}{
		{Layout{Type: Int8, Shape: dims{1, 3, 1}, Strides: dims{-7, 1, 99}}, ""},
		{Layout{Type: Int8, Shape: dims{2, 0, 3}, Strides: dims{0, 0, 0}}, ""},
		{Layout{Type: Int8, Shape: dims{3}, Padded: true}, ""},
		{Layout{Type: Int8, Shape: dims{2, 3}, Strides: dims{1, 2}}, "int8[2 3] with the strides [1 2]"},
		{Layout{Type: Int8, Shape: dims{2, 3}, Strides: dims{4, 1}}, "strides [4 1]"},
		{Layout{Type: Int8, Shape: dims{2, 3}, Strides: dims{0, 1}}, "strides [0 1]"},
		{Layout{Type: Int4, Shape: dims{3}, Padded: true}, "int4 padded"},
		{Layout{Type: Float4E2M1FN.WithLanes(2), Shape: dims{3}}, "float4_e2m1fnx2"},
		{Layout{Type: Complex32}, "complex32"},
	} {
		m, err := Export(b, c.layout, Params{})
		require.NoError(t, err)
		if _, _, _, err = m.Dense(); c.refusal == "" {
			assert.NoError(t, err, c.layout)
		} else {
			assert.ErrorIs(t, err, hal.ErrUnsupported)
			assert.ErrorContains(t, err, c.refusal)
		}
		m.Delete()
	}
}

func TestAReadOnlyTensorStaysSo(t *testing.T) {
	dev := devicetest.Open(t, "local")
	ours, err := buffer.NewTensor(allocate(t, dev, 4).ReadOnly(), hal.Float32)
	require.NoError(t, err)
	m, err := ExportTensor(ours, Params{})
	require.NoError(t, err)
	defer m.Delete()
	back, err := dev.ImportTensor(t.Context(), m)
	require.NoError(t, err)
	assert.True(t, back.Buffer().IsReadOnly())
	assert.NoError(t, back.Close())
}

func TestAMissingTensorIsAnErrorInBothDirections(t *testing.T) {
	dev := devicetest.Open(t, "local")
	closed, err := dev.AllocateTensor(t.Context(), hal.Int8, 1)
	require.NoError(t, err)
	deleted, err := ExportTensor(closed, Params{})
	require.NoError(t, err)
	deleted.Delete()
	require.NoError(t, closed.Close())
	for tensor, want := range map[*buffer.Tensor]error{nil: hal.ErrInvalidArgument, {}: hal.ErrInvalidArgument, closed: hal.ErrClosed} {
		_, err := ExportTensor(tensor, Params{})
		assert.ErrorIs(t, err, want)
	}
	for m, want := range map[*Managed]error{nil: hal.ErrInvalidArgument, {}: hal.ErrInvalidArgument, deleted: hal.ErrClosed} {
		_, err := dev.ImportTensor(t.Context(), m)
		assert.ErrorIs(t, err, want)
	}
}
