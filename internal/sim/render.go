package sim

import (
	"slices"
	"syscall"

	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/cp"
	"github.com/gohal/gohal/internal/sim/gpumem"
)

// smallBAR is how much VRAM the CPU sees without a large BAR. Linux keeps it for graphics.
const smallBAR = 256 << 20

// gemObject is what a handle of a render node names: a buffer, mapped at any number of addresses.
type gemObject struct {
	buffer   *buffer
	mappings map[uint64]*gpumem.Mapping // by address
}

func (g *gpu) gemObject(handle uint32) (*gemObject, error) {
	if object := g.gemHandles[handle]; object != nil {
		return object, nil
	}
	return nil, refuse(syscall.ENOENT, "no buffer has GEM handle %d", handle)
}

func (*Machine) gpuInfo(g *gpu, args *kfd.GPUInfoArgs) error {
	switch args.Query {
	case kfd.InfoDevice:
		info := kfd.DeviceInfo{DeviceID: g.board.DeviceID, Family: g.board.DRMFamily, CounterKHz: cp.ClockHz / 1000}
		if g.config.APU {
			info.Flags = kfd.DeviceFlagAPU
		}
		return copyOut(args.Result, args.ResultSize, &info)
	case kfd.InfoVRAMGTT:
		sizes := kfd.MemorySizes{VRAM: g.config.VRAM, VisibleVRAM: g.config.VRAM, GTT: g.config.GTT}
		if !g.cpuReachesVRAM() {
			sizes.VisibleVRAM = min(smallBAR, sizes.VRAM)
		}
		return copyOut(args.Result, args.ResultSize, &sizes)
	}
	return refuse(syscall.EINVAL, "the virtual GPU has no query %#x", args.Query)
}

func (m *Machine) primeFDToHandle(g *gpu, args *kfd.PrimeFDToHandleArgs) error {
	b, err := m.importBuffer(int(args.FD))
	if err != nil {
		return err
	}
	if g.gemHandleOf[b] == 0 {
		b.refs++
		g.lastGEM++
		g.gemHandleOf[b], g.gemHandles[g.lastGEM] = g.lastGEM, &gemObject{b, map[uint64]*gpumem.Mapping{}}
	}
	args.Handle = g.gemHandleOf[b]
	return nil
}

func (m *Machine) gemClose(g *gpu, args *kfd.GEMCloseArgs) error {
	object, err := g.gemObject(args.Handle)
	if err != nil {
		return err
	}
	for addr := range object.mappings {
		if err := m.gemUnmap(g, object, addr); err != nil {
			return err
		}
	}
	delete(g.gemHandles, args.Handle)
	delete(g.gemHandleOf, object.buffer)
	m.unref(object.buffer)
	return nil
}

func (*Machine) gemMmap(g *gpu, args *kfd.GEMMmapArgs) error {
	object, err := g.gemObject(uint32(args.HandleOrOffset))
	if err == nil {
		args.HandleOrOffset = object.buffer.offset
	}
	return err
}

func (*Machine) gemMetadata(g *gpu, args *kfd.GEMMetadataArgs) error {
	object, err := g.gemObject(args.Handle)
	switch {
	case err != nil:
		return err
	case args.Operation == kfd.MetadataGet:
		args.Size = uint32(copy(args.Data[:], object.buffer.metadata))
	case args.Operation == kfd.MetadataSet && args.Size <= kfd.MaxMetadataSize:
		object.buffer.metadata = slices.Clone(args.Data[:args.Size])
	default:
		return refuse(syscall.EINVAL, "metadata operation %d of %d bytes", args.Operation, args.Size)
	}
	return nil
}

func (m *Machine) gemVA(g *gpu, args *kfd.GEMVAArgs) error {
	object, err := g.gemObject(args.Handle)
	switch {
	case err != nil:
		return err
	case args.Flags&^(kfd.VAReadable|kfd.VAWritable|kfd.VAExecutable) != 0:
		return refuse(syscall.EINVAL, "the virtual GPU has no page flags %#x", args.Flags)
	case args.Operation == kfd.VAUnmap:
		return m.gemUnmap(g, object, args.Address)
	case args.Operation != kfd.VAMap:
		return refuse(syscall.EINVAL, "the virtual GPU has no address operation %d", args.Operation)
	}
	var perm access.Perm
	for flag, p := range map[kfd.VAFlags]access.Perm{
		kfd.VAReadable: access.PermRead, kfd.VAWritable: access.PermWrite, kfd.VAExecutable: access.PermExecute,
	} {
		if args.Flags&flag != 0 {
			perm |= p
		}
	}
	mapping, err := m.newMapping(g, object.buffer, args.Address, args.Offset, args.Size, perm)
	if err == nil {
		err = m.mapLate(g, mapping)
	}
	if err == nil {
		object.mappings[args.Address] = mapping
	}
	return err
}

// gemUnmap removes the whole mapping that starts at addr. Linux ignores the size too.
func (m *Machine) gemUnmap(g *gpu, o *gemObject, addr uint64) error {
	mapping := o.mappings[addr]
	if mapping == nil {
		return refuse(syscall.ENOENT, "the buffer has no mapping that starts at %#x", addr)
	}
	if mapping.Queues.Load() > 0 {
		return refuse(syscall.EBUSY, "a queue uses the mapping at %#x", addr)
	}
	delete(o.mappings, addr)
	return m.unmapLate(g, mapping, o.buffer)
}
