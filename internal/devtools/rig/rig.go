// Package rig serves the tests of the amdgpu and vgpu drivers. It opens a device on each
// runtime, with probes loaded: kernels that are right, wrong or endless on request.
package rig

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/executable"
)

// Patience turns a hang into a failure. No test that passes waits for it.
const Patience = 20 * time.Second

// Rig is a device with the probes loaded. Its methods end the test on an error.
type Rig struct {
	testing.TB
	// Ctx ends with the test, or after [Patience].
	Ctx     context.Context
	Dev     *device.Device
	program *executable.Executable
}

// Open returns a rig on the device at a URI, which is closed when the test ends.
func Open(tb testing.TB, uri string, options ...device.Option) *Rig {
	tb.Helper()
	// Many tests leave a kernel running, for which Close need not wait.
	dev, err := device.Open(tb.Context(), uri, append([]device.Option{device.WithCloseGrace(0)}, options...)...)
	require.NoError(tb, err)
	tb.Cleanup(func() { assert.NoError(tb, dev.Close()) })
	return New(tb, dev)
}

// New returns a rig on a device that the caller closes. The local driver has only the probe add.
func New(tb testing.TB, dev *device.Device) *Rig {
	tb.Helper()
	ctx, cancel := context.WithTimeout(tb.Context(), Patience)
	tb.Cleanup(cancel)
	source := executable.Bytes(Probes)
	if dev.Info().ID == "local" {
		source = executable.Go(goAdd)
	}
	return &Rig{TB: tb, Ctx: ctx, Dev: dev, program: Must(dev.Load(ctx, source))(tb)}
}

// Must returns a function that gives value, or ends a test because of err.
func Must[T any](value T, err error) func(testing.TB) T {
	return func(tb testing.TB) T {
		tb.Helper()
		require.NoError(tb, err)
		return value
	}
}

// OK ends the test if err is not nil.
func (r *Rig) OK(err error) {
	if err != nil { // Benchmarks call this often, and Helper is slow.
		r.Helper()
		r.Fatal(err)
	}
}

// Kernel returns a probe.
func (r *Rig) Kernel(name string) *executable.Function { return Must(r.program.Function(name))(r) }

// Stream returns a new stream.
func (r *Rig) Stream(options ...device.QueueOption) *device.Stream {
	return Must(r.Dev.NewStream(options...))(r)
}

// Queue returns a new queue.
func (r *Rig) Queue() *device.Queue { return Must(r.Dev.NewQueue())(r) }

// Allocate returns a new buffer.
func (r *Rig) Allocate(size int64, params buffer.Params) *buffer.Buffer {
	return Must(r.Dev.Allocate(r.Ctx, size, params))(r)
}

// Record returns a list of the commands that record issues.
func (r *Rig) Record(record func(*command.Recorder)) *command.List {
	r.Helper()
	return Must(r.Dev.Record(command.Options{}, func(recorder *command.Recorder) error {
		record(recorder)
		return nil
	}))(r)
}
