package sim

import (
	"syscall"

	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/gpumem"
)

// allocation is what a handle of /dev/kfd names: a buffer at one address, on any number of GPUs.
type allocation struct {
	buffer   *buffer
	addr     uint64
	perm     access.Perm
	mappings map[*gpu]*gpumem.Mapping
}

func (m *Machine) addAllocation(g *gpu, b *buffer, addr uint64, flags kfd.MemFlags) (handle uint64) {
	a := &allocation{buffer: b, addr: addr, perm: access.PermRead, mappings: map[*gpu]*gpumem.Mapping{}}
	if flags&kfd.MemWritable != 0 {
		a.perm |= access.PermWrite
	}
	if flags&kfd.MemExecutable != 0 {
		a.perm |= access.PermExecute
	}
	b.refs++
	m.lastHandle++
	handle = uint64(g.id)<<32 | uint64(m.lastHandle)
	m.allocations[handle] = a
	return handle
}

func (m *Machine) allocation(handle uint64) (*allocation, error) {
	if a := m.allocations[handle]; a != nil {
		return a, nil
	}
	return nil, refuse(syscall.EINVAL, "no buffer has handle %#x", handle)
}

func (m *Machine) allocMemory(args *kfd.AllocMemoryArgs) error {
	g, err := m.acquiredGPU(args.GPUID)
	flags := args.Flags
	switch {
	case err != nil:
		return err
	case args.Size == 0:
		return refuse(syscall.EINVAL, "a buffer cannot be empty")
	case args.Size > addressLimit:
		return refuse(syscall.ENOMEM, "%d bytes are more than the address space", args.Size)
	case flags&kfd.MemVRAM != 0 && flags&kfd.MemPublic != 0 && !g.cpuReachesVRAM():
		return refuse(syscall.EINVAL, "VRAM for the CPU needs a large BAR")
	case flags&kfd.MemUserPtr != 0 && (args.MmapOffset == 0 || args.MmapOffset%kfd.PageSize != 0):
		return refuse(syscall.EINVAL, "host address %#x is not that of a page", args.MmapOffset)
	case flags&kfd.MemMMIORemap != 0 && g.config.NoFlushRegister:
		return refuse(syscall.ENOMEM, "a virtual function has no registers to remap")
	case flags&kfd.MemAQLQueue != 0:
		return refuse(syscall.EINVAL, "the virtual GPU has no double mapping, which only chips before gfx9 need")
	}
	size := (args.Size + kfd.PageSize - 1) &^ (kfd.PageSize - 1)
	m.forgetSVM(args.Address, size)
	if flags&kfd.MemUserPtr != 0 && len(g.svmWithin(args.MmapOffset, size)) > 0 {
		return refuse(syscall.EADDRINUSE, "some of the %d bytes at %#x are shared virtual memory", size, args.MmapOffset)
	}
	b, err := m.newBuffer(g, size, flags, args.MmapOffset)
	if err != nil {
		return err
	}
	args.Handle, args.MmapOffset = m.addAllocation(g, b, args.Address, flags), b.offset
	if flags&kfd.MemMMIORemap != 0 {
		args.MmapOffset = kfdOffset(mmapMMIO, g.id)
	}
	return nil
}

func (m *Machine) freeMemory(args *kfd.FreeMemoryArgs) error {
	a, err := m.allocation(args.Handle)
	switch {
	case err != nil:
		return err
	case args.Handle == m.eventHandle:
		return refuse(syscall.EPERM, "the event page lasts as long as the process")
	case len(a.mappings) > 0:
		return refuse(syscall.EBUSY, "the buffer at %#x is still mapped", a.addr)
	}
	delete(m.allocations, args.Handle)
	m.unref(a.buffer)
	return nil
}

func (m *Machine) mapMemory(args *kfd.MapMemoryArgs) error {
	return m.eachGPU(args, func(a *allocation, g *gpu) error {
		if a.mappings[g] != nil {
			return nil
		}
		mapping, err := m.newMapping(g, a.buffer, a.addr, 0, a.buffer.memory.Size(), a.perm)
		if err != nil {
			return err
		}
		if err := m.settle(g); err != nil {
			return err
		}
		if err := g.Map(mapping); err != nil {
			return err
		}
		a.mappings[g] = mapping
		return nil
	})
}

func (m *Machine) unmapMemory(args *kfd.UnmapMemoryArgs) error {
	return m.eachGPU((*kfd.MapMemoryArgs)(args), func(a *allocation, g *gpu) error {
		mapping := a.mappings[g]
		if mapping == nil {
			return refuse(syscall.EINVAL, "the buffer at %#x is not mapped on GPU %#x", a.addr, g.id)
		}
		if mapping.Queues.Load() > 0 {
			return refuse(syscall.EBUSY, "a queue uses the buffer at %#x", a.addr)
		}
		g.Unmap(mapping)
		delete(a.mappings, g)
		return nil
	})
}

// eachGPU applies f to the GPUs of a map or unmap that are not yet done.
func (m *Machine) eachGPU(args *kfd.MapMemoryArgs, f func(*allocation, *gpu) error) error {
	if args.Count == 0 || args.Done > args.Count {
		return refuse(syscall.EINVAL, "%d of %d GPUs done", args.Done, args.Count)
	}
	ids, err := userSlice[uint32](args.GPUIDs, args.Count)
	if err != nil {
		return err
	}
	a, err := m.allocation(args.Handle)
	if err != nil {
		return err
	}
	for ; args.Done < args.Count; args.Done++ {
		g, err := m.acquiredGPU(ids[args.Done])
		if err != nil {
			return err
		}
		if err := f(a, g); err != nil {
			return err
		}
	}
	return nil
}

func (m *Machine) availableMemory(args *kfd.AvailableMemoryArgs) error {
	g, err := m.gpuByID(args.GPUID)
	if err == nil {
		args.Available = g.vram - g.vramUsed
	}
	return err
}
