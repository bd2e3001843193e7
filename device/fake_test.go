package device_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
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
	"github.com/gohal/gohal/semaphore"
)

// fake is a device that runs nothing until the test steps it. It lives in a synctest
// bubble, so no timer ends a batch unless the test sleeps.
type fake struct {
	*device.Device
	t      *testing.T
	ctx    context.Context
	driver *fakedriver.Device
	kernel *executable.Function
	// word is what dispatch gives the kernel.
	word *buffer.Buffer
}

func onFake(t *testing.T, config fakedriver.Config, test func(*testing.T, *fake), options ...device.Option) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, openFake(t, config, options...)) })
}

func openFake(t *testing.T, config fakedriver.Config, options ...device.Option) *fake {
	t.Helper()
	f := &fake{t: t, ctx: t.Context(), driver: fakedriver.New(t, config)}
	f.Device = rig.Must(device.OpenDriver(f.ctx, f.driver, hal.URI{}, append(options, device.WithCloseGrace(0))...))(t)
	t.Cleanup(func() { assert.NoError(t, f.Close()) })
	_, f.kernel = f.load()
	f.word = f.allocate(4, buffer.Params{Flags: hal.Shareable})
	return f
}

func (f *fake) ok(err error) {
	f.t.Helper()
	require.NoError(f.t, err)
	synctest.Wait()
}

func (f *fake) load() (*executable.Executable, *executable.Function) {
	exe := rig.Must(f.Load(f.ctx, executable.Bytes([]byte{0})))(f.t)
	return exe, rig.Must(exe.Function("kernel"))(f.t)
}

func (f *fake) allocate(size int64, params buffer.Params) *buffer.Buffer {
	return rig.Must(f.Allocate(f.ctx, size, params))(f.t)
}

func (f *fake) stream(options ...device.QueueOption) *device.Stream {
	return rig.Must(f.NewStream(options...))(f.t)
}

func (f *fake) dispatch(s *device.Stream) { f.dispatchOn(s, command.Buffer(f.word)) }

func (f *fake) dispatchOn(e command.Encoder, memory command.Arg) {
	f.t.Helper()
	f.ok(e.Dispatch(f.ctx, f.kernel, command.Groups(1), command.Value(uint32(0)), memory))
}

func (f *fake) mark(s *device.Stream) semaphore.Point { return rig.Must(s.Mark(f.ctx))(f.t) }

// queue returns the driver's queue that was made as number i.
func (f *fake) queue(i int) *fakedriver.Queue { return f.driver.Queues()[i] }

// step runs that many submissions of a queue.
func (f *fake) step(queue, count int) {
	for range count {
		require.True(f.t, f.queue(queue).Step())
	}
}

// run steps some queues, and lets time pass, until nothing more happens.
func (f *fake) run(queues ...int) {
	for stepped := true; stepped; {
		time.Sleep(time.Second)
		synctest.Wait()
		stepped = false
		for _, i := range queues {
			for i < len(f.driver.Queues()) && f.queue(i).Step() {
				stepped = true
			}
		}
	}
}

// state says "reached" or "pending" of a point, or gives its failure.
func state(p semaphore.Point) string {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	switch value, failure := p.Semaphore.Value(); {
	case failure == nil && value < p.Value:
		return "pending"
	case p.Wait(ended) == nil:
		return "reached"
	default:
		return failure.Error()
	}
}

// start calls f on a goroutine of its own, and returns its outcome so far: errPending or its result.
func start(f func() error) (outcome func() error) {
	result := make(chan error, 1)
	go func() { result <- f() }()
	return func() error {
		synctest.Wait()
		select {
		case err := <-result:
			result <- err
			return err
		default:
			return errPending
		}
	}
}

var errPending = errors.New("the call has not returned")
