package device_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/fakedriver"
	"github.com/gohal/gohal/internal/devtools/rig"
)

// repeated is a dispatch that the stream's open batch has had before.
type repeated struct {
	*fake
	ctx      context.Context
	s        *device.Stream
	exe      *executable.Executable
	function *executable.Function
	grid     command.Grid
	memory   *buffer.Buffer
	args     []command.Arg
}

func (r *repeated) submit() error { return r.s.Dispatch(r.ctx, r.function, r.grid, r.args...) }

func TestARepeatedDispatchIsCheckedAgain(t *testing.T) {
	for name, c := range map[string]struct {
		spoil func(*repeated)
		want  error
	}{
		"a closed buffer":      {func(r *repeated) { r.ok(r.memory.Close()) }, hal.ErrClosed},
		"a dealloca":           {func(r *repeated) { r.ok(r.s.Dealloca(r.ctx, r.memory)) }, hal.ErrClosed},
		"a closed executable":  {func(r *repeated) { r.ok(r.exe.Close()) }, hal.ErrClosed},
		"a closed stream":      {func(r *repeated) { r.ok(r.s.Close()) }, hal.ErrClosed},
		"a closed device":      {func(r *repeated) { r.ok(r.Close()) }, hal.ErrClosed},
		"a cancelled stream":   {func(r *repeated) { r.s.Cancel(errCause) }, errCause},
		"a lost device":        {func(r *repeated) { r.driver.Lose(0) }, hal.ErrDeviceLost},
		"too few arguments":    {func(r *repeated) { r.args = r.args[:1] }, hal.ErrInvalidArgument},
		"a wider value":        {func(r *repeated) { r.args[0] = command.Value(uint64(0)) }, hal.ErrInvalidArgument},
		"a buffer as a value":  {func(r *repeated) { r.args[0] = r.args[1] }, hal.ErrInvalidArgument},
		"a range past its end": {func(r *repeated) { r.args[1] = command.BufferRange(r.memory, 1, 4) }, hal.ErrOutOfRange},
		"another size":         {func(r *repeated) { r.grid = r.grid.Size(1, 2) }, hal.ErrInvalidArgument},
		"much shared memory":   {func(r *repeated) { r.grid = r.grid.Shared(1 << 30) }, hal.ErrOutOfRange},
		"an offset":            {func(r *repeated) { r.grid = r.grid.Offset(1) }, hal.ErrUnsupported},
		"an ended context": {func(r *repeated) {
			ctx, cancel := context.WithCancel(r.ctx)
			cancel()
			r.ctx = ctx
		}, context.Canceled},
		"a closed view": {func(r *repeated) {
			view := rig.Must(r.memory.Subspan(0, 4))(r.t)
			r.ok(view.Close())
			r.args[1] = command.Buffer(view)
		}, hal.ErrClosed},
		"another device's buffer": {func(r *repeated) {
			other := openFake(r.t, fakedriver.Config{})
			b := other.allocate(4, buffer.Params{})
			other.dispatchOn(other.stream(), command.Buffer(b))
			r.args[1] = command.Buffer(b)
		}, hal.ErrInvalidArgument},
		"another GPU's buffer, which the batch holds": {func(r *repeated) {
			r.args[1] = command.Buffer(r.allocate(4, buffer.Params{GPU: 1}))
			r.ok(r.s.Dispatch(r.ctx, r.function, command.Groups(0), r.args...))
		}, hal.ErrMemoryType},
	} {
		t.Run(name, func(t *testing.T) {
			onFake(t, fakedriver.Config{GPUs: 2}, func(t *testing.T, f *fake) {
				r := &repeated{fake: f, ctx: f.ctx, s: f.stream(), grid: command.Groups(1), memory: f.allocate(4, buffer.Params{})}
				r.exe, r.function = f.load()
				r.args = []command.Arg{command.Value('a'), command.Buffer(r.memory)}
				f.ok(errors.Join(r.submit(), r.submit(), r.submit()))
				c.spoil(r)
				require.ErrorIs(t, r.submit(), c.want)
				assert.Regexp(t, "^aaa!?$", f.trace())
			})
		})
	}
}

// play submits a random program to two streams of one hardware queue, and returns all that the driver sees of it.
func play(t *testing.T, config fakedriver.Config, seed uint64) (seen []string) {
	t.Helper()
	onFake(t, config, func(t *testing.T, f *fake) {
		random := rand.New(rand.NewPCG(seed, 0))
		streams := []*device.Stream{f.stream(), f.stream()}
		kinds := []buffer.Params{{}, {}, {Type: hal.HostPinned}, {Flags: hal.Shareable}}
		buffers := []*buffer.Buffer{f.allocate(8, kinds[0]), f.allocate(8, kinds[1]), f.allocate(8, kinds[2])}
		exe, kernel := f.load()
		s, queue := streams[0], rig.Must(f.NewQueue())(t)
		for i := range 300 {
			b := &buffers[random.IntN(len(buffers))]
			switch random.IntN(40) {
			case 0:
				s = streams[random.IntN(len(streams))]
			case 1:
				f.ok((*b).Close())
				*b = f.allocate(8, kinds[random.IntN(len(kinds))])
			case 2:
				f.ok(s.Dealloca(f.ctx, *b))
				*b = rig.Must(s.Alloca(f.ctx, 8, buffer.Params{}))(t)
			case 3:
				f.ok(exe.Close())
				exe, kernel = f.load()
			case 4:
				f.mark(s)
			case 5:
				f.run(0)
			case 6:
				time.Sleep(3001 * time.Microsecond) // It must not end just when a timer does.
			case 7:
				f.ok(queue.Call(f.ctx, device.Order{}, func(context.Context) error { return nil }))
			default:
				f.ok(s.Dispatch(f.ctx, kernel, command.Groups(random.IntN(9), 2), command.Value(uint32(i)), command.BufferRange(*b, random.Int64N(4), 4)))
			}
			seen = append(seen, fmt.Sprint(f.driver.OpenBuffers()))
		}
		for _, s := range f.queue(0).Submitted() {
			seen = append(seen, fmt.Sprint(s.Signal, s.Private))
			for _, c := range s.Commands {
				seen = append(seen, fmt.Sprintf("%x %v %x", c.Data[8:], c.Launch, c.Bindings[0].Range.Address))
			}
		}
		assert.Equal(t, config.NoFastPath, f.queue(0).FastCalls() == 0)
	}, device.WithHardwareQueues(1))
	return seen
}

func TestAStreamSubmitsTheSameWorkOnBothPaths(t *testing.T) {
	for seed := range uint64(20) {
		require.Equal(t, play(t, fakedriver.Config{NoFastPath: true}, seed), play(t, fakedriver.Config{}, seed), "seed %d", seed)
	}
}
