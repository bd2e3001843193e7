package cuda

import (
	"testing"

	"github.com/ebitengine/purego"
	"github.com/stretchr/testify/assert"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/ffi"
)

// Go functions stand in for CUDA's, since a test has no other device's registers to pin.
func TestIOMemoryIsRegisteredAsSuch(t *testing.T) {
	a := new(api)
	returns := func(s status) entry {
		return entry{api: a, address: ffi.Func(purego.NewCallback(func() uintptr { return uintptr(s) }))}
	}
	a.ctxPushCurrent, a.pointerGetAttribute = returns(statusSuccess), returns(statusInvalidValue)
	a.ctxPopCurrent, a.threadExchangeStreamCaptureMode = a.ctxPushCurrent, a.ctxPushCurrent
	a.errorName, a.errorString = a.pointerGetAttribute.address, a.pointerGetAttribute.address
	var options uintptr
	a.memHostRegister = entry{api: a, address: ffi.Func(purego.NewCallback(func(_, _, flags uintptr) uintptr {
		options = flags
		return uintptr(statusNotPermitted)
	}))}
	for flags, want := range map[hal.MemoryFlags]uintptr{0: 0, hal.IOMemory: hostIOMemory} {
		_, err := (&primary{gpu: &gpu{api: a}}).PinHost(make([]byte, 8), flags)
		assert.ErrorIs(t, err, hal.ErrPermission)
		assert.Equal(t, hostPortable|hostMapped|want, options)
	}
}
