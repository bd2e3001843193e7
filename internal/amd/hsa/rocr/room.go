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
// ROCr 7 also waits there for kernels that use scratch. So requests that would be refused are kept
// from it, unless [session.trim] finds that safe, and once a queue is gone its caches no longer
// count as available.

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
	free := s.withCaches(g)
	if g.lostQueue.Load() {
		free = min(free, s.withoutCaches(g))
	}
	return max(0, free)
}

// withCaches returns the free memory as ROCr counts it. That is too low by ROCr's reserve of
// scratch while a queue has that, and can then be negative.
func (s *session) withCaches(g *gpu) int64 {
	free, err := get[int64](s.api.agentInfo, ffi.Int(g.agent), ffi.Int(agentAvailable))
	if err != nil {
		return max(0, g.Memory-g.charged.Load())
	}
	return min(free, g.Memory)
}

// withoutCaches returns the memory that the kernel would give, if it can be asked.
func (s *session) withoutCaches(g *gpu) int64 {
	free, err := kernelAvailable(s.sys, g.DriverID)
	if err != nil {
		return s.withCaches(g)
	}
	return min(free, g.Memory)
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

// unpromised returns how much can be allocated without ROCr freeing its caches, and without taking
// what kernels were promised as scratch. For those, its caches count. It needs the ledger's lock.
func (s *session) unpromised(g *gpu) int64 {
	free := s.withoutCaches(g)
	if owed := g.ledger.Owed(nil); owed > 0 {
		free = min(free, s.withCaches(g)-owed)
	}
	return max(0, free)
}

// checkRoom is within for a call that takes too long to hold the lock.
func (s *session) checkRoom(g *gpu, size int64) error {
	_, err := within(s, g, size, func() (none struct{}, _ error) { return none, nil })
	return err
}

// within calls take, which uses size bytes of g's memory, if there is room.
func within[T any](s *session, g *gpu, size int64, take func() (T, error)) (none T, err error) {
	// ROCr allocates for one GPU under a lock of its own, so this one costs no parallelism.
	g.ledger.Lock()
	defer g.ledger.Unlock()
	free := s.unpromised(g)
	if size > free {
		if err := s.trim(g); err != nil {
			return none, err
		}
		free = s.unpromised(g)
	}
	if size > free {
		return none, fmt.Errorf("%w: asked for %d bytes on GPU %d, which has %d free", hal.ErrOutOfMemory, size, g.Ordinal, free)
	}
	return take()
}
