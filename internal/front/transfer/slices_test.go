package transfer_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/export"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/fakedriver"
	gpurig "github.com/gohal/gohal/internal/devtools/rig"
)

const (
	// smallBytes fills a slot, and is too much for an update. largeBytes is pinned in place.
	smallBytes = 2 * hal.MaxUpdateBytes
	largeBytes = 3 * smallBytes
)

// slicer moves slices through the public API, on a fake driver with two GPUs.
type slicer struct {
	rig
	dev *device.Device
	// pins counts the attempts to pin.
	pins atomic.Int64
}

func newSlicer(t *testing.T, config fakedriver.Config, options ...device.Option) *slicer {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	s, pin := &slicer{rig: rig{t: t, ctx: ctx, random: rand.New(rand.NewPCG(1, 0))}}, config.Pin
	config.GPUs, config.Pin = 2, func(host []byte) error {
		if s.pins.Add(1); pin != nil {
			return pin(host)
		}
		return nil
	}
	s.fake = fakedriver.New(t, config)
	s.dev = gpurig.Must(device.OpenDriver(ctx, s.fake, hal.URI{}, append([]device.Option{
		device.WithCloseGrace(0), device.WithStaging(2, smallBytes), device.WithPinThreshold(largeBytes), device.WithDMAThreshold(largeBytes),
	}, options...)...))(t)
	t.Cleanup(func() {
		cancel()
		assert.NoError(t, s.dev.Close())
		assert.True(t, s.fake.Closed(), "something still holds the device")
	})
	return s
}

func (s *slicer) stream(gpu int) *device.Stream {
	return gpurig.Must(s.dev.NewStream(device.OnGPU(gpu)))(s.t)
}

func (s *slicer) buffer(gpu, size int) *buffer.Buffer {
	return gpurig.Must(s.dev.Allocate(s.ctx, int64(size), buffer.Params{GPU: gpu}))(s.t)
}

// roundTrip writes data to a GPU, and checks what it reads back.
func (s *slicer) roundTrip(ctx context.Context, gpu int, data []byte) {
	s.t.Helper()
	stream, b, got := s.stream(gpu), s.buffer(gpu, len(data)), make([]byte, len(data))
	require.NoError(s.t, s.finish(s.start(func() error {
		return errors.Join(device.Write(ctx, stream, b, data), device.Read(ctx, stream, b, got), stream.Close(), b.Close())
	})))
	assert.True(s.t, slices.Equal(data, got), "the bytes differ")
}

// awaitCopy waits until some queue has been given a copy, beyond those that are known.
func (s *slicer) awaitCopy(known int) (queue *fakedriver.Queue) {
	require.Eventually(s.t, func() bool {
		copies := 0
		for _, q := range s.fake.Queues() {
			for _, submission := range q.Submitted() {
				if len(submission.Commands) > 0 && submission.Commands[0].Op == hal.OpCopy {
					copies, queue = copies+1, q
				}
			}
		}
		return copies > known
	}, patience, 100*time.Microsecond)
	return queue
}

// readBehindAFill starts a Read while its stream's last work has no signal.
func (s *slicer) readBehindAFill(ctx context.Context, stream *device.Stream, got []byte) job {
	b := s.buffer(0, len(got))
	require.NoError(s.t, stream.Fill(s.ctx, b, command.Repeat(uint8(7))))
	return s.start(func() error { return device.Read(ctx, stream, b, got) })
}

func TestEachGPUHasSlotsOfItsOwnThatLieNearIt(t *testing.T) {
	s := newSlicer(t, fakedriver.Config{Pooled: true})
	s.roundTrip(s.ctx, 0, s.randomBytes(2*smallBytes))
	assert.Positive(t, s.fake.HostBytes(0))
	assert.Zero(t, s.fake.HostBytes(1))

	// The first GPU's slab has room to spare, and its slots are all taken.
	file, entered, resume := s.buffer(0, 2*smallBytes), make(chan struct{}), make(chan struct{})
	stream := s.stream(0)
	require.NoError(t, stream.ReadFile(s.ctx, file, readerFunc(func(p []byte, offset int64) (int, error) {
		if offset > 0 {
			close(entered)
			<-resume
		}
		return len(p), nil
	}), 0))
	<-entered
	s.roundTrip(s.ctx, 1, s.randomBytes(2*smallBytes))
	assert.Positive(t, s.fake.HostBytes(1), "the second GPU staged in the first one's memory")
	close(resume)
	assert.NoError(t, s.finish(s.start(func() error { return stream.Sync(s.ctx) })))
}

