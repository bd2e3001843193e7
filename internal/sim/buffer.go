package sim

import (
	"fmt"
	"syscall"

	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/gpumem"
	"github.com/gohal/gohal/internal/sim/hostos"
)

const (
	kindFlags     = kfd.MemVRAM | kfd.MemGTT | kfd.MemUserPtr | kfd.MemDoorbell | kfd.MemMMIORemap
	registerFlags = kfd.MemDoorbell | kfd.MemMMIORemap
)

// fileNameFormat names a buffer's file with its GPU and flags, which is how another process learns them.
const fileNameFormat = "vgpu-buffer-%x-%x"

// buffer is a piece of memory, with all that refers to it counted. Machine.mu guards it.
type buffer struct {
	memory  *gpumem.Memory
	gpu     *gpu
	flags   kfd.MemFlags
	offset  uint64        // for mmap of a render node
	file    hostos.FileID // once it has been a dma-buf
	charged bool          // it counts against the machine's memory, as an imported one does not
	refs    int
	// metadata is known only to this machine, not to those of other processes.
	metadata []byte
}

// newBuffer makes a buffer with no references yet. hostAddr is that of a userptr.
func (m *Machine) newBuffer(g *gpu, size uint64, flags kfd.MemFlags, hostAddr uint64) (*buffer, error) {
	if err := m.checkRoom(g, size, flags); err != nil {
		return nil, err
	}
	var memory *gpumem.Memory
	var err error
	switch kind := flags & kindFlags; kind {
	case kfd.MemVRAM, kfd.MemGTT:
		memory, err = gpumem.Allocate(fmt.Sprintf(fileNameFormat, g.id, uint32(flags)), size)
	case kfd.MemUserPtr:
		memory, err = gpumem.Borrow(hostAddr, size)
	case kfd.MemDoorbell, kfd.MemMMIORemap:
		if memory, err = g.registers(kind); err == nil && size != memory.Size() {
			err = refuse(syscall.EINVAL, "these registers have %d bytes, not %d", memory.Size(), size)
		}
	default:
		err = refuse(syscall.EINVAL, "flags %#x must name one kind of memory", flags)
	}
	if err != nil {
		return nil, err
	}
	b := m.addBuffer(memory, g, flags)
	if flags&kfd.MemVRAM != 0 {
		memory.Soil(&m.garbage, m.config.Seed^b.offset)
		if g.config.LargeBAR && !g.config.APU {
			memory.PutBehindBAR(g.id)
		}
	}
	b.charged = true
	m.charge(b, size)
	return b, nil
}

func (m *Machine) addBuffer(memory *gpumem.Memory, g *gpu, flags kfd.MemFlags) *buffer {
	m.lastOffset += kfd.PageSize
	b := &buffer{memory: memory, gpu: g, flags: flags, offset: m.lastOffset}
	m.buffers[b.offset] = b
	return b
}

func (m *Machine) checkRoom(g *gpu, size uint64, flags kfd.MemFlags) error {
	room := m.config.HostMemory - m.hostUsed
	switch {
	case flags&kfd.MemVRAM != 0:
		room = g.vram - g.vramUsed
	case flags&kfd.MemGTT != 0:
		room = min(room, g.config.GTT-g.gttUsed)
	case flags&registerFlags != 0:
		return nil
	}
	if size > room {
		return refuse(syscall.ENOMEM, "%d bytes asked for, and %d are free", size, room)
	}
	return nil
}

// charge adds size, which may have wrapped below zero, to the memory that b's kind has in use.
func (m *Machine) charge(b *buffer, size uint64) {
	switch b.flags & kindFlags {
	case kfd.MemVRAM:
		b.gpu.vramUsed += size
	case kfd.MemGTT:
		b.gpu.gttUsed += size
		m.hostUsed += size
	case kfd.MemUserPtr:
		m.hostUsed += size
	}
}

func (m *Machine) unref(b *buffer) {
	if b.refs--; b.refs > 0 {
		return
	}
	if b.charged {
		m.charge(b, -b.memory.Size())
	}
	delete(m.buffers, b.offset)
	delete(m.exported, b.file)
	b.release()
}

// release frees the memory, unless that is registers, which last as long as their GPU.
func (b *buffer) release() {
	if b.flags&registerFlags == 0 {
		b.memory.Release()
	}
}

// newMapping returns an entry for g's page table, of size bytes of b from offset on.
func (m *Machine) newMapping(g *gpu, b *buffer, addr, offset, size uint64, perm access.Perm) (*gpumem.Mapping, error) {
	switch total := b.memory.Size(); {
	case size == 0, (addr|offset|size)%kfd.PageSize != 0:
		return nil, refuse(syscall.EINVAL, "address %#x, offset %#x and size %#x must be whole pages", addr, offset, size)
	case addr < firstAddress || size > addressLimit || addr > addressLimit-size:
		return nil, refuse(syscall.EINVAL, "%d bytes at %#x are outside the GPU's address space", size, addr)
	case size > total || offset > total-size:
		return nil, refuse(syscall.EINVAL, "%d bytes from %d are outside a buffer of %d", size, offset, total)
	case b.flags&kfd.MemVRAM != 0 && !g.reaches(b.gpu, m.config):
		return nil, refuse(syscall.EINVAL, "GPU %#x cannot reach the VRAM of GPU %#x", g.id, b.gpu.id)
	}
	m.forgetSVM(addr, size)
	mapping := &gpumem.Mapping{Addr: addr, Size: size, Memory: b.memory, Offset: offset, Perm: perm}
	mapping.Local = b.flags&kfd.MemVRAM != 0 && b.gpu.device == g.device
	switch {
	case b.flags&(kfd.MemUncached|kfd.MemExtCoherent|registerFlags) != 0:
		// With MemExtCoherent an MI300 may cache its own memory, but keeps that coherent by itself.
		mapping.Caching = gpumem.Uncached
	case b.flags&kfd.MemCoherent != 0:
		mapping.Caching = gpumem.FineGrained
	}
	return mapping, nil
}
