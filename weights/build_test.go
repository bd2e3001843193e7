package weights_test

import (
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/device/devicetest"
	_ "github.com/gohal/gohal/driver/local"
	_ "github.com/gohal/gohal/driver/vgpu"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/weights"
)

// tensor is what a test puts in a file, and expects back.
type tensor struct {
	name, dtype string
	element     hal.ElementType
	shape       []int
	data        []byte
}

func byteTensor(name string, data []byte) tensor {
	return tensor{name, "U8", hal.Uint8, []int{len(data)}, data}
}

// noise returns n bytes that depend only on n.
func noise(n int) []byte {
	var seed [32]byte
	binary.LittleEndian.PutUint64(seed[:], uint64(n))
	data := make([]byte, n)
	_, _ = rand.NewChaCha8(seed).Read(data)
	return data
}

func withHeader(header string, data []byte) []byte {
	return append(append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...), data...)
}

// safetensors builds a file with no padding, so that its data is not aligned.
func safetensors(tensors ...tensor) []byte {
	var members []string
	var data []byte
	for _, t := range tensors {
		members = append(members, fmt.Sprintf(`%q:{"dtype":%q,"shape":%s,"data_offsets":[%d,%d]}`,
			t.name, t.dtype, strings.ReplaceAll(fmt.Sprint(t.shape), " ", ","), len(data), len(data)+len(t.data)))
		data = append(data, t.data...)
	}
	return withHeader("{"+strings.Join(members, ",")+"}", data)
}

// The types of an .irpa's entries, from parameter_archive.h.
const (
	skipEntry = iota
	splatEntry
	dataEntry
	externalEntry
)

type irpaEntry struct {
	kind           uint32
	name, metadata string
	data           []byte // or a splat's pattern
	path           string
	offset, length uint64 // of an external entry; a splat has only the length
}

// The places of an archive's fields, and of those of its first entry.
const (
	versionAt, headerSizeAt, nextAt, countAt = 4, 8, 16, 32
	entriesAt, metadataAt, storageAt         = 40, 56, 72
	entryAt                                  = 96
	typeAt, nameAt, bodyAt                   = entryAt + 8, entryAt + 20, entryAt + 60
)

func words(b []byte, values ...uint64) []byte {
	for _, v := range values {
		b = binary.LittleEndian.AppendUint64(b, v)
	}
	return b
}

func padded(b []byte) []byte { return append(b, make([]byte, -len(b)&15)...) }

// irpa builds one archive.
func irpa(entries ...irpaEntry) []byte {
	var table, text, storage []byte
	size := func(b []byte) uint64 { return uint64(len(b)) }
	refer := func(b []byte, s string) []byte {
		b = words(b, size(text), uint64(len(s)))
		text = append(text, s...)
		return b
	}
	for _, e := range entries {
		b := words(binary.LittleEndian.AppendUint32(nil, e.kind), 0)
		b = words(refer(refer(b, e.name), e.metadata), 0)
		switch e.kind {
		case splatEntry:
			var pattern [16]byte
			copy(pattern[:], e.data)
			b = append(append(words(b, e.length), pattern[:]...), byte(len(e.data)))
		case externalEntry:
			b = words(refer(b, e.path), e.offset, e.length)
		default:
			b, storage = words(b, size(storage), size(e.data)), append(storage, e.data...)
		}
		table = append(words(padded(table), 8+size(b)), b...)
	}
	header := words([]byte("IRPA\x00\x00\x00\x00"), 88, 0, 0, uint64(len(entries)),
		entryAt, size(table), entryAt+size(table), size(text), entryAt+size(table)+size(text), size(storage))
	return append(append(append(padded(header), table...), text...), storage...)
}

// chain links archives into one file.
func chain(archives ...[]byte) (file []byte) {
	for _, a := range archives[:len(archives)-1] {
		a = padded(a)
		file = append(file, patched(a, nextAt, uint64(len(a)))...)
	}
	return append(file, archives[len(archives)-1]...)
}

// patched returns a copy of file with another value at an offset.
func patched[T uint8 | uint16 | uint32 | uint64](file []byte, at int, value T) []byte {
	file = append([]byte(nil), file...)
	_, _ = binary.Encode(file[at:], binary.LittleEndian, value)
	return file
}