func TestEachSliceTakesItsRoute(t *testing.T) {
	readOnly := func([]byte) error { return hal.ErrInvalidArgument }
	for name, tc := range map[string]struct {
		config               fakedriver.Config
		option               device.Option
		size                 int
		endless              bool
		pins, kernels, byDMA int
	}{
		"large":                        {size: largeBytes, pins: 2, kernels: 2},
		"large, with no end":           {size: largeBytes, endless: true, pins: 2, kernels: 2},
		"by DMA, with no end":          {config: fakedriver.Config{Capabilities: hal.CapDMA}, size: largeBytes, endless: true, pins: 2, byDMA: 2},
		"not by DMA, which runs on":    {config: fakedriver.Config{Capabilities: hal.CapDMA}, size: largeBytes, pins: 2, kernels: 2},
		"just too small":               {size: largeBytes - 1, kernels: 6},
		"switched off":                 {option: device.WithPinThreshold(0), size: largeBytes, kernels: 6},
		"a driver whose pins are slow": {config: fakedriver.Config{SlowPins: true}, size: largeBytes, kernels: 6},
		"memory that cannot be pinned": {config: fakedriver.Config{Pin: readOnly}, size: largeBytes, pins: 2, kernels: 6},
	} {
		t.Run(name, func(t *testing.T) {
			options := []device.Option{}
			if tc.option != nil {
				options = append(options, tc.option)
			}
			s := newSlicer(t, tc.config, options...)
			ctx := s.ctx
			if tc.endless {
				ctx = context.WithoutCancel(ctx)
			}
			s.roundTrip(ctx, 1, s.randomBytes(tc.size))
			assert.EqualValues(t, tc.pins, s.pins.Load(), "pins")
			assert.Len(t, s.fake.Ran(), tc.kernels)
			assert.Equal(t, tc.byDMA, s.fake.DMACopies())
			assert.Zero(t, s.fake.Pins(), "a slice is still pinned")
		})
	}
}

func TestAHugeSliceGoesInPiecesAndWhatCannotBePinnedIsStaged(t *testing.T) {
	const piece = 128 << 20
	var sizes []int
	s := newSlicer(t, fakedriver.Config{Pin: func(host []byte) error {
		if sizes = append(sizes, len(host)); len(sizes) == 2 {
			return hal.ErrOutOfMemory
		}
		return nil
	}})
	data := make([]byte, piece+largeBytes)
	copy(data[piece-5:], s.randomBytes(largeBytes+5))
	s.roundTrip(s.ctx, 0, data)
	assert.Equal(t, []int{piece, largeBytes, piece, largeBytes}, sizes)
	assert.Len(t, s.fake.Ran(), 1+3+2)
}

func TestASliceThatIsPinnedAlreadyIsNotPinnedAgain(t *testing.T) {
	s := newSlicer(t, fakedriver.Config{})
	host := s.randomBytes(largeBytes + 2)
	gpurig.Must(s.dev.Import(s.ctx, export.Descriptor{Type: export.HostPointer, Host: host[1:]}, device.ImportParams{}))(t)
	s.roundTrip(s.ctx, 0, host[2:])
	assert.Len(t, s.fake.Ran(), 1+1, "within the import, it is copied once")
	s.roundTrip(s.ctx, 0, host[:largeBytes])
	assert.Len(t, s.fake.Ran(), 2+3+1, "partly outside, it is staged")
	assert.EqualValues(t, 1+2, s.pins.Load(), "the import, and the slices that were read into")
}

func TestOthersMayUseASliceThatATransferHasPinned(t *testing.T) {
	s := newSlicer(t, fakedriver.Config{})
	host, stream, b := s.randomBytes(largeBytes+1), s.stream(0), s.buffer(0, largeBytes)
	first := s.start(func() error { return device.Write(s.ctx, stream, b, host[1:]) })
	stuck := s.awaitCopy(0)

	otherStream, other := s.stream(1), s.buffer(1, largeBytes)
	second := s.start(func() error { return device.Write(s.ctx, otherStream, other, host[:largeBytes]) })
	for known := 1; known <= 3; known++ {
		require.True(t, s.awaitCopy(known).Step())
	}
	require.NoError(t, <-second.result)

	pin := func(ctx context.Context) error {
		_, err := s.dev.Import(ctx, export.Descriptor{Type: export.HostPointer, Host: host}, device.ImportParams{})
		return err
	}
	brief, cancel := context.WithTimeout(s.ctx, 10*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, pin(brief), context.DeadlineExceeded, "an import must wait for the transfer")
	third := s.start(func() error { return pin(s.ctx) })
	require.True(t, stuck.Step())
	assert.NoError(t, errors.Join(<-first.result, <-third.result))
}

func TestNoCopyInPlaceOutlivesItsCall(t *testing.T) {
	lose, shut := func(s *slicer) { s.fake.Lose(0) }, func(s *slicer) { assert.NoError(t, s.dev.Close()) }
	for name, tc := range map[string]struct {
		endless   bool
		interrupt func(*slicer)
		want      error
	}{
		"cancelled":           {want: context.Canceled},
		"lost":                {false, lose, hal.ErrDeviceLost},
		"lost, with no end":   {true, lose, hal.ErrDeviceLost},
		"closed":              {false, shut, hal.ErrClosed},
		"closed, with no end": {true, shut, hal.ErrClosed},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSlicer(t, fakedriver.Config{})
			ctx, cancel := context.WithCancel(s.ctx)
			defer cancel()
			if tc.endless {
				ctx = context.WithoutCancel(ctx)
			}
			stream, b := s.stream(0), s.buffer(0, largeBytes)
			j := s.start(func() error { return device.Read(ctx, stream, b, make([]byte, largeBytes)) })
			queue := s.awaitCopy(0)
			if tc.interrupt != nil {
				tc.interrupt(s)
			} else {
				cancel()
			}
			require.ErrorIs(t, <-j.result, tc.want)
			assert.True(t, queue.Closed(), "the copy may still run")
			assert.Zero(t, s.fake.Pins())
			if tc.interrupt == nil {
				s.roundTrip(s.ctx, 0, s.randomBytes(largeBytes))
			}
		})
	}
}

