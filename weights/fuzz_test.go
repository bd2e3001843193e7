package weights_test

import (
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/weights"
)

// checkAnyFile checks that a file, with shards beside it, is either refused in a
// named way or has tensors that can be read.
func checkAnyFile(t *testing.T, data []byte) {
	files := &watchedFS{FS: sharded(folder{"w": append([]byte{}, data...)}).fs()}
	defer func() { require.Zero(t, files.open.Load()) }()
	f, err := weights.OpenFS(files, "w")
	if err != nil {
		named := []error{hal.ErrMalformed, hal.ErrUnsupported, hal.ErrOutOfRange, hal.ErrInvalidArgument, fs.ErrNotExist}
		require.True(t, slices.ContainsFunc(named, func(e error) bool { return errors.Is(err, e) }), err)
		require.False(t, strings.ContainsFunc(err.Error(), unicode.IsControl), "%q", err)
		return
	}
	for _, info := range f.Tensors() {
		size, err := info.Type.Size(info.Shape...)
		require.NoError(t, err)
		require.Equal(t, size, info.Size)
		r, err := f.Reader(info.Name)
		require.NoError(t, err)
		tail := min(size, 100)
		_, err = io.ReadFull(io.NewSectionReader(r, size-tail, tail), make([]byte, tail))
		require.NoError(t, err)
	}
	require.NoError(t, f.Close())
}

// FuzzSafetensors changes the header's length along with it, and FuzzArchive any byte.
func FuzzSafetensors(f *testing.F) {
	for _, header := range soundHeaders {
		f.Add(header, uint16(4))
	}
	for _, r := range badSafetensors {
		f.Add(string(r.file[8:]), uint16(0))
	}
	f.Add(`{"__metadata__":{"a":"b"},"a":{"dtype":"F6_E2M3","shape":[2,2],"data_offsets":[0,3]}}`, uint16(3))
	f.Fuzz(func(t *testing.T, header string, size uint16) {
		checkAnyFile(t, withHeader(header, make([]byte, size)))
	})
}

func FuzzArchive(f *testing.F) {
	f.Add(chain(irpa(splatOf("s", "abcdefgh", 64), external(firstShard, 1, 2)), described(`PYTORCH:{"dtype":"int32","shape":[2]}`)))
	f.Add(safetensors(tensorA))
	for _, r := range badArchives {
		f.Add(r.file)
	}
	f.Fuzz(checkAnyFile)
}

func FuzzIndex(f *testing.F) {
	f.Add([]byte(index))
	f.Add([]byte(`{"weight_map": {"a": "./` + firstShard + `", "c": "x/../` + firstShard + `", "d": "w"}, "weight_map": null}`))
	f.Fuzz(checkAnyFile)
}