// folder maps names to contents.
type folder map[string][]byte

func (f folder) fs() fstest.MapFS {
	files := fstest.MapFS{}
	for name, data := range f {
		files[name] = &fstest.MapFile{Data: data}
	}
	return files
}

func (f folder) write(tb testing.TB) string {
	tb.Helper()
	dir := tb.TempDir()
	require.NoError(tb, os.CopyFS(dir, f.fs()))
	return dir
}

func writeFile(tb testing.TB, data []byte) string {
	tb.Helper()
	return filepath.Join(folder{"w": data}.write(tb), "w")
}

func openBytes(data []byte) (*weights.File, error) {
	return weights.OpenFS(folder{"w": data}.fs(), "w")
}

func open(tb testing.TB, path string) *weights.File {
	tb.Helper()
	f, err := weights.Open(path)
	require.NoError(tb, err)
	tb.Cleanup(func() { assert.NoError(tb, f.Close()) })
	return f
}

func newStream(tb testing.TB, uri string, options ...device.Option) *device.Stream {
	tb.Helper()
	if strings.HasPrefix(uri, "vgpu") && runtime.GOOS != "linux" {
		tb.Skip("the virtual GPU needs Linux")
	}
	s, err := devicetest.Open(tb, uri, options...).NewStream()
	require.NoError(tb, err)
	tb.Cleanup(func() { assert.NoError(tb, s.Close()) })
	return s
}

var uris = []string{"local", "vgpu://gfx942"}

func onEachDevice(t *testing.T, test func(*testing.T, *device.Stream), options ...device.Option) {
	t.Helper()
	for _, uri := range uris {
		t.Run(strings.Split(uri, ":")[0], func(t *testing.T) { test(t, newStream(t, uri, options...)) })
	}
}

// checkLoaded compares a tensor on the device with the one that was written.
func checkLoaded(t *testing.T, s *device.Stream, want tensor, got *buffer.Tensor) {
	t.Helper()
	assert.Equal(t, fmt.Sprint(want.element, want.shape), fmt.Sprint(got.Type(), got.Shape()), want.name)
	address, err := got.Buffer().Address()
	require.NoError(t, err)
	assert.Zero(t, address%hal.Alignment, "the alignment of %s", want.name)
	data := make([]byte, got.Buffer().Len())
	require.NoError(t, device.Read(t.Context(), s, got.Buffer(), data))
	checkBytes(t, want, data)
}

func checkBytes(t *testing.T, want tensor, got []byte) {
	t.Helper()
	if string(want.data) != string(got) {
		t.Errorf("%s: got %d bytes, %.16x..., want %d, %.16x...", want.name, len(got), got, len(want.data), want.data)
	}
}

// checkHost compares all of f with the tensors that were written, without a device.
func checkHost(t *testing.T, f *weights.File, want ...tensor) {
	t.Helper()
	assert.Len(t, f.Tensors(), len(want))
	for _, w := range want {
		info, err := f.Lookup(w.name)
		require.NoError(t, err)
		assert.Equal(t, fmt.Sprint(w.element, w.shape, len(w.data)), fmt.Sprint(info.Type, info.Shape, info.Size), w.name)
		r, err := f.Reader(w.name)
		require.NoError(t, err)
		data, err := io.ReadAll(r)
		require.NoError(t, err)
		checkBytes(t, w, data)
	}
}

// checkFile is checkHost, and then loads f in both ways on each device.
func checkFile(t *testing.T, f *weights.File, want ...tensor) {
	t.Helper()
	checkHost(t, f, want...)
	onEachDevice(t, func(t *testing.T, s *device.Stream) {
		set, err := f.LoadAll(t.Context(), s, weights.LoadOptions{})
		require.NoError(t, err)
		assert.Len(t, set, len(want))
		for _, w := range want {
			one, err := f.Load(t.Context(), s, w.name)
			require.NoError(t, err)
			checkLoaded(t, s, w, one)
			checkLoaded(t, s, w, set[w.name])
			require.NoError(t, one.Close())
		}
		require.NoError(t, set.Close())
	})
}
