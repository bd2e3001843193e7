package bench

import (
	"context"
	"log/slog"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/device/devicetest"
	"github.com/gohal/gohal/driver/local"
	_ "github.com/gohal/gohal/driver/vgpu"
	"github.com/gohal/gohal/hal"
)

func quick(uri string) Options {
	return Options{Bytes: 4096, Startup: func(ctx context.Context) (Start, error) { return Startup(ctx, uri) }}
}

func needVirtualGPU(t *testing.T) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("the virtual GPU needs Linux")
	}
}

func TestRowsVerifyWhatTheDeviceExecutes(t *testing.T) {
	needVirtualGPU(t)
	for uri, runsKernels := range map[string]bool{"local": true, "vgpu://gfx1100?check=on": true, "vgpu://gfx942?exec=off": false} {
		t.Run(uri, func(t *testing.T) {
			dev := devicetest.Open(t, uri)
			for _, row := range Rows() {
				r, err := row.Measure(t.Context(), dev, quick(uri))
				require.NoError(t, err)
				assert.Equal(t, runsKernels || r.Bytes > 0, r.Verified, r.Name)
				assert.Equal(t, minBatches, r.Batches)
			}
		})
	}
}

// parkCounter counts the operations that a device's log says were parked.
type parkCounter struct {
	slog.Handler
	parked atomic.Int64
}

func (*parkCounter) Enabled(context.Context, slog.Level) bool { return true }

func (c *parkCounter) Handle(_ context.Context, r slog.Record) error {
	if r.Message == "park" {
		c.parked.Add(1)
	}
	return nil
}

func TestNoParkedWorkEscapesTheClock(t *testing.T) {
	needVirtualGPU(t)
	t.Setenv("GOHAL_DEBUG", "")
	log := &parkCounter{Handler: slog.DiscardHandler}
	for _, uri := range []string{"local", "vgpu://gfx942?exec=off", "vgpu://gfx1100?exec=off"} {
		dev := devicetest.Open(t, uri, device.WithLogger(slog.New(log)))
		for _, row := range Rows() {
			before := log.parked.Load()
			r, err := row.Measure(t.Context(), dev, quick(uri))
			require.NoError(t, err)
			assert.True(t, r.Drained || log.parked.Load() == before, "%s on %s", r.Name, uri)
		}
	}
	assert.Positive(t, log.parked.Load(), "the local driver parks, so the log must show it")
}

// faulty is the local driver, with spoil applied to every submission.
type faulty struct {
	hal.Driver
	spoil func(*hal.Submission)
}

type faultyDevice struct {
	hal.Device
	spoil func(*hal.Submission)
}

type faultyQueue struct {
	hal.Queue
	spoil func(*hal.Submission)
}

func (f faulty) Open(ctx context.Context, uri hal.URI) (hal.Device, error) {
	d, err := f.Driver.Open(ctx, uri)
	return faultyDevice{d, f.spoil}, err
}

func (f faultyDevice) NewQueue(config hal.QueueConfig) (hal.Queue, error) {
	q, err := f.Device.NewQueue(config)
	return faultyQueue{q, f.spoil}, err
}

func (f faultyDevice) Unwrap() hal.Device { return f.Device }
func (f faultyQueue) Unwrap() hal.Queue   { return f.Queue }

func (f faultyQueue) Submit(s *hal.Submission) error {
	spoiled := *s
	f.spoil(&spoiled)
	return f.Queue.Submit(&spoiled)
}

func TestLostWorkIsCaught(t *testing.T) {
	// Each loses one kind of work, after the probe has seen it run.
	skipAfter := func(first int64, op hal.Op) func(*hal.Submission) {
		var seen atomic.Int64
		return func(s *hal.Submission) {
			if s.Command != nil && s.Command.Op == op && seen.Add(1) > first {
				s.Command = nil
			}
		}
	}
	skipLists := func(s *hal.Submission) { s.CommandBuffer = nil }
	skipLarge := func(s *hal.Submission) {
		if s.Command != nil && s.Command.Op != hal.OpDispatch && s.Command.Target.Length > smallBytes {
			short := *s.Command
			short.Target.Length -= wordBytes
			short.Source.Length = max(0, short.Source.Length-wordBytes)
			s.Command = &short
		}
	}
	for name, spoil := range map[string]func(*hal.Submission){
		"dispatch": skipAfter(3999, hal.OpDispatch), "roundtrip": skipAfter(9, hal.OpDispatch), "cross_queue": skipAfter(9, hal.OpDispatch),
		"alloc": skipAfter(1, hal.OpDispatch), "alloca": skipAfter(1, hal.OpDispatch),
		"replay": skipLists, "replay_table": skipLists,
		"copy_h2d": skipLarge, "copy_d2h": skipLarge, "copy_d2d": skipLarge, "fill": skipLarge,
	} {
		dev, err := device.OpenDriver(t.Context(), faulty{local.New(), spoil}, hal.URI{Driver: "local"})
		require.NoError(t, err)
		row := Rows()[slices.IndexFunc(Rows(), func(r Row) bool { return r.Name == name })]
		_, err = row.Measure(t.Context(), dev, Options{Bytes: 2 * smallBytes})
		assert.ErrorIs(t, err, ErrWrongResult, name)
		require.NoError(t, dev.Close())
	}
}

func TestTheFigureIsTheMedianOfAnItem(t *testing.T) {
	got := summarize([]time.Duration{9000, 1000, 2000}, 100)
	assert.Equal(t, Result{NS: 20, MinNS: 10, Batches: 3, Items: 100}, got)
}

func TestTimeCallsGivesTheMedianAndTheMean(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// The first call warms up, and the last passes the limit.
		times := []time.Duration{500, 10, 30, 20, 40, 900}
		got, err := TimeCalls(1000, func() error {
			time.Sleep(times[0])
			times = times[1:]
			return nil
		})
		require.NoError(t, err)
		assert.Equal(t, Calls{Median: 30, Mean: 200, Least: 10, Count: 5}, got)
	})
}
