//go:build linux

package native

import (
	"errors"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/gohal/gohal/internal/amd/kfd"
)

// The kinds of memory. Packet processors fetch rings as they do code, so most of it is executable.
const (
	anyUse = kfd.MemWritable | kfd.MemExecutable | kfd.MemNoSubstitute

	deviceMemory   = anyUse | kfd.MemVRAM
	scratchMemory  = deviceMemory &^ kfd.MemExecutable
	hostMemory     = anyUse | kfd.MemUserPtr | kfd.MemCoherent
	uncachedMemory = hostMemory | kfd.MemUncached
	// residentMemory is host memory that the kernel can map for itself and for the GPU's scheduler.
	residentMemory = anyUse | kfd.MemGTT | kfd.MemCoherent | kfd.MemUncached
)

// block is a buffer of the kernel, at the addresses of its span.
type block struct {
	*span
	process *process
	handle  uint64
	// gpuIDs are the GPUs that have it mapped.
	gpuIDs []uint32
}

// allocate makes a block that no GPU can access yet. The host can, unless it is VRAM that is not public.
func (p *process) allocate(d *device, size uint64, flags kfd.MemFlags) (*block, error) {
	s, err := reserve(size, kfd.PageSize)
	if err != nil {
		return nil, err
	}
	return p.allocateAt(s, d, flags)
}

// allocateAt is like allocate, and takes s over even if it fails.
func (p *process) allocateAt(s *span, d *device, flags kfd.MemFlags) (*block, error) {
	var host uint64
	if flags&kfd.MemUserPtr != 0 {
		if err := s.mapAnonymous(d.NUMANode); err != nil {
			return nil, errors.Join(err, s.release())
		}
		host = s.address()
	}
	b, offset, err := p.register(s, d, flags, host)
	switch {
	case err != nil:
		return nil, err
	case flags&kfd.MemMMIORemap != 0:
		err = s.mapDevice(p.sys, p.fd, offset)
	case flags&(kfd.MemGTT|kfd.MemPublic) != 0:
		err = s.mapDevice(p.sys, d.render, offset)
	}
	if err != nil {
		return nil, errors.Join(err, b.free())
	}
	return b, nil
}

// register makes the kernel's buffer for s, of the pages at host if it is a user pointer, and
// returns its offset for mmap. It takes s over even if it fails.
func (p *process) register(s *span, d *device, flags kfd.MemFlags, host uint64) (*block, uint64, error) {
	args := kfd.AllocMemoryArgs{Address: s.address(), Size: s.size, MmapOffset: host, GPUID: d.DriverID, Flags: flags}
	if err := p.admit(d, &args); err != nil {
		return nil, 0, errors.Join(err, s.release())
	}
	return &block{span: s, process: p, handle: args.Handle}, args.MmapOffset, nil
}

// allocateFor makes a block that devices can access, and that belongs to the first of them.
func (p *process) allocateFor(size uint64, flags kfd.MemFlags, devices ...*device) (*block, error) {
	b, err := p.allocate(devices[0], size, flags)
	if err != nil {
		return nil, err
	}
	return b.grantOrFree(devices...)
}

func (b *block) grantOrFree(devices ...*device) (*block, error) {
	if err := b.grant(devices...); err != nil {
		return nil, errors.Join(err, b.free())
	}
	return b, nil
}

// grant lets devices access b.
func (b *block) grant(devices ...*device) error {
	var ids []uint32
	for _, d := range devices {
		if !slices.Contains(b.gpuIDs, d.DriverID) {
			ids = append(ids, d.DriverID)
		}
	}
	if len(ids) == 0 {
		return nil
	}
	var pin runtime.Pinner
	defer pin.Unpin()
	args := kfd.MapMemoryArgs{Handle: b.handle, GPUIDs: kfd.Address(&pin, ids), Count: uint32(len(ids))}
	err := kfd.Call(b.process.sys, b.process.fd, &args)
	b.gpuIDs = append(b.gpuIDs, ids[:args.Done]...)
	return exhausted(err)
}

// revoke takes b from every GPU, and reports whether that happened, as [undo] does.
func (b *block) revoke() (done bool, err error) {
	if len(b.gpuIDs) == 0 {
		return true, nil
	}
	var pin runtime.Pinner
	defer pin.Unpin()
	args := kfd.UnmapMemoryArgs{Handle: b.handle, GPUIDs: kfd.Address(&pin, b.gpuIDs), Count: uint32(len(b.gpuIDs))}
	done, err = undo(b.process.sys, b.process.fd, &args)
	b.gpuIDs = b.gpuIDs[args.Done:]
	return done, err
}

// exportDMABuf returns a new descriptor for b.
func (b *block) exportDMABuf() (int, error) {
	args := kfd.ExportDMABufArgs{Handle: b.handle, Flags: unix.O_CLOEXEC | unix.O_RDWR}
	if err := kfd.Call(b.process.sys, b.process.fd, &args); err != nil {
		return -1, err
	}
	return int(args.FD), nil
}

// free releases b, which may be nil. If the kernel will not let go of it, its addresses stay
// reserved, so that no other buffer gets them.
func (b *block) free() error {
	if b == nil || b.process == nil {
		return nil
	}
	p := b.process
	unmapped, unmapErr := b.revoke()
	b.process = nil
	if !unmapped {
		return unmapErr
	}
	done, err := undo(p.sys, p.fd, &kfd.FreeMemoryArgs{Handle: b.handle})
	if done {
		err = errors.Join(err, b.release())
	}
	return errors.Join(unmapErr, err)
}
