package rocr

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"syscall"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/amd/hsa/native"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/base/addrmap"
	"github.com/gohal/gohal/internal/base/ffi"
	"github.com/gohal/gohal/internal/base/raw"
)

// Pin implements [hsa.Runtime].
func (r *client) Pin(host []byte, flags hal.MemoryFlags, gpus []int) (hsa.Memory, error) {
	agents, err := r.someAgents(gpus)
	if err != nil {
		return nil, err
	}
	if len(host) == 0 {
		return nil, fmt.Errorf("%w: no bytes to pin", hal.ErrInvalidArgument)
	}
	if info, ok := r.locate(raw.Address(host)); ok && info.Type == pointerAllocated && r.isCPU(info.Owner) {
		return r.adoptPinned(host, flags, gpus)
	}
	if ids := r.driverIDs(gpus); r.info.SVM && !slices.Contains(ids, 0) {
		// The kernel refuses pages that other code, such as HIP, has made shared virtual memory.
		if m, err := r.pinDirectly(host, flags, ids); !errors.Is(err, syscall.EADDRINUSE) {
			return m, err
		}
	}
	// The pool lends its attributes.
	like := r.gpus[gpus[0]].nearest.fine
	if flags&(hal.Uncached|hal.IOMemory) != 0 {
		like = r.gpus[gpus[0]].nearest.kernarg
	}
	m, err := r.lock(host, agents, like)
	if err != nil {
		return nil, fmt.Errorf("pinning %d bytes: %w", len(host), err)
	}
	return m, nil
}

func (s *session) driverIDs(gpus []int) []uint32 {
	ids := make([]uint32, len(gpus))
	for i, gpu := range gpus {
		ids[i] = s.gpus[gpu].DriverID
	}
	return ids
}

// pinDirectly is for a kernel with shared virtual memory, where ROCr would register the pages as
// that. Nothing but munmap undoes such a registration, and Go never unmaps its heap. Each time
// that Go gave one of those pages back, the kernel would pause all of the process's queues.
func (s *session) pinDirectly(host []byte, flags hal.MemoryFlags, gpuIDs []uint32) (hsa.Memory, error) {
	pinned, err := native.PinBeside(s.sys, host, flags, gpuIDs)
	if errors.Is(err, syscall.EFAULT) {
		return nil, unpinnable(err)
	} else if err != nil {
		return nil, err
	}
	return s.newPin(pinned.Address(), host, pinned.Close), nil
}

// pinSet holds pinned memory by its device addresses. With shared virtual memory, ROCr cannot
// say what lies at those.
type pinSet struct {
	mu     sync.Mutex
	ranges addrmap.Multi[*memory]
}

// newPin returns the memory of host, which GPUs reach at address until unpin.
func (s *session) newPin(address uint64, host []byte, unpin func() error) (m *memory) {
	m = s.newMemory(address, int64(len(host)), hostMemory, func() error {
		s.pins.mu.Lock()
		s.pins.ranges.Delete(address, m)
		s.pins.mu.Unlock()
		return unpin()
	})
	m.bytes = host
	s.pins.mu.Lock()
	defer s.pins.mu.Unlock()
	s.pins.ranges.Insert(address, m.size, m)
	return m
}

func (s *pinSet) holds(address uint64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for range s.ranges.Holding(address) {
		return true
	}
	return false
}

func unpinnable(cause error) error {
	return fmt.Errorf("%w: the memory must be writable, and within the limit on pinned memory: %w", hal.ErrInvalidArgument, cause)
}

func (s *session) lock(host []byte, agents []agent, like pool) (*memory, error) {
	start, unpin := ffi.Pin(host)
	key, err := s.claimKey(start)
	if err != nil {
		unpin()
		return nil, err
	}
	forget := func() {
		s.lockKeys.Delete(key)
		unpin()
	}
	size := max(start+uintptr(len(host)), key+1) - key
	address, err := get[uint64](s.api.lock, ffi.Int(key), ffi.Int(size), ffi.Slice(agents), ffi.Int(len(agents)), ffi.Int(like), ffi.Arg{})
	if err != nil {
		forget()
		if !statusOutOfResources.is(err) {
			err = unpinnable(err)
		}
		return nil, err
	}
	return s.newPin(address-uint64(key)+uint64(start), host, func() error {
		defer forget()
		return s.api.unlock.do(ffi.Int(key))
	}), nil
}

// claimKey returns an address in start's page at which no lock of ours begins. ROCr unlocks by that
// address alone, and of two locks that share it and differ in size, it never releases either. Since
// whole pages are locked, any address in the first will do.
func (s *session) claimKey(start uintptr) (uintptr, error) {
	page := start &^ (kfd.PageSize - 1)
	for step := range uintptr(kfd.PageSize) {
		key := page + (start+step)%kfd.PageSize
		if _, taken := s.lockKeys.LoadOrStore(key, nil); !taken {
			return key, nil
		}
	}
	return 0, fmt.Errorf("%w: %d pinned ranges already start in the page at %#x", hal.ErrOutOfRange, kfd.PageSize, page)
}

// adoptPinned is Pin for host memory that ROCr allocated, as for hipHostMalloc. ROCr refuses
// to lock that.
func (r *client) adoptPinned(host []byte, flags hal.MemoryFlags, gpus []int) (hsa.Memory, error) {
	if flags != 0 {
		return nil, fmt.Errorf("%w: the memory is pinned already, and its caching cannot change; import it without flags", hal.ErrMemoryType)
	}
	m, err := r.Adopt(raw.Address(host), int64(len(host)))
	if err != nil {
		return nil, err
	}
	if err := m.Grant(gpus); err != nil {
		return nil, err
	}
	return m, nil
}
