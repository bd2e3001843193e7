package ffi_test

import (
	"path/filepath"
	"runtime"
	"testing"
	"weak"

	"github.com/ebitengine/purego"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/base/ffi"
)

func TestArgumentsAndResults(t *testing.T) {
	libc, err := ffi.Open("libc.so.6")
	require.NoError(t, err)
	text := libc.Func("strdup").Call(ffi.String("-ff and more"))
	defer libc.Func("free").Call(ffi.Int(text))

	var rest uintptr
	assert.Equal(t, int64(-255), int64(libc.Func("strtol").Call(ffi.Int(text), ffi.Ref(&rest), ffi.Int(16))))
	assert.Equal(t, " and more", ffi.GoString(rest))
	assert.Equal(t, []byte("-ff"), ffi.Array[byte](text, 3))
	assert.Empty(t, ffi.GoString(0))

	path, base := libc.Func("strtol").Origin()
	assert.Equal(t, "libc.so.6", filepath.Base(path))
	assert.Equal(t, "\x7fELF", string(ffi.At[[4]byte](base)[:]))
}

func TestWhatIsMissing(t *testing.T) {
	_, err := ffi.Open("/no/such/library.so")
	assert.ErrorContains(t, err, "No such file")
	assert.Zero(t, ffi.Process.Func("gohal_has_no_such_function"))
}

func TestPinnedMemoryOutlivesItsLastReference(t *testing.T) {
	text := []byte("kept for C, and longer than a tiny allocation")
	collected := weak.Make(&text[0])
	address, _ := ffi.Pin(text)
	for range 3 {
		runtime.GC()
	}
	assert.NotNil(t, collected.Value())
	assert.Equal(t, []byte("kept"), ffi.Array[byte](address, 4))
}

func growStack(depth int) byte {
	var frame [1024]byte
	if depth > 0 {
		frame[depth%len(frame)] = growStack(depth - 1)
	}
	return frame[0]
}

func TestArgumentsStayPutWhenACallbackMovesTheStack(t *testing.T) {
	compare := purego.NewCallback(func(a, b *int32) int32 {
		growStack(500)
		return *a - *b
	})
	numbers := [...]int32{3, 1, 2}
	ffi.Process.Func("qsort").Call(ffi.Slice(numbers[:]), ffi.Int(len(numbers)), ffi.Int(4), ffi.Int(compare))
	assert.Equal(t, [...]int32{1, 2, 3}, numbers)
}
