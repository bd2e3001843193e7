package amdgpu_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/amd/hsa/native"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/devtools/rig"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

var errWrongResult = errors.New("a wrong result")

// session opens a device, loads, runs, checks and closes. It uses two queues, both kinds of
// memory, a list, scratch and, where there is one, a DMA engine.
func session(ctx context.Context, driver hal.Driver, uri hal.URI) (err error) {
	ctx, cancel := context.WithTimeout(ctx, rig.Patience)
	defer cancel()
	dev, err := device.OpenDriver(ctx, driver, uri, device.WithDMAThreshold(4*rig.Items))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dev.Close()) }()
	var (
		program       *executable.Executable
		add, shallow  *executable.Function
		x, y          *buffer.Buffer
		first, second *device.Stream
		list          *command.List
	)
	got := make([]uint32, rig.Items)
	steps := []func(){
		func() { program, err = dev.Load(ctx, executable.Bytes(rig.Probes)) },
		func() { add, err = program.Function("add") },
		func() { shallow, err = program.Function("shallow") },
		func() { first, err = dev.NewStream() },
		func() { second, err = dev.NewStream(device.WithPriority(hal.PriorityHigh)) },
		func() { x, err = device.Upload(ctx, dev, rig.Ramp(0)) },
		func() { y, err = first.Alloca(ctx, 4*rig.Items, buffer.Params{Type: hal.HostPinned}) },
		func() {
			list, err = dev.Record(command.Options{}, func(r *command.Recorder) error { return r.Dispatch(ctx, add, rig.AllItems, rig.AddArgs(y, x, 1)...) })
		},
		func() { err = first.Execute(ctx, list) },
		func() { err = first.Sync(ctx) },
		func() { err = second.Dispatch(ctx, shallow, rig.AllItems, rig.AddArgs(x, y, 1)...) },
		func() { err = device.Read(ctx, second, x, got) },
	}
	for _, step := range steps {
		if step(); err != nil {
			return err
		}
	}
	if !slices.Equal(got, rig.Ramp(2)) {
		return fmt.Errorf("%w: %v", errWrongResult, got)
	}
	return nil
}

// saboteur fails the n-th call, and remembers which it was.
type saboteur struct {
	n      int64
	cause  error
	calls  atomic.Int64
	failed atomic.Pointer[string]
}

func (s *saboteur) call(name string) error {
	if s.calls.Add(1) != s.n {
		return nil
	}
	s.failed.Store(&name)
	return s.cause
}

func (s *saboteur) intercept(req kfd.Request, _ unsafe.Pointer, next func() error) error {
	// How many of these there are depends on timing, and a failed one loses the device.
	// A dispatch that could not learn the free memory is tried again, on the front's general path.
	if req != kfd.WaitEvents && req != kfd.SetEvent && req != kfd.AvailableMemory {
		if err := s.call(req.String()); err != nil {
			return err
		}
	}
	return next()
}

// takeMemory names the calls that the front makes again once it has emptied its caches.
var takeMemory = []string{kfd.AllocMemory.String(), kfd.MapMemory.String(), kfd.CreateQueue.String(), kfd.SetTrapHandler.String()}

// judge checks how a session ended, and reports whether a call had failed.
func (s *saboteur) judge(t *testing.T, err error) bool {
	t.Helper()
	failed := s.failed.Load()
	switch {
	case failed == nil:
		require.NoError(t, err)
	case err == nil && errors.Is(s.cause, syscall.EIO):
		t.Errorf("call %d, %s, failed and nobody was told", s.n, *failed)
	case err != nil:
		require.NotErrorIs(t, err, context.DeadlineExceeded, "after call %d, %s, failed", s.n, *failed)
		require.NotErrorIs(t, err, errWrongResult, "after call %d, %s, failed", s.n, *failed)
	}
	return failed != nil
}

// A lack of memory may also be overcome, since the allocator tries again.
func TestFailingAnyIoctlOfTheNativeRuntime(t *testing.T) {
	for _, errno := range []syscall.Errno{syscall.EIO, syscall.ENOMEM} {
		t.Run(errno.Error(), func(t *testing.T) {
			before, n, overcome := baselineOf(t), int64(0), 0
			for more := true; more && !t.Failed(); {
				n++
				t.Run(fmt.Sprint(n), func(t *testing.T) {
					s, config := &saboteur{n: n, cause: errno}, gpusOf("gfx90a")
					config.Intercept = s.intercept
					machine := newMachine(t, config)
					err := errors.Join(session(t.Context(), driverOn(machine, nil), nativeURI), native.Release(machine))
					if more = s.judge(t, err); more && err == nil {
						overcome++
					} else if more && errno == syscall.ENOMEM && slices.Contains(takeMemory, *s.failed.Load()) {
						// ROCr cannot be held to this: it has one status for a lack of memory and a refused queue.
						require.ErrorIs(t, err, hal.ErrOutOfMemory, "after %s failed", *s.failed.Load())
					}
				})
			}
			t.Logf("%d ioctls; %d failures were overcome", n-1, overcome)
			assert.Greater(t, n, int64(50))
			assertNoLeak(t, before)
		})
	}
}

