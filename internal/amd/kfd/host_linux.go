package kfd

import (
	"io/fs"
	"os"
	"os/user"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Host returns the kernel that this process runs on.
func Host() System { return host{} }

type host struct{}

func (host) Topology() fs.FS { return os.DirFS(TopologyPath) }

func (host) Stat(path string) (DeviceNode, error) {
	var st unix.Stat_t
	if err := unix.Stat(path, &st); err != nil {
		return DeviceNode{}, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	node := DeviceNode{Mode: fs.FileMode(st.Mode).Perm(), GID: st.Gid}
	if group, err := user.LookupGroupId(strconv.FormatUint(uint64(st.Gid), 10)); err == nil {
		node.Group = group.Name
	}
	return node, nil
}

func (host) Open(path string) (int, error) {
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return fd, nil
}

func (host) Ioctl(fd int, req Request, arg unsafe.Pointer) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), uintptr(req), uintptr(arg)); errno != 0 {
		return errno
	}
	return nil
}

func (host) Mmap(addr, length uintptr, prot Prot, fd int, offset uint64) (uintptr, error) {
	flags := uintptr(unix.MAP_SHARED)
	if addr != 0 {
		flags |= unix.MAP_FIXED
	}
	mapped, _, errno := unix.Syscall6(unix.SYS_MMAP, addr, length, uintptr(prot), flags, uintptr(fd), uintptr(offset))
	if errno != 0 {
		return 0, os.NewSyscallError("mmap", errno)
	}
	return mapped, nil
}

func (host) CloseFD(fd int) error { return os.NewSyscallError("close", unix.Close(fd)) }
