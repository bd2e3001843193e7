package rocr

import (
	"errors"
	"fmt"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/base/ffi"
)

// When the kernel refuses it device memory, ROCr frees its caches and tries again. In ROCm 6.3 it
// then also visits every queue that it ever made, and can crash on one that has been destroyed.
// So requests that would be refused are kept from it, and once a queue is gone its caches no
// longer count as available.

// Available implements [hsa.Runtime]. Where ROCr cannot tell, it is the GPU's memory less what
// this package has allocated in this process.
func (r *client) Available(gpu int) (int64, error) {
	g, err := r.gpu(gpu)
	if err != nil {
		return 0, err
	}
	return r.available(g), nil
}

func (s *session) available(g *gpu) int64 {
	free, err := get[int64](s.api.agentInfo, ffi.Int(g.agent), ffi.Int(agentAvailable))
	if err != nil {
		return max(0, g.Memory-g.charged.Load())
	}
	if g.lostQueue.Load() {
		if uncached, err := kernelAvailable(s.sys, g.DriverID); err == nil {
			free = min(free, uncached)
		}
	}
	return max(0, min(free, g.Memory))
}

func kernelAvailable(sys kfd.System, gpuID uint32) (int64, error) {
	fd, err := sys.Open(kfd.DevicePath)
	if err != nil {
		return 0, err
	}
	args := kfd.AvailableMemoryArgs{GPUID: gpuID}
	err = errors.Join(kfd.Call(sys, fd, &args), sys.CloseFD(fd))
	return int64(args.Available), err
}

func (s *session) checkRoom(g *gpu, size int64) error {
	if free := s.available(g); size > free {
		return fmt.Errorf("%w: asked for %d bytes on GPU %d, which has %d free", hal.ErrOutOfMemory, size, g.Ordinal, free)
	}
	return nil
}

// within calls take, which uses size bytes of g's memory, if there is room.
func within[T any](s *session, g *gpu, size int64, take func() (T, error)) (none T, err error) {
	// ROCr allocates for one GPU under a lock of its own, so this one costs no parallelism.
	g.allocating.Lock()
	defer g.allocating.Unlock()
	if err := s.checkRoom(g, size); err != nil && !g.canReclaimScratch() {
		return none, err
	}
	return take()
}
