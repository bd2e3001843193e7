package sim

import (
	"syscall"

	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/sim/gpumem"
)

// An mmap offset of /dev/kfd holds what to map and for which GPU, in the bits where Linux has them.
const (
	mmapMMIO      = 0
	mmapEvents    = 2
	mmapDoorbells = 3

	mmapTypeShift = 62
	mmapGPUShift  = 46
)

func kfdOffset(what uint64, gpuID uint32) uint64 {
	return what<<mmapTypeShift | uint64(gpuID)<<mmapGPUShift
}

// Mmap implements [kfd.System]. VRAM that the CPU cannot reach is mapped with no access.
func (m *Machine) Mmap(addr, length uintptr, prot kfd.Prot, fd int, offset uint64) (uintptr, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	node, size := m.nodes.lookup(fd), (uint64(length)+kfd.PageSize-1)&^(kfd.PageSize-1)
	var memory *gpumem.Memory
	var err error
	switch {
	case m.closed:
		err = errClosed
	case node == nil:
		err = errNotOurs(fd)
	case node.path == kfd.DevicePath:
		memory, err = m.kfdMemory(offset, size)
	default:
		memory, prot, err = m.renderMemory(offset, prot)
	}
	if err != nil {
		return 0, err
	}
	if size == 0 || size > memory.Size() {
		return 0, refuse(syscall.EINVAL, "cannot map %d bytes of %d", length, memory.Size())
	}
	return memory.MapCPU(addr, size, int(prot))
}

func (m *Machine) kfdMemory(offset, size uint64) (*gpumem.Memory, error) {
	what := offset >> mmapTypeShift
	if what == mmapEvents && m.eventPage != nil {
		return m.eventPage.memory, nil
	}
	g, err := m.gpuByID(uint32(uint16(offset >> mmapGPUShift)))
	switch {
	case err != nil:
		return nil, err
	case what == mmapDoorbells && size == kfd.DoorbellPageSize:
		return g.registers(kfd.MemDoorbell)
	case what == mmapMMIO:
		return g.registers(kfd.MemMMIORemap)
	}
	return nil, refuse(syscall.EINVAL, "%s has no %d bytes at offset %#x", kfd.DevicePath, size, offset)
}

func (m *Machine) renderMemory(offset uint64, prot kfd.Prot) (*gpumem.Memory, kfd.Prot, error) {
	b := m.buffers[offset]
	switch {
	case b == nil:
		return nil, 0, refuse(syscall.EINVAL, "no buffer has offset %#x", offset)
	case b.flags&kfd.MemUserPtr != 0:
		return nil, 0, refuse(syscall.EPERM, "the buffer at offset %#x is the process's own memory", offset)
	case b.flags&kfd.MemVRAM != 0 && !b.gpu.cpuReachesVRAM():
		prot = kfd.ProtNone
	}
	return b.memory, prot, nil
}
