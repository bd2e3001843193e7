package transfer_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/fakedriver"
	"github.com/gohal/gohal/internal/front/transfer"
)

// startRandom starts an upload, a download or a copy between the GPUs. Once it has
// ended, got must hold want.
func (r *rig) startRandom() (j job, got, want []byte) {
	length, gpu := r.random.IntN(6)*slotBytes+r.random.IntN(3), r.random.IntN(2)
	span, offset := r.span(length, hal.DeviceLocal, gpu), r.random.IntN(5)
	// The caller's queue may be on either GPU.
	client, data := r.client(r.random.IntN(2)), r.randomBytes(offset+length)
	switch r.random.IntN(3) {
	case 0:
		return r.start(func() error { return r.Upload(r.ctx, client, span, bytes.NewReader(data), int64(offset)) }), contents(span), data[offset:]
	case 1:
		want = slices.Concat(data[:offset], contents(span))
		return r.start(func() error { return r.Download(r.ctx, client, file(data), int64(offset), span) }), data, want
	}
	target := r.span(length, hal.DeviceLocal, 1-gpu)
	return r.start(func() error { return r.copy(client.Queue().GPU(), target, span) }), contents(target), slices.Clone(contents(span))
}

func TestTransfersShareTheSlotsInAnyInterleaving(t *testing.T) {
	for seed := range uint64(48) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			const transfers = 4
			slots, capabilities := 1+int(seed%3), hal.CapDeviceWaits*hal.Capability(seed%2)
			r := newRig(t, seed, capabilities, transfer.Config{Slots: slots})
			var jobs [transfers]job
			var got, want [transfers][]byte
			for i := range jobs {
				jobs[i], got[i], want[i] = r.startRandom()
			}
			for i, j := range jobs {
				require.NoError(t, r.finish(j))
				assert.Equal(t, want[i], got[i], "the bytes of transfer %d", i)
			}
			assert.LessOrEqual(t, max(r.fake.HostBytes(0), r.fake.HostBytes(1)), int64(slots*slotBytes))
		})
	}
}

// observedFile calls a function before each write.
type observedFile struct {
	file
	before func(offset int64)
}

func (f observedFile) WriteAt(p []byte, offset int64) (int, error) {
	f.before(offset)
	return f.file.WriteAt(p, offset)
}

func TestADownloadWritesEachSlotAfterItsCopyWhileTheNextIsUnderWay(t *testing.T) {
	r := newRig(t, 1, 0, transfer.Config{Slots: 4})
	span, written := r.span(3*slotBytes, hal.DeviceLocal, 0), make(chan int64, 3)
	out := observedFile{make(file, span.Length), func(offset int64) {
		assert.Greater(t, int64(len(r.fake.Ran()))*slotBytes, offset, "a slot was read before its copy")
		written <- offset
	}}
	j := r.start(func() error { return r.Download(r.ctx, nil, out, 0, span) })
	queue := r.awaitCopies(2)
	assert.Len(t, queue.Submitted(), 2, "one transfer took more than two slots")
	require.True(t, queue.Step())
	assert.Zero(t, <-written)
	require.NoError(t, r.finish(j))
	assert.Equal(t, contents(span), []byte(out.file))
}

func TestAnAbandonedTransferKeepsItsSlotsAndPagesUntilItsCopiesEnd(t *testing.T) {
	r := newRig(t, 1, hal.CapVirtualMemory, transfer.Config{Slots: 2})
	reservation, err := r.allocator.Reserve(hal.Allocation{Size: fakedriver.PageSize}, fakedriver.PageSize, "")
	require.NoError(t, err)
	require.NoError(t, reservation.Map(r.ctx, 0, fakedriver.PageSize))
	target, data := reservation.Whole.Part(0, 3*slotBytes), r.randomBytes(3*slotBytes)
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	j := r.start(func() error { return r.Upload(ctx, nil, target, bytes.NewReader(data), 0) })
	queue := r.awaitCopies(2)
	cancel()
	var abandoned *transfer.AbandonedError
	require.ErrorAs(t, <-j.result, &abandoned)
	require.ErrorIs(t, abandoned, context.Canceled)

	other := readerFunc(func([]byte, int64) (int, error) { return 0, errors.New("it was given a slot that is in use") })
	require.ErrorIs(t, r.Upload(ctx, nil, r.span(slotBytes, hal.DeviceLocal, 0), other, 0), context.Canceled)
	require.True(t, queue.Step())
	reached, err := abandoned.End.Poll()
	require.NoError(t, err)
	assert.False(t, reached, "a copy is still to run")

	require.True(t, queue.Step())
	require.NoError(t, abandoned.End.Wait(r.ctx))
	assert.Equal(t, data[:2*slotBytes], contents(target)[:2*slotBytes])
	assert.NoError(t, reservation.Unmap(r.ctx, 0, fakedriver.PageSize))
}