func TestFailingAnyCallOfTheDriver(t *testing.T) {
	rig.OnPlatforms(t, func(t *testing.T, p rig.Platform) {
		if !testenv.Full() && p.Target != "gfx942" {
			t.Skip("a long check: set GOHAL_FULL=1 to run it")
		}
		machine, uri := machineFor(t, p, gpusOf(p.Target))
		require.NoError(t, session(t.Context(), driverOn(machine, nil), uri)) // Runtimes keep what their first use opened.
		before, n := baselineOf(t), int64(0)
		for more := true; more; {
			n++
			r := &faultyRuntime{saboteur: &saboteur{n: n, cause: syscall.EIO}}
			more = r.judge(t, session(t.Context(), driverOn(machine, r.wrap), uri))
			// A copy that was under way holds the device until its engine has stopped.
			require.Eventually(t, func() bool { return r.open.Load() == 0 }, rig.Patience, rig.Patience/10_000, "objects left after call %d failed", n)
		}
		t.Logf("%d calls", n-1)
		assert.Greater(t, n, int64(30))
		assertNoLeak(t, before)
	})
}

// faultyRuntime fails one call of a runtime or of its objects, and counts the objects that are open.
// A Close that fails has closed its object all the same.
type faultyRuntime struct {
	hsa.Runtime
	*saboteur
	open atomic.Int64
}

func (r *faultyRuntime) wrap(inner hsa.Runtime) hsa.Runtime {
	r.Runtime = inner
	r.open.Add(1)
	return r
}

// create makes an object, unless the call is to fail.
func create[T any](r *faultyRuntime, name string, inner func() (T, error), wrap func(T) T) (object T, err error) {
	if err = r.call(name); err != nil {
		return object, err
	}
	if object, err = inner(); err != nil {
		return object, err
	}
	r.open.Add(1)
	return wrap(object), nil
}

func (r *faultyRuntime) closed(name string, err error) error {
	defer r.open.Add(-1)
	return errors.Join(err, r.call(name+".Close"))
}

func (r *faultyRuntime) Close() error { return r.closed("Runtime", r.Runtime.Close()) }

func (r *faultyRuntime) Allocate(request hsa.Request) (hsa.Memory, error) {
	return create(r, "Allocate", func() (hsa.Memory, error) { return r.Runtime.Allocate(request) },
		func(m hsa.Memory) hsa.Memory { return faultyMemory{m, r} })
}

func (r *faultyRuntime) NewSignal(initial int64, interrupts bool) (hsa.Signal, error) {
	return create(r, "NewSignal", func() (hsa.Signal, error) { return r.Runtime.NewSignal(initial, interrupts) },
		func(s hsa.Signal) hsa.Signal { return faultySignal{s, r} })
}

func (r *faultyRuntime) NewQueue(config hsa.QueueConfig) (hsa.Queue, error) {
	return create(r, "NewQueue", func() (hsa.Queue, error) { return r.Runtime.NewQueue(config) },
		func(q hsa.Queue) hsa.Queue { return faultyQueue{q, r} })
}

func (r *faultyRuntime) Load(gpu int, image []byte) (hsa.Module, error) {
	return create(r, "Load", func() (hsa.Module, error) { return r.Runtime.Load(gpu, image) },
		func(m hsa.Module) hsa.Module { return faultyModule{m, r} })
}

func (r *faultyRuntime) Wait(conditions []hsa.Below) error {
	conditions = slices.Clone(conditions)
	for i := range conditions {
		conditions[i].Signal = unwrapSignal(conditions[i].Signal)
	}
	return r.Runtime.Wait(conditions)
}

func (r *faultyRuntime) CopyDMA(c hsa.Copy) error {
	if err := r.call("CopyDMA"); err != nil {
		return err
	}
	c.After, c.Done = unwrapSignal(c.After), unwrapSignal(c.Done)
	return r.Runtime.CopyDMA(c)
}

type faultyMemory struct {
	hsa.Memory
	runtime *faultyRuntime
}

func (m faultyMemory) Close() error { return m.runtime.closed("Memory", m.Memory.Close()) }

func (m faultyMemory) Grant(gpus []int) error {
	if err := m.runtime.call("Grant"); err != nil {
		return err
	}
	return m.Memory.Grant(gpus)
}

type faultySignal struct {
	hsa.Signal
	runtime *faultyRuntime
}

func (s faultySignal) Close() error { return s.runtime.closed("Signal", s.Signal.Close()) }

func unwrapSignal(s hsa.Signal) hsa.Signal {
	faulty, _ := s.(faultySignal)
	return faulty.Signal
}

type faultyQueue struct {
	hsa.Queue
	runtime *faultyRuntime
}

func (q faultyQueue) Close() error { return q.runtime.closed("Queue", q.Queue.Close()) }

type faultyModule struct {
	hsa.Module
	runtime *faultyRuntime
}

func (m faultyModule) Close() error { return m.runtime.closed("Module", m.Module.Close()) }

func (m faultyModule) Kernel(symbol string) (uint64, error) {
	if err := m.runtime.call("Kernel"); err != nil {
		return 0, err
	}
	return m.Module.Kernel(symbol)
}
