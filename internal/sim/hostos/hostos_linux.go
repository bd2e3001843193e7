package hostos

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Placeholder returns a descriptor of a new file that cannot be mapped.
func Placeholder() (int, error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return -1, os.NewSyscallError("pipe2", err)
	}
	Close(ends[1])
	return ends[0], nil
}

// MemoryFile returns a descriptor of a new sparse file of a fixed size.
func MemoryFile(name string, size uint64) (int, error) {
	fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return -1, os.NewSyscallError("memfd_create", err)
	}
	if err = unix.Ftruncate(fd, int64(size)); err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK|unix.F_SEAL_GROW)
	}
	if err != nil {
		Close(fd)
		return -1, os.NewSyscallError("sizing a memfd", err)
	}
	return fd, nil
}

// MemoryFileName returns the name given to [MemoryFile], in any process. For another file it is empty.
func MemoryFileName(fd int) string {
	link, err := os.Readlink("/proc/self/fd/" + strconv.Itoa(fd))
	name, ok := strings.CutPrefix(link, "/memfd:")
	if err != nil || !ok {
		return ""
	}
	return strings.TrimSuffix(name, " (deleted)")
}

// Identify returns the identity and size of an open file.
func Identify(fd int) (FileID, uint64, error) {
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return FileID{}, 0, os.NewSyscallError("fstat", err)
	}
	return FileID{st.Dev, st.Ino}, uint64(st.Size), nil
}

// Dup returns another descriptor of a file, to be closed on exec.
func Dup(fd int) (int, error) {
	dup, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	return dup, os.NewSyscallError("dup", err)
}

// Close closes a descriptor. These files have nothing to flush, so it cannot fail.
func Close(fd int) { _ = unix.Close(fd) }

// DescriptorLimit returns how many descriptors the process may have.
func DescriptorLimit() uint64 {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) != nil {
		return 0
	}
	return limit.Cur
}

// Map maps a whole file for reading and writing.
func Map(fd int, size uint64) ([]byte, error) {
	data, err := unix.Mmap(fd, 0, int(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	return data, os.NewSyscallError("mmap", err)
}

// Unmap undoes [Map], which makes it certain to succeed.
func Unmap(data []byte) { _ = unix.Munmap(data) }

// Discard turns whole pages from [Map] into zeros that take no memory, and reports whether it could.
func Discard(data []byte) bool { return unix.Madvise(data, unix.MADV_REMOVE) == nil }

// Alias maps the pages of data, which is from [Map], a second time: at addr, unless that is 0.
// It needs no descriptor.
func Alias(data []byte, addr uintptr, prot int) (uintptr, error) {
	flags, size := uintptr(unix.MREMAP_MAYMOVE), uintptr(len(data))
	if addr != 0 {
		flags |= unix.MREMAP_FIXED
	}
	alias, _, errno := unix.Syscall6(unix.SYS_MREMAP, uintptr(Address(data)), 0, size, flags, addr, 0)
	if errno != 0 {
		return 0, os.NewSyscallError("mremap", errno)
	}
	return alias, os.NewSyscallError("mprotect", unix.Mprotect(Slice[byte](uint64(alias), len(data)), prot))
}

// Usable reports whether a range of this process is all mapped, and writable at both ends.
// It commits no pages but those two.
func Usable(addr, size uint64) bool {
	page := uint64(os.Getpagesize())
	start := addr &^ (page - 1)
	if size == 0 || addr+size < addr {
		return false
	}
	_, _, errno := unix.Syscall(unix.SYS_MSYNC, uintptr(start), uintptr(addr+size-start), unix.MS_ASYNC)
	return errno == 0 && writable(addr) && writable(addr+size-1)
}

// AvoidHugePages keeps the first touch of a large range of this process from taking megabytes.
func AvoidHugePages(addr, size uint64) {
	const hugePage = 2 << 20
	if size >= hugePage {
		// Failure only costs memory.
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, uintptr(addr), uintptr(size), unix.MADV_NOHUGEPAGE)
	}
}

// writable has the kernel add 0 to a word atomically, which fails where a store would crash.
func writable(addr uint64) bool {
	const wakeOpPrivate, addZero = 5 | 128, 1 << 28
	word := uintptr(addr &^ 3)
	_, _, errno := unix.Syscall6(unix.SYS_FUTEX, word, wakeOpPrivate, 0, 0, word, addZero)
	return errno != unix.EFAULT
}

// Now returns the nanoseconds since boot, the clock that amdkfd reports.
func Now() uint64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // the clock exists on every supported kernel
	return uint64(now.Nano())
}