func TestASecondTransferDoesNotWaitForTheStoppableQueue(t *testing.T) {
	s := newSlicer(t, fakedriver.Config{})
	upload := func() error {
		_, err := device.Upload(s.ctx, s.dev, make([]byte, largeBytes))
		return err
	}
	first := s.start(upload)
	stuck := s.awaitCopy(0)
	second := s.start(upload)
	for known := 1; known <= 3; known++ {
		require.True(t, s.awaitCopy(known).Step())
	}
	require.NoError(t, <-second.result)
	require.True(t, stuck.Step())
	assert.NoError(t, <-first.result)
}

func TestTheStoppableQueueIsReusedAndGoesWhenIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSlicer(t, fakedriver.Config{})
		for range 3 {
			time.Sleep(3 * time.Second)
			s.roundTrip(s.ctx, 0, s.randomBytes(largeBytes))
		}
		queues := slices.DeleteFunc(s.fake.Queues(), func(q *fakedriver.Queue) bool { return len(q.Submitted()) == 0 })
		require.Len(t, queues, 1)
		assert.False(t, queues[0].Closed())
		time.Sleep(6 * time.Second)
		assert.True(t, queues[0].Closed())
		s.roundTrip(s.ctx, 0, s.randomBytes(largeBytes))
	})
}

func TestASmallTransferIsTheSignalOfItsStreamsWork(t *testing.T) {
	s := newSlicer(t, fakedriver.Config{})
	stream, b, data := s.stream(0), s.buffer(0, smallBytes), s.randomBytes(smallBytes)
	got, head := make([]byte, smallBytes), gpurig.Must(b.Subspan(0, 1))(t)
	require.NoError(t, s.finish(s.start(func() error {
		return errors.Join(stream.Fill(s.ctx, b, command.Repeat(uint8(1))), device.Write(s.ctx, stream, b, data),
			stream.Fill(s.ctx, head, command.Repeat(uint8(2))), device.Read(s.ctx, stream, b, got), stream.Sync(s.ctx))
	})))
	assert.Equal(t, slices.Concat([]byte{2}, data[1:]), got)
	// The timer may have signalled after a fill, but then with no wait for it.
	ran := slices.DeleteFunc(s.fake.Ran(), func(s fakedriver.Submission) bool { return len(s.Commands) == 0 })
	assert.Len(t, ran, 4)

	j := s.readBehindAFill(s.ctx, stream, got)
	s.awaitCopy(2) // while the fill has not run
	require.NoError(t, s.finish(j))
	assert.Equal(t, slices.Repeat([]byte{7}, smallBytes), got)
}

func TestReadsBehindLongWorkTakeNoSlotsAndBoundedMemory(t *testing.T) {
	s := newSlicer(t, fakedriver.Config{}, device.WithHardwareQueues(3))
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	got, jobs := make([]byte, 3*smallBytes), []job{}
	for i := range 3 {
		jobs = append(jobs, s.readBehindAFill(ctx, s.stream(0), got[i*smallBytes:][:smallBytes]))
		s.awaitCopy(min(i, 1))
	}
	upload := s.start(func() error {
		_, err := device.Upload(s.ctx, s.dev, []byte{1})
		return err
	})
	require.True(t, s.awaitCopy(2).Step())
	require.NoError(t, <-upload.result)
	assert.EqualValues(t, 2*smallBytes+hal.MaxUpdateBytes, s.fake.HostBytes(0), "two of the reads, and the least slot")

	cancel()
	for _, j := range jobs {
		require.ErrorIs(t, <-j.result, context.Canceled)
	}
	for _, q := range s.fake.Queues() {
		for q.Step() {
			assert.False(t, slices.Contains(got, 7), "a slice was written after its call")
		}
	}
}

func TestAReadOfAnIdleStreamDoesNotQueueBehindAStranger(t *testing.T) {
	s := newSlicer(t, fakedriver.Config{}, device.WithHardwareQueues(1))
	stream, b := s.stream(0), s.buffer(0, 4)
	require.NoError(t, s.stream(0).Fill(s.ctx, s.buffer(0, 4), command.Repeat(uint8(1))))
	j := s.start(func() error { return device.Read(s.ctx, stream, b, make([]byte, 4)) })
	require.NotSame(t, s.fake.Queues()[0], s.awaitCopy(0))
	assert.NoError(t, s.finish(j))
}
