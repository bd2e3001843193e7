package sim

import (
	"fmt"
	"syscall"

	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/sim/gpumem"
	"github.com/gohal/gohal/internal/sim/hostos"
)

// dmaBuf describes a descriptor of a buffer's file, which a machine of any process may have made.
type dmaBuf struct {
	file  hostos.FileID
	size  uint64
	gpu   *gpu
	flags kfd.MemFlags
}

func (m *Machine) describeDMABuf(fd int) (dmaBuf, error) {
	var d dmaBuf
	var err error
	if d.file, d.size, err = hostos.Identify(fd); err != nil {
		return d, err
	}
	var id uint32
	if _, err := fmt.Sscanf(hostos.MemoryFileName(fd), fileNameFormat, &id, &d.flags); err != nil {
		return d, refuse(syscall.EINVAL, "descriptor %d is no dma-buf of a virtual GPU", fd)
	}
	d.gpu, err = m.gpuByID(id)
	return d, err
}

// importBuffer returns the buffer behind a dma-buf. The caller must add a reference.
func (m *Machine) importBuffer(fd int) (*buffer, error) {
	d, err := m.describeDMABuf(fd)
	if err != nil {
		return nil, err
	}
	if b := m.exported[d.file]; b != nil {
		return b, nil
	}
	memory, err := gpumem.Import(fd, d.size)
	if err != nil {
		return nil, err
	}
	b := m.addBuffer(memory, d.gpu, d.flags)
	b.file, m.exported[d.file] = d.file, b
	return b, nil
}

func (m *Machine) exportDMABuf(args *kfd.ExportDMABufArgs) error {
	a, err := m.allocation(args.Handle)
	if err != nil {
		return err
	}
	b := a.buffer
	if b.flags&(kfd.MemVRAM|kfd.MemGTT) == 0 {
		return refuse(syscall.EPERM, "only VRAM and GTT can be exported")
	}
	fd, err := b.memory.Export()
	if err != nil {
		return err
	}
	if b.file, _, err = hostos.Identify(fd); err != nil {
		hostos.Close(fd)
		return err
	}
	args.FD, m.exported[b.file] = uint32(fd), b
	return nil
}

func (m *Machine) getDMABufInfo(args *kfd.GetDMABufInfoArgs) error {
	d, err := m.describeDMABuf(int(args.FD))
	if err != nil {
		return err
	}
	var metadata []byte
	if b := m.exported[d.file]; b != nil {
		metadata = b.metadata
	}
	room := args.MetadataSize
	if args.Size, args.MetadataSize = d.size, uint32(len(metadata)); args.MetadataSize > room {
		return refuse(syscall.EINVAL, "the dma-buf has %d bytes of metadata, and there is room for %d", len(metadata), room)
	}
	args.GPUID, args.Flags = d.gpu.id, d.flags&(kfd.MemVRAM|kfd.MemGTT|kfd.MemPublic)
	if d.gpu.config.vramIsGTT() {
		args.Flags = kfd.MemGTT
	}
	if args.Metadata == 0 || len(metadata) == 0 {
		return nil
	}
	out, err := userSlice[byte](args.Metadata, args.MetadataSize)
	copy(out, metadata)
	return err
}

func (m *Machine) importDMABuf(args *kfd.ImportDMABufArgs) error {
	g, err := m.acquiredGPU(args.GPUID)
	if err != nil {
		return err
	}
	b, err := m.importBuffer(int(args.FD))
	if err != nil {
		return err
	}
	args.Handle = m.addAllocation(g, b, args.Address, kfd.MemWritable|kfd.MemExecutable)
	return nil
}
