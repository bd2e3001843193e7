package sim

import (
	"cmp"
	"slices"
	"sort"
	"syscall"
	"unsafe"

	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/gpumem"
	"github.com/gohal/gohal/internal/sim/hostos"
)

// svmRange is one GPU's record of pages that are shared virtual memory. Every GPU has the same
// ranges. Unlike Linux's they are never split: what is set for a part holds for the whole.
type svmRange struct {
	addr, end uint64
	flags     uint32
	mapping   *gpumem.Mapping // nil until the GPU has access; later flags do not change it
}

// Registered reports whether the driver follows any page of host for the GPUs, as a user pointer
// or as shared virtual memory. Linux pauses all of a process's queues when it drops such a page.
func (m *Machine) Registered(host []byte) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	addr, size := hostos.Address(host), uint64(len(host))
	for _, b := range m.buffers {
		if b.memory.Borrows(addr, size) {
			return true
		}
	}
	return slices.ContainsFunc(m.gpus, func(g *gpu) bool { return len(g.svmWithin(addr, size)) > 0 })
}

// svm takes its argument as bytes, as the attributes follow it.
func (m *Machine) svm(_ *gpu, arg []byte) error {
	var args kfd.SVMArgs
	rest := arg[copy(unsafe.Slice((*byte)(unsafe.Pointer(&args)), unsafe.Sizeof(args)), arg):]
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.closed:
		return errClosed
	case !m.config.SVM:
		return refuse(syscall.EPERM, "this machine has no shared virtual memory")
	case args.Operation != kfd.SVMSetAttributes:
		return refuse(syscall.EINVAL, "the virtual GPU has no operation %d on shared virtual memory", args.Operation)
	case args.Address == 0 || args.Size == 0 || (args.Address|args.Size)%kfd.PageSize != 0:
		return refuse(syscall.EINVAL, "%d bytes at %#x are not whole pages", args.Size, args.Address)
	case uintptr(args.Count) > uintptr(len(rest))/unsafe.Sizeof(kfd.SVMAttribute{}):
		return refuse(syscall.EINVAL, "%d attributes do not fit in %d bytes", args.Count, len(rest))
	}
	change, err := m.readSVMChange(unsafe.Slice((*kfd.SVMAttribute)(unsafe.Pointer(unsafe.SliceData(rest))), args.Count))
	if err != nil {
		return err
	}
	return m.setSVM(args.Address, args.Size, change)
}

// svmChange is what a list of attributes asks for.
type svmChange struct {
	set, clear uint32 // flags
	grants     []*gpu
}

func (m *Machine) readSVMChange(attributes []kfd.SVMAttribute) (c svmChange, err error) {
	for _, a := range attributes {
		switch a.Type {
		case kfd.SVMSetFlags:
			c.set |= a.Value
		case kfd.SVMClearFlags:
			c.set, c.clear = c.set&^a.Value, c.clear|a.Value
		case kfd.SVMAccess, kfd.SVMAccessInPlace:
			var g *gpu
			g, err = m.acquiredGPU(a.Value)
			c.grants = append(c.grants, g)
		case kfd.SVMNoAccess: // Linux 6.12 leaves the pages mapped and registered.
			_, err = m.acquiredGPU(a.Value)
		case kfd.SVMPreferredLocation, kfd.SVMPrefetchLocation, kfd.SVMGranularity: // Where pages lie changes only speed.
		default:
			err = refuse(syscall.EINVAL, "unknown attribute %d of shared virtual memory", a.Type)
		}
		if err != nil {
			return c, err
		}
	}
	return c, nil
}

func (m *Machine) setSVM(addr, size uint64, c svmChange) error {
	if !hostos.Usable(addr, size) {
		return refuse(syscall.EFAULT, "the %d bytes at %#x are not all writable memory", size, addr)
	}
	if c.set&kfd.SVMAlwaysMapped != 0 { // ROCr asks this of a save area that it has just mapped.
		m.forgetSVM(addr, size)
	}
	for _, g := range m.gpus {
		for _, mapping := range g.Space.Overlapping(addr, size) {
			if r := g.svmWithin(mapping.Addr, mapping.Size); len(r) == 0 || r[0].mapping != mapping {
				return refuse(syscall.EADDRINUSE, "GPU %#x has a buffer at %#x", g.id, mapping.Addr)
			}
		}
	}
	for _, g := range m.gpus {
		g.registerSVM(addr, addr+size)
		for _, r := range g.svmWithin(addr, size) {
			r.flags = r.flags&^c.clear | c.set
			if r.mapping == nil && slices.Contains(c.grants, g) {
				if err := r.mapOn(g); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// svmWithin returns the ranges that hold any of the size bytes at addr, as a part of g.svm.
func (g *gpu) svmWithin(addr, size uint64) []*svmRange {
	rest := g.svm[sort.Search(len(g.svm), func(i int) bool { return g.svm[i].end > addr }):]
	return rest[:sort.Search(len(rest), func(i int) bool { return rest[i].addr >= addr+size })]
}

// registerSVM adds a range for each gap from addr to end.
func (g *gpu) registerSVM(addr, end uint64) {
	for _, next := range slices.Concat(g.svmWithin(addr, end-addr), []*svmRange{{addr: end}}) {
		if addr < next.addr {
			g.svm = append(g.svm, &svmRange{addr: addr, end: next.addr, flags: kfd.SVMCoherent})
		}
		addr = next.end
	}
	slices.SortFunc(g.svm, func(a, b *svmRange) int { return cmp.Compare(a.addr, b.addr) })
}

func (r *svmRange) mapOn(g *gpu) error {
	memory, err := gpumem.Borrow(r.addr, r.end-r.addr)
	if err != nil {
		return err
	}
	mapping := &gpumem.Mapping{Addr: r.addr, Size: memory.Size(), Memory: memory, Perm: access.PermRead}
	if r.flags&kfd.SVMReadOnly == 0 {
		mapping.Perm |= access.PermWrite
	}
	if r.flags&kfd.SVMExecutable != 0 {
		mapping.Perm |= access.PermExecute
	}
	if r.flags&kfd.SVMCoherent != 0 {
		mapping.Caching = gpumem.FineGrained
	}
	if err := g.Space.Map(mapping); err != nil {
		return err
	}
	r.mapping = mapping
	return nil
}

// forgetSVM drops the ranges at addresses that the process is putting to a new use. Linux would
// have dropped them at the munmap that must have come first.
func (m *Machine) forgetSVM(addr, size uint64) {
	for _, g := range m.gpus {
		g.svm = slices.DeleteFunc(g.svm, func(r *svmRange) bool {
			gone := r.addr < addr+size && addr < r.end && (r.mapping == nil || r.mapping.Queues.Load() == 0)
			if gone && r.mapping != nil {
				g.Unmap(r.mapping)
			}
			return gone
		})
	}
}
