// Package kfd is the interface between a process and Linux's driver for AMD GPUs: the ioctls of
// /dev/kfd and of the render nodes, and the topology in sysfs.
//
// The layouts mirror linux/kfd_ioctl.h, linux/kfd_sysfs.h, drm/drm.h and drm/amdgpu_drm.h.
// [Host] is the real kernel; the virtual GPU is another [System].
package kfd

import (
	"errors"
	"io/fs"
	"runtime"
	"strconv"
	"syscall"
	"unsafe"
)

// Where the kernel shows the driver.
const (
	DevicePath       = "/dev/kfd"
	RenderPathPrefix = "/dev/dri/renderD"
	TopologyPath     = "/sys/devices/virtual/kfd/kfd/topology"
)

// PageSize is the unit of GPU addresses and allocations.
const PageSize = 4096

// RenderPath returns the path of the render node with the given minor number.
func RenderPath(minor uint32) string {
	return RenderPathPrefix + strconv.FormatUint(uint64(minor), 10)
}

// System is what a process sees of the kernel. It is safe for concurrent use.
//
// Every error of the kernel matches its [syscall.Errno] with [errors.Is] and [errors.As].
// Descriptors and mappings are real ones of this process, on a virtual GPU too: anonymous memory,
// munmap and the closing of a dma-buf need no System.
type System interface {
	// Topology returns the tree at [TopologyPath]. Without the driver, it has no files.
	Topology() fs.FS
	// Stat describes a device node. It needs no permission on the node.
	Stat(path string) (DeviceNode, error)
	// Open opens a device node for reading and writing, to be closed on exec.
	Open(path string) (fd int, err error)
	// Ioctl makes one ioctl, whose argument has req.Size() bytes. [Call] is the typed form.
	Ioctl(fd int, req Request, arg unsafe.Pointer) error
	// Mmap makes a shared mapping of a descriptor from Open, at an offset that an ioctl gave.
	// A non-zero addr is the place for it, and what was mapped there is replaced.
	Mmap(addr, length uintptr, prot Prot, fd int, offset uint64) (uintptr, error)
	// CloseFD closes a descriptor from Open.
	CloseFD(fd int) error
}

// DeviceNode says who may open a device node.
type DeviceNode struct {
	Mode  fs.FileMode // permission bits only
	GID   uint32
	Group string // empty if the group has no name here, as is usual in a container
}

// Prot is the CPU's access to a mapping. Its bits are those of mmap.
type Prot int

// The bits of a [Prot].
const (
	ProtNone  Prot = 0
	ProtRead  Prot = 1
	ProtWrite Prot = 2
)

// Args is a pointer to the argument of an ioctl.
type Args[T any] interface {
	*T
	// Request returns the ioctl that takes this argument.
	Request() Request
}

// Call makes the ioctl that args belongs to, and repeats it if a signal interrupts it.
func Call[T any, P Args[T]](sys System, fd int, args P) error {
	for {
		err := sys.Ioctl(fd, args.Request(), unsafe.Pointer(args))
		if err == nil {
			return nil
		}
		if !errors.Is(err, syscall.EINTR) && !errors.Is(err, syscall.EAGAIN) {
			return &Error{Request: args.Request(), Err: err}
		}
	}
}

// Error is the failure of an ioctl.
type Error struct {
	Request Request
	Err     error
}

func (e *Error) Error() string { return "ioctl " + e.Request.String() + ": " + e.Err.Error() }

// Unwrap returns the kernel's error.
func (e *Error) Unwrap() error { return e.Err }

// Address returns the address of s for a pointer field of an argument. It is good until pin is
// unpinned. An address taken in another way may be on a goroutine's stack, which moves.
func Address[T any](pin *runtime.Pinner, s []T) uint64 {
	if len(s) == 0 {
		return 0
	}
	pin.Pin(&s[0])
	return uint64(uintptr(unsafe.Pointer(&s[0])))
}
