package cuda_test

import (
	"context"
	"errors"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/driver/cuda"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/export"
	"github.com/gohal/gohal/hal"
	check "github.com/gohal/gohal/internal/devtools/rig"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

// meanwhile occupies the stream, and checks that the kernel outlasts f and then work on another stream.
func (r *rig) meanwhile(f func()) {
	r.Helper()
	other, counter := check.Must(r.dev.NewStream())(r), r.allocate(4, hal.DeviceLocal)
	r.occupy()
	running := check.Must(r.stream.Mark(r.Context()))(r)
	f()
	require.NoError(r, errors.Join(r.raise(other, command.Buffer(counter)), other.Sync(r.Context())))
	assert.ErrorIs(r, running.Wait(r.briefly()), context.DeadlineExceeded, "something waited for the unrelated kernel")
	require.NoError(r, r.stream.Sync(r.Context()))
}

func (r *rig) briefly() context.Context {
	ctx, cancel := context.WithTimeout(r.Context(), busy/40)
	r.Cleanup(cancel)
	return ctx
}

func TestMemoryAndCodeAreReleasedBesideAKernel(t *testing.T) {
	r, other := newRig(t, kernelFile), newRig(t, kernelFile)
	r.meanwhile(func() {
		const size = 1 << 30
		other.allocate(size, hal.DeviceLocal)
		held := check.Must(r.dev.FreeMemory())(t)
		other.allocate(8<<20, hal.HostPinned)
		check.Must(other.dev.Allocate(t.Context(), 4, buffer.Params{Flags: hal.Shareable}))(t) // It is too small for a mapping.
		require.NoError(t, other.dev.Close())
		assert.Greater(t, check.Must(r.dev.FreeMemory())(t), held+size/2)
	})
}

func TestQueuesComeAndGoBesideAKernel(t *testing.T) {
	r := newRig(t, kernelFile)
	d := check.Must(cuda.New().Open(t.Context(), hal.URI{}))(t)
	r.meanwhile(func() {
		for range 200 {
			q := check.Must(d.NewQueue(hal.QueueConfig{Dedicated: true}))(t)
			require.NoError(t, errors.Join(q.Submit(&hal.Submission{Signal: true}), q.Semaphore().Wait(t.Context(), 1), q.Close()))
		}
	})
	assert.NoError(t, d.Close())
}

func TestALoadWaitsUnderItsContextAndHoldsUpNothing(t *testing.T) {
	r := newRig(t, kernelFile)
	early := check.Must(r.dev.Load(t.Context(), executable.File(kernelFile)))(t)
	patient := make(chan error)
	r.meanwhile(func() {
		go func() {
			_, err := r.dev.Load(t.Context(), executable.File(kernelFile))
			patient <- err
		}()
		_, err := r.dev.Load(r.briefly(), executable.File(kernelFile))
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		check.Must(early.Function("add"))(t)
	})
	assert.NoError(t, <-patient)
}

func TestUnpinningHoldsUpOnlyItsCaller(t *testing.T) {
	r, other, closed := newRig(t, kernelFile), newRig(t, kernelFile), make(chan error)
	r.meanwhile(func() {
		b := check.Must(other.dev.Import(t.Context(), export.Descriptor{Type: export.HostPointer, Host: make([]byte, 1<<20)}, device.ImportParams{}))(t)
		go func() { closed <- b.Close() }()
		<-r.briefly().Done()
	})
	assert.NoError(t, <-closed)
}

func TestAListRunsBesideItsOwnWaitingExecution(t *testing.T) {
	r := newRig(t, kernelFile)
	list := check.Must(r.dev.Capture(func(rec *command.Recorder) error {
		return rec.Dispatch(t.Context(), r.spin, single, check.Must(command.Scalar[int64](rec))(t))
	}))(t)
	other := check.Must(r.dev.NewStream())(t)
	r.meanwhile(func() {
		for _, s := range []*device.Stream{r.stream, other} {
			require.NoError(t, s.ExecuteArgs(t.Context(), list, command.Value(int64(time.Microsecond))))
		}
		require.NoError(t, other.Sync(t.Context()))
	})
}

// Copies that wait for kernels could take every channel to the copy engines.
func TestACopyDoesNotWaitForAnotherStreamsCopy(t *testing.T) {
	const size = 1 << 20
	var held []*rig
	for range 5 {
		held = append(held, newRig(t, kernelFile))
	}
	r := newRig(t, kernelFile)
	r.meanwhile(func() {
		for _, h := range held {
			target, source := h.allocate(size, hal.HostPinned), h.allocate(size, hal.DeviceLocal)
			h.occupy()
			require.NoError(t, h.stream.Copy(t.Context(), target, source))
		}
		other, target := check.Must(r.dev.NewStream())(t), r.allocate(size, hal.HostPinned)
		source := r.allocate(size, hal.DeviceLocal)
		require.NoError(t, errors.Join(
			other.Fill(t.Context(), source, command.Repeat(uint8(7))), other.Copy(t.Context(), target, source), other.Sync(t.Context())))
		assert.EqualValues(t, 7, check.Must(target.Map())(t).Bytes()[size-1])
	})
}

func TestStampsMeasureAKernelByTheHostsClock(t *testing.T) {
	needGPU(t)
	d := check.Must(cuda.New().Open(t.Context(), hal.URI{}))(t)
	code := check.Must(os.Open(kernelFile))(t)
	exe := check.Must(d.Load(t.Context(), hal.Source{Data: code, Size: check.Must(code.Stat())(t).Size()}))(t)
	q := check.Must(d.NewQueue(hal.QueueConfig{}))(t)
	defer func() { assert.NoError(t, errors.Join(q.Close(), exe.Close(), code.Close(), d.Close())) }()
	const span, slack = 1 << 24 * time.Nanosecond, 100 * time.Microsecond
	spin := &hal.Command{
		Op: hal.OpDispatch, Function: check.Must(exe.Function("spin"))(t), Data: []byte{3: 1, 7: 0},
		Launch: hal.Launch{Groups: [3]uint32{1, 1, 1}, Size: [3]uint32{1, 1, 1}},
	}
	// The rounds outlast several anchors of the clock.
	for round := range uint64(50) {
		before := time.Now()
		for _, s := range []hal.Submission{{Stamp: true}, {Command: spin}, {Stamp: true}, {Stamp: true, Signal: true}} {
			require.NoError(t, q.Submit(&s))
		}
		require.NoError(t, q.Semaphore().Wait(t.Context(), round+1))
		after := time.Now()
		var stamps [3]time.Time
		for i := range stamps {
			stamps[i] = check.Must(q.(hal.StampingQueue).Stamp())(t)
		}
		assert.WithinRange(t, stamps[0], before.Add(-slack), stamps[1].Add(slack-span))
		assert.WithinRange(t, stamps[2], stamps[1], after.Add(slack))
	}
	_, err := q.(hal.StampingQueue).Stamp()
	assert.ErrorIs(t, err, hal.ErrState)
}

func TestAStreamsTimestampsNeverRunBackwards(t *testing.T) {
	r := newRig(t, kernelFile)
	var stamps []*device.Timestamp
	for range 3 * 1024 { // That is more than a stream of CUDA's holds.
		require.NoError(t, r.stream.Dispatch(t.Context(), r.spin, single, command.Value(int64(100*time.Microsecond))))
		stamps = append(stamps, check.Must(r.stream.Timestamp(t.Context()))(t))
	}
	for i, stamp := range stamps[1:] {
		require.GreaterOrEqual(t, check.Must(stamp.Since(t.Context(), stamps[i]))(t), time.Duration(0))
	}
	assert.Greater(t, check.Must(stamps[len(stamps)-1].Since(t.Context(), stamps[0]))(t), 300*time.Millisecond)
}

func TestExhaustionIsOutOfMemory(t *testing.T) {
	r := newRig(t, kernelFile)
	for _, size := range []int64{r.dev.Info().GPUs[0].Memory + 1, 1 << 50, 1 << 62} {
		_, err := r.dev.Allocate(t.Context(), size, buffer.Params{})
		assert.ErrorIs(t, err, hal.ErrOutOfMemory, size)
	}
}

// CUDA allocates the stacks of all work-items at a kernel's first launch.
func TestALaunchWithNoRoomForStacksIsOutOfMemory(t *testing.T) {
	if needGPU(t); !testenv.InSubprocess(t) {
		return
	}
	r := newRig(t, kernelFile)
	deep := check.Must(check.Must(r.dev.Load(t.Context(), executable.Bytes([]byte(deepPTX))))(t).Function("deep"))(t)
	const piece = 64 << 20
	var all []*buffer.Buffer
	for {
		b, err := r.dev.Allocate(t.Context(), piece, buffer.Params{})
		if err != nil {
			require.ErrorIs(t, err, hal.ErrOutOfMemory)
			break
		}
		all = append(all, b)
	}
	launch := func() error { return r.stream.Dispatch(t.Context(), deep, single, command.Value(int64(0))) }
	require.ErrorIs(t, launch(), hal.ErrOutOfMemory)
	for _, b := range all {
		require.NoError(t, b.Close())
	}
	assert.NoError(t, errors.Join(launch(), r.stream.Sync(t.Context())))
}
