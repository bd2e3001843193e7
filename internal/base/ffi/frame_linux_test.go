package ffi_test

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gohal/gohal/internal/base/ffi"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

func TestAFramePassesEveryArgumentAndAllocatesNothing(t *testing.T) {
	text, format := make([]byte, 64), []byte("%ld %ld %ld %ld %ld %ld %ld %ld\x00")
	var pin runtime.Pinner
	defer pin.Unpin()
	pin.Pin(&text[0])
	pin.Pin(&format[0])
	snprintf := ffi.Process.Func("snprintf")
	frame := &ffi.Frame{Args: [...]uintptr{ffi.AddressOf(&text[0]), 64, ffi.AddressOf(&format[0]), 1, 2, 3, 4, 5, 6, 7, 1 << 40}}

	length := int32(frame.Call(snprintf))
	assert.Equal(t, "1 2 3 4 5 6 7 1099511627776", string(text[:length]))
	if !testenv.Race {
		assert.Zero(t, testing.AllocsPerRun(100, func() { frame.Call(snprintf) }))
	}
}
