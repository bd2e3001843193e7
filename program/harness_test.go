package program_test

import (
	"bytes"
	"context"
	"io"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/device/devicetest"
	_ "github.com/gohal/gohal/driver/local"
	_ "github.com/gohal/gohal/driver/vgpu"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/program"
	_ "github.com/gohal/gohal/program/cpu"
)

// patience turns a hang into a failure. No test that passes waits for it.
const patience = 30 * time.Second

// moment is the time that a call is given to do what it must not.
const moment = 10 * time.Millisecond

// session is a test with a device. Its methods end the test on an error, and what
// they make is closed after it. The test fails if anything is then open or allocated.
type session struct {
	*testing.T
	ctx    context.Context
	dev    *device.Device
	stream *device.Stream
}

func newSession(t *testing.T, uri string, options ...device.Option) *session {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("the virtual GPU and IREE's CPU code need Linux")
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	s := &session{T: t, ctx: ctx, dev: devicetest.Open(t, uri, options...)}
	t.Cleanup(func() { s.settlesAt(footprint{}) })
	stream, err := s.dev.NewStream()
	require.NoError(t, err)
	s.stream = stream
	s.closeLater(stream)
	return s
}

// onURIs runs test on each device. With check=on, the virtual GPU reports an access
// past a buffer, after a free, or with no barrier.
func onURIs(t *testing.T, uris []string, test func(*session)) {
	t.Helper()
	for _, uri := range uris {
		t.Run(strings.Replace(uri, "://", ",", 1), func(t *testing.T) { test(newSession(t, uri)) })
	}
}

func onEachDevice(t *testing.T, test func(*session)) {
	t.Helper()
	onURIs(t, []string{"local", "vgpu://gfx942", "vgpu://gfx942?check=on"}, test)
}

func (s *session) closeLater(c io.Closer) { s.Cleanup(func() { assert.NoError(s, c.Close()) }) }

func compiled(name string) executable.Source { return executable.File("testdata/" + name + ".vmfb") }

func (s *session) load(name string, options ...program.Option) *program.Program {
	s.Helper()
	p, err := program.Load(s.ctx, s.dev, compiled(name), options...)
	require.NoError(s, err)
	s.closeLater(p)
	return p
}

// loadError returns the error of a load that must fail.
func (s *session) loadError(source executable.Source, options ...program.Option) error {
	s.Helper()
	p, err := program.Load(s.ctx, s.dev, source, options...)
	if err == nil {
		s.closeLater(p)
	}
	require.Error(s, err)
	return err
}

func (s *session) call(p *program.Program, name string, args ...program.Value) program.Results {
	s.Helper()
	results, err := p.Call(s.ctx, name, args...)
	require.NoError(s, err)
	s.closeLater(results)
	return results
}

// holds checks values against their text.
func (s *session) holds(want string, values ...program.Value) {
	s.Helper()
	assert.Equal(s, want, s.format(values...))
}

// refused checks that err matches a sentinel, and says some things.
func refused(t *testing.T, err, sentinel error, says ...string) {
	t.Helper()
	require.ErrorIs(t, err, sentinel)
	for _, text := range says {
		assert.ErrorContains(t, err, text)
	}
}

// step is a call with its results, or with the error that it ends in.
type step struct {
	function, args, want string
	err                  error
	says                 []string
}

// play makes the calls in order.
func (s *session) play(p *program.Program, steps ...step) {
	s.Helper()
	for _, step := range steps {
		results, err := p.Call(s.ctx, step.function, s.values(step.args)...)
		call := step.function + "(" + step.args + ")"
		if err == nil {
			assert.Equal(s, step.want, s.format(results...), call)
			assert.NoError(s, results.Close(), call)
		}
		assert.ErrorIs(s, err, step.err, call)
		for _, text := range step.says {
			assert.ErrorContains(s, err, text, call)
		}
	}
}

// footprint is what is allocated on a device and its host.
type footprint struct{ buffers, bytes int64 }

func (s *session) footprint() (total footprint) {
	stats := s.dev.MemoryStats()
	for _, usage := range append(stats.GPUs, stats.Host) {
		total = footprint{total.buffers + usage.Buffers, total.bytes + usage.InUse}
	}
	return total
}

// settlesAt waits for a footprint, since memory is freed only after the work that uses it.
func (s *session) settlesAt(want footprint) {
	s.Helper()
	for deadline := time.Now().Add(patience); s.footprint() != want && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	assert.Equal(s, want, s.footprint())
}

func (s *session) peak() int64 { return s.dev.MemoryStats().GPUs[0].PeakInUse }

// byteWeights is weights in memory.
type byteWeights map[string][]byte

func (w byteWeights) Reader(key string) (*io.SectionReader, error) {
	data, found := w[key]
	if !found {
		return nil, hal.ErrNotFound
	}
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), nil
}
