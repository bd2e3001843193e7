//go:build linux

package native

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/base/hostmem"
)

const (
	// hugePage is the size of a GPU's large pages, which need addresses aligned to it.
	hugePage = 2 << 20
	// maxSize is the reach of a GPU's addresses.
	maxSize = 1 << 47
)

// span is a range of addresses that this process has set aside. GPUs share the CPU's addresses,
// so every buffer needs one. A page that is never mapped follows it.
type span struct {
	base unsafe.Pointer
	size uint64
	// outer is the whole reservation, with the slack for alignment.
	outer     unsafe.Pointer
	outerSize uintptr
}

func alignUp(n, unit uint64) uint64 { return (n + unit - 1) / unit * unit }

// reserve sets aside size bytes, rounded up to pages, at a multiple of align.
func reserve(size, align uint64) (*span, error) {
	if size == 0 {
		return nil, fmt.Errorf("%w: a size of 0", hal.ErrInvalidArgument)
	}
	if size >= maxSize {
		return nil, fmt.Errorf("%w: %d bytes are more than a GPU can address", hal.ErrOutOfMemory, size)
	}
	size = alignUp(size, kfd.PageSize)
	if size >= hugePage {
		align = max(align, hugePage)
	}
	s := &span{size: size, outerSize: uintptr(size + align)}
	err := hostmem.CheckRuntimeMapping(size + align)
	if err != nil {
		return nil, err
	}
	s.outer, err = unix.MmapPtr(-1, 0, nil, s.outerSize, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
	if err != nil {
		return nil, exhausted(os.NewSyscallError("mmap", err))
	}
	start := uint64(uintptr(s.outer))
	s.base = unsafe.Add(s.outer, alignUp(start, align)-start)
	return s, nil
}

// exhausted makes the kernel's word for a lack of memory match ours.
func exhausted(err error) error {
	if errors.Is(err, hal.ErrOutOfMemory) {
		return err
	}
	// A buffer may need a descriptor, too.
	if errors.Is(err, syscall.ENOMEM) || errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) {
		return fmt.Errorf("%w: %w", hal.ErrOutOfMemory, err)
	}
	return err
}

func (s *span) address() uint64 { return uint64(uintptr(s.base)) }

func (s *span) bytes() []byte { return unsafe.Slice((*byte)(s.base), s.size) }

// at views the memory at an offset of s as a T, which holds no pointers.
func at[T any](s *span, offset uint64) *T { return (*T)(unsafe.Add(s.base, offset)) }

// sliceOf views all of s as elements that hold no pointers.
func sliceOf[T any](s *span) []T {
	return unsafe.Slice((*T)(s.base), s.size/uint64(unsafe.Sizeof(*new(T))))
}

func addressOf[T any](p *T) uint64 { return uint64(uintptr(unsafe.Pointer(p))) }

// mapAnonymous backs s with zeroed memory, from a NUMA node if that has room.
func (s *span) mapAnonymous(node int) error {
	if err := s.mapOver(-1, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS); err != nil {
		return err
	}
	// These two are hints, which containers often forbid.
	if s.size >= hugePage {
		_ = unix.Madvise(s.bytes(), unix.MADV_HUGEPAGE)
	}
	const preferred, maskBits = 1, 64 // MPOL_PREFERRED
	mask := uint64(1) << node
	_, _, _ = unix.Syscall6(unix.SYS_MBIND, uintptr(s.base), uintptr(s.size), preferred, uintptr(unsafe.Pointer(&mask)), maskBits+1, 0)
	return nil
}

// mapOver backs s with the start of a file, or with no file.
func (s *span) mapOver(fd, flags int) error {
	if _, err := unix.MmapPtr(fd, 0, s.base, uintptr(s.size), unix.PROT_READ|unix.PROT_WRITE, flags|unix.MAP_FIXED); err != nil {
		return exhausted(os.NewSyscallError("mmap", err))
	}
	return s.keepFromChildren()
}

// mapDevice backs s with what a device node has at an offset.
func (s *span) mapDevice(sys kfd.System, fd int, offset uint64) error {
	if _, err := sys.Mmap(uintptr(s.base), uintptr(s.size), kfd.ProtRead|kfd.ProtWrite, fd, offset); err != nil {
		return exhausted(err)
	}
	return s.keepFromChildren()
}

// keepFromChildren keeps a fork from holding on to the memory, or stalling queues to copy it.
func (s *span) keepFromChildren() error {
	return os.NewSyscallError("madvise", unix.Madvise(s.bytes(), unix.MADV_DONTFORK))
}

// release gives the addresses back. s may be nil.
func (s *span) release() error {
	if s == nil || s.outer == nil {
		return nil
	}
	outer := s.outer
	s.outer = nil
	return os.NewSyscallError("munmap", unix.MunmapPtr(outer, s.outerSize))
}
