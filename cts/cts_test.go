package cts_test

import (
	"context"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/cts"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/driver/local"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
)

func TestLocal(t *testing.T) { cts.Run(t, cts.Config{URI: "local"}) }

func TestNamesAreDistinctAndPlain(t *testing.T) {
	names := cts.Cases(cts.Config{})
	for _, name := range names {
		assert.Regexp(t, `^[a-z-]+(/[a-z0-9-]+)+$`, name)
	}
	assert.Len(t, slices.Compact(slices.Sorted(slices.Values(names))), len(names))
}

func TestCheckRefusesWhatWouldFailEveryCase(t *testing.T) {
	for _, test := range []struct {
		cfg  cts.Config
		want error
	}{
		{cts.Config{}, hal.ErrInvalidArgument},
		{cts.Config{URI: "local://7"}, hal.ErrNoDevice},
		{cts.Config{URI: "local", Timeout: -1}, hal.ErrInvalidArgument},
		{cts.Config{URI: "local", Filter: only("no-such-case")}, hal.ErrNotFound},
	} {
		_, err := cts.Check(t.Context(), test.cfg)
		assert.ErrorIs(t, err, test.want)
	}
}

func TestCancellingKeepsTheResultsSoFar(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	report, err := cts.Check(ctx, cts.Config{URI: "local", Progress: func(_ cts.Result, done, _ int) {
		if done == 2 {
			cancel()
		}
	}})
	assert.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, "2 passed, 0 failed, 0 skipped", report.String())
}

// failure runs a case that must fail, and returns its messages.
func failure(t *testing.T, name string, cfg cts.Config) string {
	t.Helper()
	cfg.URI, cfg.Filter = "local", only(name)
	report, err := cts.Check(t.Context(), cfg)
	require.NoError(t, err)
	require.Equal(t, cts.Fail, report.Results[0].Status)
	return strings.Join(report.Results[0].Messages, "\n")
}

func TestAHungCaseIsLeftBehind(t *testing.T) {
	hangs := &wrapper{Driver: local.New(), submit: func(hal.Queue, *hal.Submission) error {
		<-t.Context().Done()
		return hal.ErrClosed
	}}
	assert.Contains(t, failure(t, "queue/signal", cts.Config{Driver: hangs, Timeout: 200 * time.Millisecond}), "time limit of 200ms")
}

func TestALostSignalEndsAtTheTimeLimit(t *testing.T) {
	loses := &wrapper{Driver: local.New(), submit: func(hal.Queue, *hal.Submission) error { return nil }}
	messages := failure(t, "queue/signal", cts.Config{Driver: loses, Timeout: 200 * time.Millisecond})
	assert.Contains(t, messages, "time limit of 200ms")
	assert.Contains(t, messages, context.DeadlineExceeded.Error())
}

func TestAPanicFailsOnlyItsCase(t *testing.T) {
	messages := failure(t, "executable/names", cts.Config{Kernels: func(*device.Device) (executable.Source, error) { panic("no compiler") }})
	assert.Contains(t, messages, "panic: no compiler")
}

func TestALeakFailsTheCase(t *testing.T) {
	messages := failure(t, "executable/names", cts.Config{Kernels: func(d *device.Device) (executable.Source, error) {
		if _, err := d.Allocate(t.Context(), 24, buffer.Params{Name: "stray"}); err != nil {
			return executable.Source{}, err
		}
		return cts.BuiltinKernels(d)
	}})
	assert.Contains(t, messages, `"stray" of 24 bytes was not closed`)
	assert.Contains(t, messages, "TestALeakFailsTheCase")
}

// exotic takes a format of its own.
type exotic struct{ wrappedDevice }

func (exotic) Accepts(format string) bool { return format == "spirv" }

func TestAnUnknownFormatNeedsItsOwnKernels(t *testing.T) {
	d := &wrapper{Driver: local.New(), device: func(d wrappedDevice) hal.Device { return exotic{d} }}
	assert.Contains(t, failure(t, "executable/names", cts.Config{Driver: d}), "set Config.Kernels")
	assert.Contains(t, cts.KernelSource(), "kernel void affine(")
}

func TestAnUnknownFormatSkipsThePrograms(t *testing.T) {
	d := &wrapper{Driver: local.New(), device: func(d wrappedDevice) hal.Device { return exotic{d} }}
	report, err := cts.Check(t.Context(), cts.Config{URI: "local", Driver: d, Filter: regexp.MustCompile("^program/")})
	require.NoError(t, err)
	assert.Equal(t, "0 passed, 0 failed, 5 skipped", report.String())
	assert.Contains(t, report.Results[0].Missing, "IREE program")
}

func TestPeerRefusesABadRequest(t *testing.T) {
	serve := func(request string) error {
		return cts.ServePeer(t.Context(), cts.Config{URI: "local"}, strings.NewReader(request), io.Discard)
	}
	assert.ErrorIs(t, serve(""), io.EOF)
	assert.ErrorContains(t, serve(`[{"type":"ipc","length":1}]`), "unsupported: ipc")
}
