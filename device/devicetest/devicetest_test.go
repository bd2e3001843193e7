package devicetest_test

import (
	"fmt"
	"io"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/device/devicetest"
	_ "github.com/gohal/gohal/driver/local"
	_ "github.com/gohal/gohal/driver/vgpu"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/export"
	"github.com/gohal/gohal/hal"
)

// witness is a test that keeps its errors, and ends when told to.
type witness struct {
	testing.TB
	errors []string
	end    func()
}

func (w *witness) Cleanup(f func()) { w.end = f }

func (w *witness) Errorf(format string, args ...any) {
	w.errors = append(w.errors, fmt.Sprintf(format, args...))
}

// object is something that a test made, and the line that did.
type object struct {
	close func() error
	err   error
	place string
}

func caller() string {
	_, file, line, _ := runtime.Caller(2)
	return fmt.Sprintf("%s:%d\n", file, line)
}

func made[T io.Closer](value T, err error) object { return object{value.Close, err, caller()} }

func exported(h *export.Handle, err error) object { return object{h.Release, err, caller()} }

// scene is what the objects are made from. The test closes it.
type scene struct {
	*testing.T
	dev    *device.Device
	pinned *buffer.Buffer
	stream *device.Stream
}

var kinds = []struct {
	name, uri, described string
	make                 func(scene) object
}{
	{"buffer", "local", `buffer "weights" of 100 bytes`, func(s scene) object {
		return made(s.dev.Allocate(s.Context(), 100, buffer.Params{Name: "weights"}))
	}},
	{"upload", "local", "buffer of 6 bytes", func(s scene) object { return made(device.Upload(s.Context(), s.dev, []int16{1, 2, 3})) }},
	{"alloca", "local", "buffer of 7 bytes", func(s scene) object { return made(s.stream.Alloca(s.Context(), 7, buffer.Params{})) }},
	{"import", "local", `"lent"`, func(s scene) object {
		from := export.Descriptor{Type: export.HostPointer, Host: make([]byte, 64)}
		return made(s.dev.Import(s.Context(), from, device.ImportParams{Name: "lent"}))
	}},
	{"reservation", "vgpu", `"cache"`, func(s scene) object {
		return made(s.dev.Reserve(s.Context(), 1, device.ReserveParams{Name: "cache"}))
	}},
	{"mapping", "local", "the mapping of", func(s scene) object { return made(s.pinned.Map()) }},
	{"export", "local", "export of", func(s scene) object { return exported(export.Buffer(s.pinned, export.HostPointer, 0)) }},
	{"executable", "local", "the executable", func(s scene) object {
		return made(s.dev.Load(s.Context(), executable.Go(hal.GoKernel{Name: "nothing", Run: func(*hal.Workgroup) {}})))
	}},
	{"recorder", "local", "the command list", func(s scene) object { return made(s.dev.NewRecorder(command.Options{})) }},
	{"list", "local", "the command list", func(s scene) object {
		return made(s.dev.Record(command.Options{}, func(*command.Recorder) error { return nil }))
	}},
	{"queue", "local", "the queue", func(s scene) object { return made(s.dev.NewQueue()) }},
	{"stream", "local", "the stream", func(s scene) object { return made(s.dev.NewStream()) }},
}

// stage runs a test that makes one object, and returns that with the test, which is yet to end.
func stage(t *testing.T, uri string, create func(scene) object) (*witness, object) {
	t.Helper()
	if uri == "vgpu" && runtime.GOOS != "linux" {
		t.Skip("the virtual GPU needs Linux")
	}
	w := &witness{TB: t}
	s := scene{T: t, dev: devicetest.Open(w, uri)}
	var err error
	s.pinned, err = s.dev.Allocate(t.Context(), 1, buffer.Params{Type: hal.HostPinned})
	require.NoError(t, err)
	s.stream, err = s.dev.NewStream()
	require.NoError(t, err)
	o := create(s)
	require.NoError(t, o.err)
	require.NoError(t, s.pinned.Close())
	require.NoError(t, s.stream.Close())
	t.Cleanup(func() { assert.ErrorIs(t, s.dev.Err(), hal.ErrClosed) })
	return w, o
}

func TestEachUnclosedObjectIsReportedWithItsPlace(t *testing.T) {
	for _, kind := range kinds {
		t.Run(kind.name, func(t *testing.T) {
			w, o := stage(t, kind.uri, kind.make)
			w.end()
			require.Len(t, w.errors, 1)
			assert.Contains(t, w.errors[0], kind.described)
			assert.Contains(t, w.errors[0], o.place)
			assert.NoError(t, o.close())
		})
	}
}

func TestAClosedObjectIsNotReported(t *testing.T) {
	for _, kind := range kinds {
		t.Run(kind.name, func(t *testing.T) {
			w, o := stage(t, kind.uri, kind.make)
			require.NoError(t, o.close())
			w.end()
			assert.Empty(t, w.errors)
		})
	}
}
