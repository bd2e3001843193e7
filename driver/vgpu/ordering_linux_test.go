package vgpu_test

import (
	"bytes"
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/ffi"
	"github.com/gohal/gohal/semaphore"
)

// The script .ci/mutations breaks the driver, and shows that these tests notice.

func TestOrderOfAStream(t *testing.T) {
	onRigs(t, "", func(r *rig) {
		s, x := r.stream(), r.vector(0)
		// Behind the gate, the commands are all in the ring before the first starts.
		gate := r.hold(s)
		for range 20 {
			r.add(s, x, x, 1)
		}
		gate.open()
		assert.Equal(r, ramp(20), r.read(s, x))
	})
}

func TestOrderOfBarriersInAList(t *testing.T) {
	onRigs(t, "", func(r *rig) {
		s, x := r.stream(), r.vector(0)
		r.ok(s.Execute(r.ctx, r.record(func(list *command.Recorder) {
			for range 20 {
				r.add(list, x, x, 1)
				r.ok(list.Barrier(r.ctx))
			}
		})))
		assert.Equal(r, ramp(20), r.read(s, x))
	})
}

func TestOrderOfASignalAfterItsWork(t *testing.T) {
	onRigs(t, "", func(r *rig) {
		q, x := r.queue(), r.vector(0)
		// The seed decides whether a packet that may overtake does, so it gets several chances.
		for range 6 {
			var gate gate
			target, view := r.pinned()
			list := r.record(func(list *command.Recorder) {
				gate = r.hold(list)
				r.add(list, target, x, 1)
			})
			done := semaphore.Fence{newPoint()}
			r.ok(q.Execute(r.ctx, device.Order{Signal: done}, list))
			gate.await()
			require.False(r, must(done.Reached())(r), "the signal came while a kernel was running")
			gate.open()
			r.ok(done.Wait(r.ctx))
			require.Equal(r, ramp(1), view)
		}
	})
}

func TestOrderOfTheHostAfterAKernel(t *testing.T) {
	onRigs(t, "", func(r *rig) {
		target, view := r.pinned()
		x, done := r.vector(0), newPoint()
		order := device.Order{Signal: semaphore.Fence{done}}
		r.ok(r.queue().Dispatch(r.ctx, order, r.kernel("add"), allItems, addArgs(target, x, 1)...))
		r.ok(done.Wait(r.ctx))
		assert.Equal(r, ramp(1), view, "with the signal on the kernel's packet")

		s := r.stream()
		r.add(s, target, x, 2)
		r.ok(s.Sync(r.ctx))
		assert.Equal(r, ramp(2), view, "with the signal on a packet of its own")
	})
}

func TestOrderOfAKernelAfterTheHost(t *testing.T) {
	onRigs(t, "", func(r *rig) {
		source, view := r.pinned()
		s, x := r.stream(), r.vector(0)
		for round := range uint32(3) {
			copy(view, ramp(100*round))
			r.add(s, x, source, 1)
			r.ok(s.Sync(r.ctx))
		}
		assert.Equal(r, ramp(201), r.read(s, x))
	})
}

// The machine does not hold the host's writes back, but its flush register keeps what was stored.
func TestOrderOfAKernelAfterTheHostWritesDeviceMemory(t *testing.T) {
	onRigs(t, "bar=large", func(r *rig) {
		if !r.dev.Supports(hal.CapHostVisible) {
			r.Skip("this ROCr has no host-visible device memory")
		}
		register := ffi.At[uint32](uintptr(must(r.dev.Query("amdgpu.device::hdp.mem_flush_control"))(r)))
		*register = 0
		r.works()
		assert.Zero(r, *register, "a flush is slow, and nothing needed it")

		s, x := r.stream(), r.allocate(4*items, buffer.Params{Type: hal.HostVisible})
		mapping := must(x.Map())(r)
		copy(must(buffer.View[uint32](mapping))(r), ramp(5))
		r.ok(mapping.Close())
		r.add(s, x, x, 1)
		assert.Equal(r, uint32(1), *register, "the host data path was not flushed")
		assert.Equal(r, ramp(6), r.read(s, x))
	})
}

func TestOrderAcrossQueuesAndGPUs(t *testing.T) {
	onRigs(t, "gpus=2", func(r *rig) {
		streams := []*device.Stream{r.stream(), r.stream(), r.stream(device.OnGPU(1))}
		x, last := r.vector(0), streams[0]
		gate := r.hold(last)
		for i := range 12 {
			next := streams[i%len(streams)]
			r.ok(next.Wait(r.ctx, must(last.Mark(r.ctx))(r)))
			r.add(next, x, x, 1)
			last = next
		}
		gate.open()
		assert.Equal(r, ramp(12), r.read(last, x))
	})
}

func TestOrderOfIndirectCounts(t *testing.T) {
	onRigs(t, "", func(r *rig) {
		s, counts := r.stream(), r.vector(0)
		counter := must(device.Upload(r.ctx, r.dev, []uint32{0}))(r)
		r.ok(s.Execute(r.ctx, r.record(func(list *command.Recorder) {
			for range 3 {
				r.ok(list.Dispatch(r.ctx, r.kernel("count"), command.GroupsFrom(counts).Size(1), command.Buffer(counter)))
				r.ok(list.Barrier(r.ctx))
				r.add(list, counts, counts, 1)
				r.ok(list.Barrier(r.ctx))
			}
		})))
		assert.Equal(r, []uint32{0*1*2 + 1*2*3 + 2*3*4}, r.read(s, counter))
	})
}

// An update's data travels with its kernel's arguments, so a few fill their ring.
func TestOrderOfArgumentsAndTheirReuse(t *testing.T) {
	const updates, size = 48, hal.MaxUpdateBytes
	onRigs(t, "", func(r *rig) {
		s, target := r.stream(), r.allocate(updates*size, buffer.Params{Type: hal.HostPinned})
		update := func(ctx context.Context, i int) error {
			part := must(target.Subspan(int64(i)*size, size))(r)
			err := s.Update(ctx, part, bytes.Repeat([]byte{byte(i)}, size))
			if err == nil {
				_, err = s.Mark(ctx)
			}
			return err
		}
		r.ok(update(r.ctx, 0))
		gate := r.hold(s)
		for i := range updates {
			// A call that blocks means that the ring is full.
			ctx, cancel := context.WithTimeout(r.ctx, 100*time.Millisecond)
			err := update(ctx, i)
			if cancel(); errors.Is(err, context.DeadlineExceeded) {
				gate.open()
				err = update(r.ctx, i)
			}
			r.ok(err)
		}
		gate.open()
		got := make([]byte, updates*size)
		r.ok(device.Read(r.ctx, s, target, got))
		for i := range updates {
			require.Equal(r, size, bytes.Count(got[i*size:][:size], []byte{byte(i)}), "bytes left by update %d", i)
		}
	})
}
