package vmfb_test

import (
	"encoding/binary"
	"io"
	"slices"
	"testing"

	flatbuffers "github.com/google/flatbuffers/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	cot "github.com/gohal/gohal/internal/amd/codeobject/codeobjecttest"
	"github.com/gohal/gohal/internal/iree/ireefb"
	"github.com/gohal/gohal/internal/iree/vmfb"
)

func set[T uint32 | uint64 | int32 | [4]byte](t *testing.T, data []byte, offset uint64, value T) []byte {
	t.Helper()
	return cot.Edit(t, data, offset, func(field *T) { *field = value })
}

func readFlatbuffer(executable []byte) ([]byte, error) {
	r, err := vmfb.SkipHeader(reader(executable))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}

func TestTheHeaderIsOptional(t *testing.T) {
	for kind, want := range map[string][]byte{"AMD1": cot.AMD1(nil), "HIP1": cot.HIP1(nil)} {
		for _, data := range [][]byte{want, append(cot.WithHeader(t, want), "padding"...)} {
			assert.Equal(t, kind == "AMD1", vmfb.IsAMD1(data))
			assert.Equal(t, kind == "HIP1", vmfb.IsHIP1(data))
			assert.False(t, vmfb.IsModule(data))
			got, err := readFlatbuffer(data)
			require.NoError(t, err)
			assert.Equal(t, want, got)
		}
	}
}

// withSharedExports returns an HIP1 flatbuffer whose n exports are all one table.
func withSharedExports(n int) []byte {
	b := flatbuffers.NewBuilder(0)
	ireefb.HIPExportStart(b)
	exports := b.CreateVectorOfTables(slices.Repeat([]flatbuffers.UOffsetT{ireefb.HIPExportEnd(b)}, n))
	ireefb.HIPExecutableStart(b)
	ireefb.HIPExecutableAddExports(b, exports)
	b.FinishWithFileIdentifier(ireefb.HIPExecutableEnd(b), []byte("HIP1"))
	return b.FinishedBytes()
}

func TestBadExecutables(t *testing.T) {
	sound := cot.HIP1([]cot.Export{cot.SaxpyExport()}, []byte("code"))
	headed, root := cot.WithHeader(t, sound), uint64(binary.LittleEndian.Uint32(sound))
	for _, tc := range []struct {
		data     []byte
		sentinel error
		says     string
	}{
		{set(t, headed, 4, uint32(1)), hal.ErrUnsupported, "header version 1"},
		{set(t, headed, 8, uint64(len(sound)+1)), hal.ErrMalformed, "ends beyond"},
		{set(t, headed, 8, uint64(0)), hal.ErrMalformed, "not followed by a flatbuffer"},
		{set(t, cot.WithHeader(t, cot.AMD1(nil)), 0, [4]byte([]byte("HIP1"))), hal.ErrMalformed, "HIP1 header is not followed"},
		{set(t, sound, 0, uint32(1<<31)), hal.ErrMalformed, "flatbuffer's table"},
		{set(t, sound, root, int32(1<<20)), hal.ErrMalformed, "flatbuffer's vtable"},
		{withSharedExports(1 << 18), hal.ErrOutOfRange, "tables is 262145"},
	} {
		data, err := readFlatbuffer(tc.data)
		if err == nil {
			_, err = vmfb.VerifyHIP1(data)
		}
		assert.ErrorIs(t, err, tc.sentinel, tc.says)
		assert.ErrorContains(t, err, tc.says)
	}
}
