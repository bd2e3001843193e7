// Package sim is the virtual GPU: what lies below Linux's /dev/kfd, in this process.
//
// A [Machine] is a [kfd.System]. Its descriptors are real, but mean something only to it, so a
// caller in C must have both ioctl and mmap routed here for each descriptor that [Machine.Owns].
// It may dup and close them by itself.
//
// As with Linux, a machine's state belongs to the process and not to a descriptor. In particular
// the event page is set once and cannot be freed.
package sim

import (
	"errors"
	"io/fs"
	"syscall"
	"unsafe"

	"github.com/gohal/gohal/internal/kfd"
)

// ErrConfig marks a [Config] that describes no possible machine.
var ErrConfig = errors.New("invalid virtual GPU")

// Machine is a computer's kernel driver and GPUs. It is safe for concurrent use.
type Machine struct{ config Config }

var _ kfd.System = (*Machine)(nil)

// New starts a machine.
func New(config Config) (*Machine, error) {
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	return &Machine{config: config}, nil
}

// Close stops all queues, fails all waits, and releases the machine's memory and descriptors.
func (m *Machine) Close() error { return nil }

// Topology implements [kfd.System].
func (m *Machine) Topology() fs.FS { return nil }

// Stat implements [kfd.System].
func (m *Machine) Stat(path string) (kfd.DeviceNode, error) { return kfd.DeviceNode{}, syscall.ENOSYS }

// Open implements [kfd.System].
func (m *Machine) Open(path string) (int, error) { return -1, syscall.ENOSYS }

// CloseFD implements [kfd.System].
func (m *Machine) CloseFD(fd int) error { return syscall.ENOSYS }

// Ioctl implements [kfd.System]. Its error is always a bare or wrapped [syscall.Errno].
func (m *Machine) Ioctl(fd int, req kfd.Request, arg unsafe.Pointer) error { return syscall.ENOSYS }

// Mmap implements [kfd.System].
func (m *Machine) Mmap(addr, length uintptr, prot kfd.Prot, fd int, offset uint64) (uintptr, error) {
	return 0, syscall.ENOSYS
}

// Owns reports whether fd is one of the machine's device nodes, from Open or a dup of that.
func (m *Machine) Owns(fd int) bool { return false }

// RenderNode returns the minor number and the product name of the GPU behind an open render node.
// The rest of libdrm_amdgpu is ioctls: see [kfd.QueryDevice] and [kfd.PrimeFDToHandleArgs].
func (m *Machine) RenderNode(fd int) (minor uint32, name string, err error) {
	return 0, "", syscall.ENOSYS
}
