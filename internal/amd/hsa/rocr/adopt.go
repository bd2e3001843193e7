package rocr

import (
	"fmt"
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/base/ffi"
)

// Adopt implements [hsa.Runtime].
func (r *client) Adopt(address uint64, size int64) (hsa.Memory, error) {
	if size <= 0 {
		return nil, fmt.Errorf("%w: adopting %d bytes", hal.ErrInvalidArgument, size)
	}
	info, ok := r.locate(address)
	offset := address - info.AgentBase
	if offset >= info.Bytes && info.HostBase != 0 { // Pinned memory is found by its host address too.
		offset = address - info.HostBase
	}
	owner := r.indexOf(info.Owner)
	if !ok || offset >= info.Bytes || owner < 0 && !r.isCPU(info.Owner) {
		return nil, fmt.Errorf("%w: ROCr knows no memory of the host or a visible GPU at %#x", hal.ErrNotFound, address)
	}
	if info.Type == pointerMapped {
		if err := r.checkMapped(address, uint64(size), info); err != nil {
			return nil, err
		}
	} else if left := info.Bytes - offset; uint64(size) > left {
		return nil, fmt.Errorf("%w: %d bytes at %#x, where the allocation has %d left", hal.ErrOutOfRange, size, address, left)
	}
	m := r.newMemory(info.AgentBase+offset, size, owner, func() error { return nil })
	m.foreign = &info
	if owner == hostMemory && info.HostBase != 0 && info.Type != pointerMapped { // The host may lack access to a mapping.
		m.bytes = ffi.Array[byte](uintptr(info.HostBase+offset), int(size))
	}
	return m, nil
}

// checkMapped checks that a range of a reservation, which starts in the mapping first, has no hole
// and one owner. ROCr gives a mapping's size but not its start, so the range is sampled, and a hole
// smaller than both blockSize and the mapping before it can be missed.
func (s *session) checkMapped(address, size uint64, first pointerInfo) error {
	for offset, info := uint64(0), first; offset < size-1; {
		offset = min(offset+min(info.Bytes, blockSize), size-1)
		if info, _ = s.locate(address + offset); info.Type != pointerMapped || info.Owner != first.Owner {
			return fmt.Errorf("%w: %d bytes at %#x, where the mapped memory ends before %#x", hal.ErrOutOfRange, size, address, address+offset)
		}
	}
	return nil
}

// widenAccess adds agents to those that can access other code's allocation, and takes none away.
// ROCr can do that only for what its pools gave out.
func (s *session) widenAccess(foreign *pointerInfo, agents []agent) error {
	if foreign.Type != pointerAllocated {
		return nil
	}
	var count uint32
	var list uintptr
	info := pointerInfo{Size: foreign.Size}
	err := s.api.pointerInfo.do(ffi.Int(foreign.AgentBase), ffi.Ref(&info), ffi.Int(ffi.Process.Func("malloc")), ffi.Ref(&count), ffi.Ref(&list))
	if err != nil {
		return err
	}
	defer ffi.Process.Func("free").Call(ffi.Int(list))
	present := ffi.Array[agent](list, int(count))
	missing := slices.DeleteFunc(agents, func(a agent) bool { return slices.Contains(present, a) })
	if len(missing) == 0 {
		return nil
	}
	return s.allowAccess(foreign.AgentBase, slices.Concat(present, missing))
}
