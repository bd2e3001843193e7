package device_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	_ "github.com/gohal/gohal/driver/vgpu"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/internal/amd/codeobject/codeobjecttest"
	"github.com/gohal/gohal/internal/devtools/testenv"
	"github.com/gohal/gohal/semaphore"
)

func TestSubmissionAllocatesNothing(t *testing.T) {
	if testenv.Race {
		t.Skip("the race detector allocates")
	}
	ctx := t.Context()
	dev := must(device.Open(ctx, "vgpu://gfx942?exec=off"))
	defer func() { require.NoError(t, dev.Close()) }()
	saxpy := must(must(dev.Load(ctx, executable.Bytes(codeobjecttest.Saxpy(t, "gfx942")))).Function("saxpy"))
	x, y := must(dev.Allocate(ctx, 256, buffer.Params{})), must(dev.Allocate(ctx, 256, buffer.Params{}))
	counts := must(device.Upload(ctx, dev, []uint32{1, 1, 1}))
	stream, queue, done, value := must(dev.NewStream()), must(dev.NewQueue()), semaphore.New(0), uint64(0)
	list := must(dev.Record(command.Options{InOrder: true}, func(r *command.Recorder) error {
		return r.Dispatch(ctx, saxpy, command.Groups(1),
			command.Buffer(x), command.Buffer(must(r.Slot(256))), command.Value(float32(2)), command.Value(uint32(64)))
	}))
	withScalar := must(dev.Record(command.Options{}, func(r *command.Recorder) error {
		return r.Dispatch(ctx, saxpy, command.Groups(1),
			command.Buffer(x), command.Buffer(must(r.Slot(128))), command.Value(float32(2)), must(command.Scalar[uint32](r)))
	}))

	for name, submit := range map[string]func() error{
		"stream dispatch": func() error {
			return stream.Dispatch(ctx, saxpy, command.Groups(1).Size(64),
				command.Buffer(x), command.BufferRange(y, 4, 252), command.Value(float32(2)), command.Value(uint32(63)))
		},
		"queue dispatch": func() error {
			value++
			order := device.Order{Wait: semaphore.Fence{done.At(value - 1)}, Signal: semaphore.Fence{done.At(value)}}
			return queue.Dispatch(ctx, order, saxpy, command.Groups(1),
				command.Buffer(x), command.Buffer(y), command.Value(float32(2)), command.Value(uint32(64)))
		},
		"indirect dispatch": func() error {
			return stream.Dispatch(ctx, saxpy, command.GroupsFrom(counts),
				command.Buffer(x), command.Buffer(y), command.Value(float32(2)), command.Value(uint32(64)))
		},
		"replay": func() error { return stream.Execute(ctx, list, y) },
		"replay with a scalar": func() error {
			return stream.ExecuteArgs(ctx, withScalar, command.BufferRange(y, 128, 128), command.Value(uint32(32)))
		},
	} {
		// A round with more work in flight than any before makes records that later
		// ones reuse. That can happen only a few times.
		allocations := math.Inf(1)
		for range 8 {
			allocations = min(allocations, testing.AllocsPerRun(1000, func() { check(submit()) }))
			check(stream.Sync(ctx))
			check(done.Wait(ctx, value))
		}
		assert.Zero(t, allocations, name)
	}
}
