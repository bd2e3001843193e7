package cuda

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/iree/vmfb"
)

// compiled returns a program that IREE's compiler wrote, and its executable.
func compiled(tb testing.TB) (program, executable []byte) {
	tb.Helper()
	program, err := os.ReadFile("../../cts/programs/cts.cuda.vmfb")
	require.NoError(tb, err)
	members, err := vmfb.Members(io.NewSectionReader(bytes.NewReader(program), 0, int64(len(program))))
	require.NoError(tb, err)
	executable, err = io.ReadAll(members[0].Data)
	require.NoError(tb, err)
	return program, executable
}

func TestAnIREEExecutableGivesItsExportsAndTheirPTX(t *testing.T) {
	program, executable := compiled(t)
	img, err := read(executable)
	require.NoError(t, err)
	require.Len(t, img.iree, 1)
	module := img.iree[0]
	assert.Equal(t, "sm_60", module.image.ptx.target)
	assert.Regexp(t, `^sandwich\$dynamic_dispatch_0`, module.exports[0].name)
	assert.Regexp(t, `^sandwich_dynamic_dispatch_0`, module.exports[0].kernel)
	assert.Equal(t, module.image.ptx.kernels[0].Name, module.exports[0].kernel)
	size := module.exports[0].groupSize
	assert.Contains(t, string(module.image.code), fmt.Sprintf(".maxntid %d, %d, %d\n", size[0], size[1], size[2]))
	assert.Zero(t, module.image.code[len(module.image.code)-1], "CUDA reads PTX up to a zero")

	_, err = read(executable[:len(executable)/2])
	assert.ErrorIs(t, err, hal.ErrMalformed)
	_, err = read(program)
	assert.ErrorIs(t, err, hal.ErrIncompatible)
	assert.ErrorContains(t, err, "package program")
}

func FuzzIREE(f *testing.F) {
	_, executable := compiled(f)
	f.Add(executable)
	f.Fuzz(func(t *testing.T, data []byte) {
		modules, err := readIREE(data)
		if err != nil {
			return
		}
		for _, module := range modules {
			assert.NotNil(t, module.image.ptx)
		}
	})
}
