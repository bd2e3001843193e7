//go:build linux

package sim_test

import (
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/sim"
)

// usage is what the process holds of the real system.
type usage struct{ descriptors, mappings, goroutines int }

func currentUsage(t *testing.T) usage {
	t.Helper()
	descriptors, err := os.ReadDir("/proc/self/fd")
	require.NoError(t, err)
	maps, err := os.ReadFile("/proc/self/maps")
	require.NoError(t, err)
	return usage{len(descriptors), strings.Count(string(maps), "vgpu-"), runtime.NumGoroutine()}
}

func TestCloseReleasesEverything(t *testing.T) {
	before := currentUsage(t)
	t.Run("busy", func(t *testing.T) {
		r := newRig(t, gpus("gfx942", "gfx1100"))
		r.alloc(1<<20, vram)
		r.queue(1).startAwait()
		r.dmaQueue()
		ended := make(chan error)
		go func() {
			_, err := r.wait([]kfd.EventData{{EventID: r.faults}}, 0, time.Hour)
			ended <- err
		}()
		time.Sleep(moment)
		require.NoError(t, r.m.Close())
		assert.Error(t, <-ended)
		assert.Nil(t, r.m.LastFault())
		assert.ErrorIs(t, try(r, &kfd.GetVersionArgs{}), syscall.EBADF)
		_, err := r.m.Open(kfd.DevicePath)
		assert.ErrorIs(t, err, syscall.ENODEV)
	})
	for start := time.Now(); currentUsage(t).goroutines > before.goroutines && time.Since(start) < patience; {
		time.Sleep(time.Millisecond)
	}
	after := currentUsage(t)
	after.goroutines = max(after.goroutines, before.goroutines)
	assert.Equal(t, before, after)
}

func TestStatsCountWhatIsLive(t *testing.T) {
	r := newRig(t, gpus("gfx90a"))
	assert.Equal(t, sim.Live{Events: 1, Descriptors: 2}, r.m.Stats().Live)
	b := r.alloc(3*page, vram)
	assert.Equal(t, sim.Live{Events: 1, Descriptors: 2, Buffers: 1, Mappings: 1, VRAM: 3 * page}, r.m.Stats().Live)

	require.NoError(t, r.unmap(b.handle))
	must(r, &kfd.FreeMemoryArgs{Handle: b.handle})
	must(r, &kfd.DestroyEventArgs{EventID: r.faults})
	require.NoError(t, r.m.CloseFD(r.gpus[0].render))
	require.NoError(t, r.m.CloseFD(r.fd))
	assert.Zero(t, r.m.Stats())
}

func TestInterceptRecordsAndFails(t *testing.T) {
	var seen []kfd.Request
	config := gpus("gfx90a")
	config.Intercept = func(req kfd.Request, arg unsafe.Pointer, next func() error) error {
		seen = append(seen, req)
		if req == kfd.AllocMemory && (*kfd.AllocMemoryArgs)(arg).Size == 12345 {
			return syscall.ENOMEM
		}
		return next()
	}
	r := newRig(t, config)
	assert.ErrorIs(t, try(r, &kfd.AllocMemoryArgs{Size: 12345, GPUID: r.gpus[0].id, Flags: vram}), syscall.ENOMEM)
	assert.Equal(t, []kfd.Request{kfd.AcquireVM, kfd.AllocMemory, kfd.MapMemory, kfd.CreateEvent, kfd.AllocMemory}, seen)
	assert.Zero(t, r.m.Stats().Live.Buffers)
}

func TestArgumentsOfOtherSizes(t *testing.T) {
	r := newRig(t, gpus("gfx90a"))
	words := [4]uint32{9, 9, 9, 9}
	withSize := func(size kfd.Request) kfd.Request { return kfd.GetVersion&^(0x3fff<<16) | size<<16 }
	require.NoError(t, r.m.Ioctl(r.fd, withSize(4), unsafe.Pointer(&words)))
	assert.Equal(t, [4]uint32{1, 9, 9, 9}, words)
	require.NoError(t, r.m.Ioctl(r.fd, withSize(16), unsafe.Pointer(&words)))
	assert.Equal(t, [4]uint32{1, 16, 9, 9}, words)

	err := r.m.Ioctl(r.fd, 0xc0104b82, unsafe.Pointer(&words))
	assert.ErrorIs(t, err, syscall.EINVAL)
	assert.ErrorContains(t, err, "0xc0104b82")
	assert.ErrorIs(t, r.m.Ioctl(r.fd, kfd.GetVersion, nil), syscall.EFAULT)
}

func TestProcessSettings(t *testing.T) {
	r := newRig(t, gpus("gfx90a", "gfx90a"))
	id := r.gpus[0].id
	var pin runtime.Pinner
	defer pin.Unpin()
	apertures := make([]kfd.Apertures, must(r, &kfd.GetProcessAperturesArgs{}).Count)
	require.Len(t, apertures, 2)
	must(r, &kfd.GetProcessAperturesArgs{Apertures: kfd.Address(&pin, apertures), Count: 2})
	assert.Equal(t, r.gpus[1].id, apertures[1].GPUID)
	assert.EqualValues(t, 1<<47-1, apertures[1].GPUVMLimit)
	assert.ErrorIs(t, try(r, &kfd.GetProcessAperturesArgs{Apertures: 8, Count: 2}), syscall.EFAULT)

	clocks := must(r, &kfd.GetClockCountersArgs{GPUID: id})
	assert.InEpsilon(t, clocks.SystemCounter, 10*clocks.GPUCounter, 0.1)
	assert.ErrorIs(t, try(r, &kfd.AcquireVMArgs{GPUID: id, RenderFD: uint32(r.gpus[1].render)}), syscall.EINVAL)
	assert.ErrorIs(t, try(r, &kfd.SetMemoryPolicyArgs{GPUID: id, DefaultPolicy: 2}), syscall.EINVAL)
	assert.ErrorIs(t, try(r, &kfd.SetTrapHandlerArgs{GPUID: 5}), syscall.EINVAL)
	assert.ErrorIs(t, try(r, &kfd.SetXNACKModeArgs{Enabled: 1}), syscall.EPERM)
	r.queue(0)
	assert.ErrorIs(t, try(r, &kfd.SetXNACKModeArgs{}), syscall.EBUSY)
	assert.ErrorIs(t, try(r, &kfd.RuntimeEnableArgs{Mode: kfd.RuntimeEnableMode}), syscall.EEXIST)
}
