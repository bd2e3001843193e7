package vgpu_test

import (
	"context"
	_ "embed"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	_ "github.com/gohal/gohal/driver/vgpu"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/testenv"
	"github.com/gohal/gohal/semaphore"
)

//go:generate go run ../../internal/devtools/kernelgen -targets gfx90a,gfx942,gfx1100 -bundle -o testdata/probes.hipfb testdata/probes.cl -cl-std=CL2.0

//go:embed testdata/probes.hipfb
var probes []byte

// patience turns a hang into a failure. No test that passes waits for it.
const patience = 20 * time.Second

// platform is a runtime, "native" or a version of ROCr, and a target.
type platform struct{ runtime, target string }

var platforms = []platform{
	{"native", "gfx942"}, {"native", "gfx1100"}, {testenv.ROCr6, "gfx942"}, {testenv.ROCr5, "gfx90a"},
}

func (p platform) String() string { return p.runtime + "," + p.target }

func (p platform) rocr() bool { return p.runtime != "native" }

func (p platform) uri(options string) string {
	uri := "vgpu://" + p.target + "?runtime=native"
	if p.rocr() {
		uri = "vgpu://" + p.target + "?runtime=rocr"
	}
	if options != "" {
		uri += "&" + options
	}
	return uri
}

// onPlatforms runs test on each platform, and under ROCr in a process of its own.
func onPlatforms(t *testing.T, test func(*testing.T, platform)) {
	t.Helper()
	for _, p := range platforms {
		t.Run(p.String(), func(t *testing.T) {
			if !p.rocr() || testenv.InSubprocess(t, "GOHAL_HSA_LIBRARY="+testenv.ROCr(t, p.runtime).Library) {
				test(t, p)
			}
		})
	}
}

// onRigs runs test on each platform, with a device that has the options of a URI.
func onRigs(t *testing.T, options string, test func(*rig)) {
	t.Helper()
	onPlatforms(t, func(t *testing.T, p platform) { test(openRig(t, p.uri(options))) })
}

// rig is a device with the probes loaded. Its methods end the test on an error.
type rig struct {
	testing.TB
	ctx     context.Context
	dev     *device.Device
	program *executable.Executable
}

func openRig(tb testing.TB, uri string, options ...device.Option) *rig {
	tb.Helper()
	// Many tests leave a kernel running, for which Close need not wait.
	dev, err := device.Open(tb.Context(), uri, append([]device.Option{device.WithCloseGrace(0)}, options...)...)
	require.NoError(tb, err)
	tb.Cleanup(func() { assert.NoError(tb, dev.Close()) })
	return newRig(tb, dev)
}

func newRig(tb testing.TB, dev *device.Device) *rig {
	tb.Helper()
	ctx, cancel := context.WithTimeout(tb.Context(), patience)
	tb.Cleanup(cancel)
	source := executable.Bytes(probes)
	if dev.Info().ID == "local" {
		source = executable.Go(goAdd)
	}
	return &rig{TB: tb, ctx: ctx, dev: dev, program: must(dev.Load(ctx, source))(tb)}
}

// must returns a function that gives value, or ends a test because of err.
func must[T any](value T, err error) func(testing.TB) T {
	return func(tb testing.TB) T {
		tb.Helper()
		require.NoError(tb, err)
		return value
	}
}

func (r *rig) ok(err error) {
	if err != nil { // Benchmarks call this often, and Helper is slow.
		r.Helper()
		r.Fatal(err)
	}
}

func (r *rig) kernel(name string) *executable.Function { return must(r.program.Function(name))(r) }

func (r *rig) stream(options ...device.QueueOption) *device.Stream {
	return must(r.dev.NewStream(options...))(r)
}

func (r *rig) queue() *device.Queue { return must(r.dev.NewQueue())(r) }

func (r *rig) allocate(size int64, params buffer.Params) *buffer.Buffer {
	return must(r.dev.Allocate(r.ctx, size, params))(r)
}

// items is the length of the vectors that add is run on.
const items = 16

var (
	oneItem  = command.Groups(1).Size(1)
	allItems = command.Groups(1).Size(items)
)

// ramp returns the vector that counts up from first.
func ramp(first uint32) []uint32 {
	values := make([]uint32, items)
	for i := range values {
		values[i] = first + uint32(i)
	}
	return values
}

func (r *rig) vector(first uint32) *buffer.Buffer {
	return must(device.Upload(r.ctx, r.dev, ramp(first)))(r)
}

// pinned returns a vector in host memory, and the host's view of it.
func (r *rig) pinned() (*buffer.Buffer, []uint32) {
	b := r.allocate(4*items, buffer.Params{Type: hal.HostPinned})
	mapping := must(b.Map())(r)
	r.Cleanup(func() { assert.NoError(r, mapping.Close()) })
	view := must(buffer.View[uint32](mapping))(r)
	clear(view)
	return b, view
}

func addArgs(target, source *buffer.Buffer, operand uint32) []command.Arg {
	return []command.Arg{command.Buffer(target), command.Buffer(source), command.Value(operand)}
}

func (r *rig) add(e command.Encoder, target, source *buffer.Buffer, operand uint32) {
	r.Helper()
	r.ok(e.Dispatch(r.ctx, r.kernel("add"), allItems, addArgs(target, source, operand)...))
}

func (r *rig) read(s *device.Stream, b *buffer.Buffer) []uint32 {
	r.Helper()
	values := make([]uint32, b.Len()/4)
	r.ok(device.Read(r.ctx, s, b, values))
	return values
}

// works checks that the device runs a kernel.
func (r *rig) works() {
	r.Helper()
	s, x := r.stream(), r.vector(0)
	r.add(s, x, x, 7)
	assert.Equal(r, ramp(7), r.read(s, x))
}

func (r *rig) record(record func(*command.Recorder)) *command.List {
	r.Helper()
	return must(r.dev.Record(command.Options{}, func(recorder *command.Recorder) error {
		record(recorder)
		return nil
	}))(r)
}

// gate keeps a kernel running until the test opens it.
type gate struct {
	rig   *rig
	words []uint32
}

func (r *rig) hold(e command.Encoder) gate {
	r.Helper()
	b, words := r.pinned()
	r.ok(e.Dispatch(r.ctx, r.kernel("hold"), oneItem, command.Buffer(b)))
	return gate{r, words}
}

// await returns once the kernel is running.
func (g gate) await() {
	g.rig.Helper()
	require.Eventually(g.rig, func() bool { return atomic.LoadUint32(&g.words[1]) == 1 }, patience, time.Millisecond)
}

func (g gate) open() { atomic.StoreUint32(&g.words[0], 1) }

func newPoint() semaphore.Point { return semaphore.New(0).At(1) }

func between(wait, signal semaphore.Point) device.Order {
	return device.Order{Wait: semaphore.Fence{wait}, Signal: semaphore.Fence{signal}}
}

// fault returns the fault that err must be.
func (r *rig) fault(err error) *hal.FaultError {
	r.Helper()
	var fault *hal.FaultError
	require.ErrorAs(r, err, &fault)
	require.ErrorIs(r, err, hal.ErrDeviceLost)
	return fault
}
