//go:build !linux

package kfd

import (
	"embed"
	"io/fs"
	"syscall"
	"unsafe"
)

// Host returns the kernel that this process runs on. Only Linux has the driver.
func Host() System { return absent{} }

// absent is a kernel without the driver.
type absent struct{}

func (absent) Topology() fs.FS { return embed.FS{} }

func (absent) Stat(path string) (DeviceNode, error) {
	return DeviceNode{}, &fs.PathError{Op: "stat", Path: path, Err: syscall.ENOENT}
}

func (absent) Open(path string) (int, error) {
	return -1, &fs.PathError{Op: "open", Path: path, Err: syscall.ENOENT}
}

func (absent) Ioctl(int, Request, unsafe.Pointer) error { return syscall.EBADF }

func (absent) Mmap(_, _ uintptr, _ Prot, _ int, _ uint64) (uintptr, error) { return 0, syscall.EBADF }

func (absent) CloseFD(int) error { return syscall.EBADF }
