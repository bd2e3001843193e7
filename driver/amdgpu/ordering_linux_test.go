package amdgpu_test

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
	"github.com/gohal/gohal/internal/devtools/rig"
	"github.com/gohal/gohal/semaphore"
)

// The script .ci/mutations breaks the driver, and shows that these tests notice.

func TestOrderOfAStream(t *testing.T) {
	rig.Run(t, "", func(r *rig.Rig) {
		s, x := r.Stream(), r.Vector(0)
		// Behind the gate, the commands are all in the ring before the first starts.
		gate := r.Hold(s)
		for range 20 {
			r.Add(s, x, x, 1)
		}
		gate.Open()
		assert.Equal(r, rig.Ramp(20), r.Read(s, x))
	})
}

func TestOrderOfBarriersInAList(t *testing.T) {
	rig.Run(t, "", func(r *rig.Rig) {
		s, x := r.Stream(), r.Vector(0)
		r.OK(s.Execute(r.Ctx, r.Record(func(list *command.Recorder) {
			for range 20 {
				r.Add(list, x, x, 1)
				r.OK(list.Barrier(r.Ctx))
			}
		})))
		assert.Equal(r, rig.Ramp(20), r.Read(s, x))
	})
}

func TestOrderOfASignalAfterItsWork(t *testing.T) {
	rig.Run(t, "", func(r *rig.Rig) {
		q, x := r.Queue(), r.Vector(0)
		// The seed decides whether a packet that may overtake does, so it gets several chances.
		for range 6 {
			var gate rig.Gate
			target, view := r.Pinned()
			list := r.Record(func(list *command.Recorder) {
				gate = r.Hold(list)
				r.Add(list, target, x, 1)
			})
			done := semaphore.Fence{newPoint()}
			r.OK(q.Execute(r.Ctx, device.Order{Signal: done}, list))
			gate.Await()
			require.False(r, rig.Must(done.Reached())(r), "the signal came while a kernel was running")
			gate.Open()
			r.OK(done.Wait(r.Ctx))
			require.Equal(r, rig.Ramp(1), view)
		}
	})
}

func TestOrderOfTheHostAfterAKernel(t *testing.T) {
	rig.Run(t, "", func(r *rig.Rig) {
		target, view := r.Pinned()
		x, done := r.Vector(0), newPoint()
		order := device.Order{Signal: semaphore.Fence{done}}
		r.OK(r.Queue().Dispatch(r.Ctx, order, r.Kernel("add"), rig.AllItems, rig.AddArgs(target, x, 1)...))
		r.OK(done.Wait(r.Ctx))
		assert.Equal(r, rig.Ramp(1), view, "with the signal on the kernel's packet")

		s := r.Stream()
		r.Add(s, target, x, 2)
		r.OK(s.Sync(r.Ctx))
		assert.Equal(r, rig.Ramp(2), view, "with the signal on a packet of its own")
	})
}

func TestOrderOfAKernelAfterTheHost(t *testing.T) {
	rig.Run(t, "", func(r *rig.Rig) {
		source, view := r.Pinned()
		s, x := r.Stream(), r.Vector(0)
		for round := range uint32(3) {
			copy(view, rig.Ramp(100*round))
			r.Add(s, x, source, 1)
			r.OK(s.Sync(r.Ctx))
		}
		assert.Equal(r, rig.Ramp(201), r.Read(s, x))
	})
}

// The machine does not hold the host's writes back, but its flush register keeps what was stored.
func TestOrderOfAKernelAfterTheHostWritesDeviceMemory(t *testing.T) {
	rig.Run(t, "bar=large&kernargs=host", func(r *rig.Rig) {
		if !r.Dev.Supports(hal.CapHostVisible) {
			r.Skip("this ROCr has no host-visible device memory")
		}
		register := ffi.At[uint32](uintptr(rig.Must(r.Dev.Query("amdgpu.device::hdp.mem_flush_control"))(r)))
		*register = 0
		r.Works()
		assert.Zero(r, *register, "a flush is slow, and nothing needed it")

		s, x := r.Stream(), r.Allocate(4*rig.Items, buffer.Params{Type: hal.HostVisible})
		mapping := rig.Must(x.Map())(r)
		copy(rig.Must(buffer.View[uint32](mapping))(r), rig.Ramp(5))
		r.OK(mapping.Close())
		r.Add(s, x, x, 1)
		assert.Equal(r, uint32(1), *register, "the host data path was not flushed")
		assert.Equal(r, rig.Ramp(6), r.Read(s, x))
	})
}

func TestOrderAcrossQueuesAndGPUs(t *testing.T) {
	rig.Run(t, "gpus=2", func(r *rig.Rig) {
		streams := []*device.Stream{r.Stream(), r.Stream(), r.Stream(device.OnGPU(1))}
		x, last := r.Vector(0), streams[0]
		gate := r.Hold(last)
		for i := range 12 {
			next := streams[i%len(streams)]
			r.OK(next.Wait(r.Ctx, rig.Must(last.Mark(r.Ctx))(r)))
			r.Add(next, x, x, 1)
			last = next
		}
		gate.Open()
		assert.Equal(r, rig.Ramp(12), r.Read(last, x))
	})
}

func TestOrderOfIndirectCounts(t *testing.T) {
	rig.Run(t, "", func(r *rig.Rig) {
		s, counts := r.Stream(), r.Vector(0)
		counter := rig.Must(device.Upload(r.Ctx, r.Dev, []uint32{0}))(r)
		r.OK(s.Execute(r.Ctx, r.Record(func(list *command.Recorder) {
			for range 3 {
				r.OK(list.Dispatch(r.Ctx, r.Kernel("count"), command.GroupsFrom(counts).Size(1), command.Buffer(counter)))
				r.OK(list.Barrier(r.Ctx))
				r.Add(list, counts, counts, 1)
				r.OK(list.Barrier(r.Ctx))
			}
		})))
		assert.Equal(r, []uint32{0*1*2 + 1*2*3 + 2*3*4}, r.Read(s, counter))
	})
}

// An update's data travels with its kernel's arguments, so a few fill their ring.
func TestOrderOfArgumentsAndTheirReuse(t *testing.T) {
	const updates, size = 48, hal.MaxUpdateBytes
	rig.Run(t, "", func(r *rig.Rig) {
		s, target := r.Stream(), r.Allocate(updates*size, buffer.Params{Type: hal.HostPinned})
		update := func(ctx context.Context, i int) error {
			part := rig.Must(target.Subspan(int64(i)*size, size))(r)
			err := s.Update(ctx, part, bytes.Repeat([]byte{byte(i)}, size))
			if err == nil {
				_, err = s.Mark(ctx)
			}
			return err
		}
		r.OK(update(r.Ctx, 0))
		gate := r.Hold(s)
		for i := range updates {
			// A call that blocks means that the ring is full.
			ctx, cancel := context.WithTimeout(r.Ctx, 100*time.Millisecond)
			err := update(ctx, i)
			if cancel(); errors.Is(err, context.DeadlineExceeded) {
				gate.Open()
				err = update(r.Ctx, i)
			}
			r.OK(err)
		}
		gate.Open()
		got := make([]byte, updates*size)
		r.OK(device.Read(r.Ctx, s, target, got))
		for i := range updates {
			require.Equal(r, size, bytes.Count(got[i*size:][:size], []byte{byte(i)}), "bytes left by update %d", i)
		}
	})
}
