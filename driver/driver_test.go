package driver

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
)

type namedDriver struct {
	hal.Driver
	name string
}

func emptyRegistry(t *testing.T) {
	t.Helper()
	saved := drivers
	drivers = map[string]hal.Driver{}
	t.Cleanup(func() { drivers = saved })
}

func TestLookup(t *testing.T) {
	emptyRegistry(t)
	_, err := Lookup("amdgpu")
	assert.ErrorIs(t, err, hal.ErrNotFound)
	assert.EqualError(t, err, `driver "amdgpu" not found: no driver is registered; add import _ "github.com/gohal/gohal/driver/amdgpu"`)

	Register("npu", namedDriver{name: "npu"})
	Register("dsp", namedDriver{name: "dsp"})
	assert.Equal(t, []string{"dsp", "npu"}, Names())
	d, err := Lookup("NPU")
	require.NoError(t, err)
	assert.Equal(t, namedDriver{name: "npu"}, d)

	_, err = Lookup("tpu")
	assert.EqualError(t, err, `driver "tpu" not found: the registered drivers are dsp, npu`)
}

func TestRegisterRefusesMistakes(t *testing.T) {
	emptyRegistry(t)
	Register("npu", namedDriver{})
	assert.PanicsWithValue(t, `driver: Register of "npu" twice`, func() { Register("npu", namedDriver{}) })
	assert.Panics(t, func() { Register("dsp", nil) })
	assert.Panics(t, func() { Register("DSP", namedDriver{}) })
	assert.Panics(t, func() { Register("", namedDriver{}) })
	assert.Equal(t, []string{"npu"}, Names())
}
