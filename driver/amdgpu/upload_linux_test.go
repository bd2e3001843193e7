package amdgpu_test

import (
	"bytes"
	"context"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/internal/devtools/rig"
)

// ringBytes is the size of the staging ring, and the least that a device pins at a time.
const ringBytes = 2 << 20

// mappedWeights returns noise of four times the ring's size, from an odd offset of a read-only mapped file.
func mappedWeights(t *testing.T) []byte {
	t.Helper()
	const offset = 4097
	data, path := make([]byte, offset+4*ringBytes), filepath.Join(t.TempDir(), "weights")
	rig.Must(rand.NewChaCha8([32]byte{}).Read(data))(t)
	require.NoError(t, os.WriteFile(path, data, 0o400))
	file := closing(t, rig.Must(os.Open(path))(t))
	mapping := rig.Must(unix.Mmap(int(file.Fd()), 0, len(data), unix.PROT_READ, unix.MAP_SHARED))(t)
	t.Cleanup(func() { assert.NoError(t, unix.Munmap(mapping)) })
	return mapping[offset:]
}

// uploadPastAStuckCopy checks that an upload ends at its deadline while the device cannot complete
// its copy, and that it succeeds after release. Given counts the copies that have left the driver.
func uploadPastAStuckCopy(r *rig.Rig, o *observer, weights []byte, given *atomic.Int64, release func()) {
	r.Helper()
	s, b := r.Stream(), r.Allocate(int64(len(weights)), buffer.Params{})
	givenBefore, pinnedBefore := given.Load(), o.pinned.Load()
	// On a slow machine, a deadline may come before the first copy has left.
	for limit := 50 * time.Millisecond; given.Load() == givenBefore; limit *= 2 {
		ctx, cancel := context.WithTimeout(r.Context(), limit)
		ended := make(chan error, 1)
		go func() { ended <- device.Write(ctx, s, b, weights) }()
		select {
		case err := <-ended:
			require.ErrorIs(r, err, context.DeadlineExceeded)
		case <-r.Ctx.Done():
			r.Fatal("the upload outlasted its deadline, or never gave the device a copy")
		}
		cancel()
	}
	release()
	r.OK(device.Write(r.Ctx, s, b, weights))
	assert.LessOrEqual(r, o.pinned.Load()-pinnedBefore, int64(ringBytes), "bytes pinned")
	got := make([]byte, len(weights))
	r.OK(device.Read(r.Ctx, s, b, got))
	assert.True(r, bytes.Equal(weights, got), "the buffer differs from the file")
}

func TestAnUploadEndsAtItsDeadlineWhileItsCopyIsStuck(t *testing.T) {
	ring := device.WithStaging(4, ringBytes/4)
	t.Run("in a queue whose doorbell is held back", func(t *testing.T) {
		r, o := observe(t, rig.Platforms[0], ring, device.WithDMAThreshold(0))
		o.stall(true)
		uploadPastAStuckCopy(r, o, mappedWeights(t), &o.doorbells, func() { o.stall(false) })
	})
	t.Run("on a DMA engine", func(t *testing.T) {
		rig.OnPlatforms(t, func(t *testing.T, p rig.Platform) {
			if !p.ROCr() {
				t.Skip("the native runtime uses no DMA engine")
			}
			r, o := observe(t, p, ring, device.WithDMAThreshold(1))
			// An upload that ends before its first copy leaves a marker in the queue, which the next waits for.
			o.onlyDMA.Store(true)
			o.stall(true)
			uploadPastAStuckCopy(r, o, mappedWeights(t), &o.copies, func() { o.stall(false) })
		})
	})
}
