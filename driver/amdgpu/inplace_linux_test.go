package amdgpu_test

import (
	"bytes"
	"cmp"
	"context"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/internal/devtools/rig"
)

const inPlaceBytes = 256 << 10

var inPlace = []device.Option{device.WithPinThreshold(inPlaceBytes), device.WithDMAThreshold(inPlaceBytes), device.WithStaging(4, inPlaceBytes/4)}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // It never fails.
	return data
}

func TestLargeSlicesAreCopiedOnceWhereTheyLie(t *testing.T) {
	rig.OnPlatforms(t, func(t *testing.T, p rig.Platform) {
		r, o := observe(t, p, inPlace...)
		s, b := r.Stream(), r.Allocate(inPlaceBytes, buffer.Params{})
		for _, ctx := range []context.Context{r.Ctx, context.WithoutCancel(r.Ctx)} {
			// The two slices are unaligned, and share a page.
			host := noise(2*inPlaceBytes + 6)
			in, out := host[3:][:inPlaceBytes], host[3+inPlaceBytes:][:inPlaceBytes]
			want := bytes.Clone(host)
			copy(want[3+inPlaceBytes:], in)
			pinned, copies, doorbells := o.pinned.Load(), o.copies.Load(), o.doorbells.Load()
			r.OK(device.Write(ctx, s, b, in))
			r.OK(device.Read(ctx, s, b, out))
			assert.True(t, bytes.Equal(want, host), "the bytes differ")
			assert.EqualValues(t, 2*inPlaceBytes, o.pinned.Load()-pinned, "bytes pinned")
			if p.ROCr() && ctx.Done() == nil {
				assert.EqualValues(t, 2, o.copies.Load()-copies, "DMA copies")
			} else {
				assert.EqualValues(t, 2, o.doorbells.Load()-doorbells, "doorbells")
			}
		}
	})
}

func TestAStuckCopyInPlaceEndsWithItsContext(t *testing.T) {
	rig.OnPlatforms(t, func(t *testing.T, p rig.Platform) {
		r, o := observe(t, p, inPlace...)
		s, b, data := r.Stream(), r.Allocate(inPlaceBytes, buffer.Params{}), noise(inPlaceBytes)
		r.OK(device.Write(r.Ctx, s, b, data))
		got := make([]byte, inPlaceBytes)
		require.ErrorIs(t, device.Read(o.cancelOnDoorbell(t), s, b, got), context.Canceled)
		o.withheld, o.onStall = nil, nil // The doorbell's queue is gone.
		o.stall(false)
		r.OK(device.Read(r.Ctx, s, b, got))
		assert.True(t, bytes.Equal(data, got), "the bytes differ")
		r.Works()
	})
}

// Wherever the deadline falls, the slice is the caller's again, and the buffer can be used.
func TestARunningCopyInPlaceIsStopped(t *testing.T) {
	rig.Run(t, "", func(r *rig.Rig) {
		const size = 64 << 20
		s, b, host := r.Stream(), r.Allocate(size, buffer.Params{}), make([]byte, size)
		for _, move := range []func(context.Context, *device.Stream, *buffer.Buffer, []byte) error{device.Write[byte], device.Read[byte]} {
			ctx, cancel := context.WithTimeout(r.Ctx, 20*time.Millisecond)
			if err := move(ctx, s, b, host); err != nil {
				require.ErrorIs(r, err, context.DeadlineExceeded)
			}
			cancel()
			copy(host, noise(1<<20))
			r.OK(device.Write(r.Ctx, s, b, host[:inPlaceBytes]))
			got := make([]byte, inPlaceBytes)
			r.OK(device.Read(r.Ctx, s, b, got))
			assert.True(r, bytes.Equal(noise(inPlaceBytes), got), "the bytes differ")
		}
		r.Works()
	})
}

// BenchmarkSlices gives the time of a large Write and Read in place, over that of staged ones.
// On the virtual GPU it measures the simulator, so set GOHAL_DEVICE.
func BenchmarkSlices(b *testing.B) {
	const size = 64 << 20
	uri := cmp.Or(os.Getenv("GOHAL_DEVICE"), rig.Platforms[0].URI(""))
	for name, ctx := range map[string]context.Context{"cancellable": b.Context(), "endless": context.Background()} {
		b.Run(name, func(b *testing.B) {
			host := noise(size)
			timer := func(options ...device.Option) func() time.Duration {
				r := rig.Open(b, uri, options...)
				s, target := r.Stream(), r.Allocate(size, buffer.Params{})
				return func() time.Duration {
					start := time.Now()
					r.OK(device.Write(ctx, s, target, host))
					r.OK(device.Read(ctx, s, target, host))
					return time.Since(start)
				}
			}
			pinned, staged := timer(), timer(device.WithPinThreshold(0))
			pinned()
			staged()
			var pinnedTime, stagedTime time.Duration
			for b.Loop() {
				pinnedTime, stagedTime = pinnedTime+pinned(), stagedTime+staged()
			}
			b.ReportMetric(float64(pinnedTime)/float64(stagedTime), "in-place/staged")
		})
	}
}