// readerFunc is an [io.ReaderAt].
type readerFunc func(p []byte, offset int64) (int, error)

func (f readerFunc) ReadAt(p []byte, offset int64) (int, error) { return f(p, offset) }

func TestPagesCannotBeUnmappedBetweenATransfersCopies(t *testing.T) {
	r := newRig(t, 1, hal.CapVirtualMemory, transfer.Config{Slots: 1})
	reservation, err := r.allocator.Reserve(hal.Allocation{Size: fakedriver.PageSize}, fakedriver.PageSize, "")
	require.NoError(t, err)
	require.NoError(t, reservation.Map(r.ctx, 0, fakedriver.PageSize))
	ended, cancel := context.WithCancel(r.ctx)
	cancel()
	// With one slot the device is idle at each read, so only the transfer can hold Unmap up.
	source := readerFunc(func(p []byte, _ int64) (int, error) {
		assert.ErrorIs(t, reservation.Unmap(ended, 0, fakedriver.PageSize), context.Canceled, "pages were unmapped under a transfer")
		return len(p), nil
	})
	assert.NoError(t, r.finish(r.start(func() error { return r.Upload(r.ctx, nil, reservation.Whole.Part(0, 2*slotBytes), source, 0) })))
}

func TestASourceThatEndsTooSoonFailsOnceItsCopiesHaveEnded(t *testing.T) {
	r := newRig(t, 1, 0, transfer.Config{Slots: 2})
	target, data := r.span(3*slotBytes, hal.DeviceLocal, 0), r.randomBytes(slotBytes+1)
	err := r.finish(r.start(func() error {
		defer func() { assert.Len(t, r.fake.Ran(), 1) }()
		return r.Upload(r.ctx, nil, target, bytes.NewReader(data), 0)
	}))
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
	assert.ErrorContains(t, err, "the source ends 101 bytes in")
}

func TestAFaultEndsATransferAndFreesItsSlots(t *testing.T) {
	r := newRig(t, 1, 0, transfer.Config{Slots: 2})
	source := r.span(3*slotBytes, hal.DeviceLocal, 0)
	j := r.start(func() error { return r.Download(r.ctx, nil, make(file, source.Length), 0, source) })
	r.awaitCopies(2)
	r.fake.Lose(0)
	require.ErrorIs(t, <-j.result, hal.ErrDeviceLost)
	assert.ErrorIs(t, r.Download(r.ctx, nil, make(file, source.Length), 0, source), hal.ErrDeviceLost)
}

func TestASlotIsNotReusedOnceTheDeviceHasStopped(t *testing.T) {
	r := newRig(t, 1, 0, transfer.Config{Slots: 1})
	target := r.span(slotBytes, hal.DeviceLocal, 0)
	j := r.start(func() error { return r.Upload(r.ctx, nil, target, bytes.NewReader(contents(target)), 0) })
	r.awaitCopies(1)
	r.fake.Lose(0)
	require.ErrorIs(t, <-j.result, hal.ErrDeviceLost)

	next := readerFunc(func([]byte, int64) (int, error) { return 0, errors.New("the slot's copy may still be running") })
	assert.ErrorIs(t, r.Upload(r.ctx, nil, target, next, 0), hal.ErrDeviceLost)
}

func TestEachCopyTakesItsRoute(t *testing.T) {
	const threshold = 2 * slotBytes
	for name, tc := range map[string]struct {
		length         int
		target         hal.MemoryType
		targetGPU      int
		kernels, byDMA int
	}{
		"within a GPU":             {threshold, hal.DeviceLocal, 0, 1, 0},
		"a little to the host":     {threshold - 1, hal.HostPinned, 0, 1, 0},
		"much to the host":         {threshold, hal.HostPinned, 0, 0, 1},
		"to a GPU that is no peer": {threshold, hal.DeviceLocal, 1, 4, 0},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1, hal.CapDMA, transfer.Config{Slots: 2, DMAThreshold: threshold})
			target, source := r.span(tc.length, tc.target, tc.targetGPU), r.span(tc.length, hal.DeviceLocal, 0)
			require.NoError(t, r.finish(r.start(func() error { return r.copy(0, target, source) })))
			assert.Equal(t, contents(source), contents(target))
			assert.Len(t, r.fake.Ran(), tc.kernels)
			assert.Equal(t, tc.byDMA, r.fake.DMACopies())
		})
	}
}

func TestTrimFreesIdleSlots(t *testing.T) {
	r := newRig(t, 1, 0, transfer.Config{Slots: 2})
	source := r.span(2*slotBytes, hal.DeviceLocal, 0)
	require.NoError(t, r.finish(r.start(func() error { return r.Download(r.ctx, nil, make(file, source.Length), 0, source) })))
	require.Equal(t, 3, r.fake.OpenBuffers())
	r.Trim()
	assert.Equal(t, 1, r.fake.OpenBuffers())
}
