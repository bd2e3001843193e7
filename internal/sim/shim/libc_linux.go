package shim

import (
	"errors"
	"io/fs"
	"path"
	"strings"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/base/ffi"
	"github.com/gohal/gohal/internal/sim"
)

// libc serves the machine's device nodes and topology, and leaves other files to the real libc.
type libc struct {
	machine              *sim.Machine
	fdopen, calloc, free ffi.Func
	// listings holds the entries that each open folder has yet to give. A folder's DIR is the
	// address of its one struct dirent, which is unix.Dirent.
	listings sync.Map
}

func newLibc(machine *sim.Machine) *libc {
	find := ffi.Process.Func
	return &libc{machine: machine, fdopen: find("fdopen"), calloc: find("calloc"), free: find("free")}
}

func (c *libc) hooks() map[string]uintptr {
	hooks := map[string]uintptr{}
	add := func(fail convention, f func(args, ffi.Func) (uintptr, error), names ...string) {
		for _, name := range names {
			next := ffi.Process.Func(name)
			hooks[name] = hook(fail, func(a args) (uintptr, error) { return f(a, next) })
		}
	}
	add(minusOne, c.open, "open", "open64")
	add(minusOne, c.ioctl, "ioctl")
	add(minusOne, c.mmap, "mmap", "mmap64")
	add(null, c.fopen, "fopen", "fopen64")
	add(null, c.opendir, "opendir")
	add(null, c.readdir, "readdir", "readdir64")
	add(minusOne, c.closedir, "closedir")
	return hooks
}

func (c *libc) open(a args, next ffi.Func) (uintptr, error) {
	name := a.text(0)
	if name != kfd.DevicePath && !strings.HasPrefix(name, kfd.RenderPathPrefix) && !strings.HasPrefix(name, sim.AccelPathPrefix) {
		return a.forward(next)
	}
	fd, err := c.machine.Open(name)
	return uintptr(fd), err
}

func (c *libc) ioctl(a args, next ffi.Func) (uintptr, error) {
	if !c.machine.Owns(a.int(0)) {
		return a.forward(next)
	}
	return 0, c.machine.Ioctl(a.int(0), kfd.Request(a[1]), unsafe.Pointer(ffi.At[byte](a[2])))
}

func (c *libc) mmap(a args, next ffi.Func) (uintptr, error) {
	address, length, prot, flags, fd, offset := a[0], a[1], a.int(2), a.int(3), a.int(4), a[5]
	if flags&unix.MAP_ANONYMOUS != 0 || !c.machine.Owns(fd) {
		return a.forward(next)
	}
	if flags&unix.MAP_FIXED == 0 {
		address = 0
	}
	return c.machine.Mmap(address, length, kfd.Prot(prot), fd, uint64(offset))
}

// inTopology returns a file's name within the topology, by either of the kernel's paths to it.
func inTopology(name string) (string, bool) {
	for _, root := range []string{kfd.TopologyPath, "/sys/class/kfd/kfd/topology"} {
		if rest, ok := strings.CutPrefix(path.Clean(name)+"/", root+"/"); ok {
			return path.Clean(rest), true
		}
	}
	return "", false
}

func (c *libc) fopen(a args, next ffi.Func) (uintptr, error) {
	name, ok := inTopology(a.text(0))
	if !ok {
		return a.forward(next)
	}
	text, err := fs.ReadFile(c.machine.Topology(), name)
	if err != nil {
		return 0, err
	}
	fd, err := unix.MemfdCreate("topology", unix.MFD_CLOEXEC)
	if err != nil {
		return 0, err
	}
	if _, err := unix.Pwrite(fd, text, 0); err != nil {
		return 0, errors.Join(err, unix.Close(fd))
	}
	stream := c.fdopen.Call(ffi.Int(fd), ffi.String("r"))
	if stream == 0 {
		return 0, errors.Join(unix.ENOMEM, unix.Close(fd))
	}
	return stream, nil
}

func (c *libc) opendir(a args, next ffi.Func) (uintptr, error) {
	name, ok := inTopology(a.text(0))
	if !ok {
		return a.forward(next)
	}
	entries, err := fs.ReadDir(c.machine.Topology(), name)
	if err != nil {
		return 0, err
	}
	dir := c.calloc.Call(ffi.Int(1), ffi.Int(unsafe.Sizeof(unix.Dirent{})))
	if dir == 0 {
		return 0, unix.ENOMEM
	}
	c.listings.Store(dir, entries)
	return dir, nil
}

func (c *libc) readdir(a args, next ffi.Func) (uintptr, error) {
	dir := a[0]
	listing, ok := c.listings.Load(dir)
	if !ok {
		return a.forward(next)
	}
	entries := listing.([]fs.DirEntry)
	if len(entries) == 0 {
		return 0, nil
	}
	c.listings.Store(dir, entries[1:])
	out := ffi.At[unix.Dirent](dir)
	*out = unix.Dirent{Ino: 1, Type: unix.DT_REG}
	if entries[0].IsDir() {
		out.Type = unix.DT_DIR
	}
	copy(ffi.Array[byte](dir+unsafe.Offsetof(out.Name), len(out.Name)-1), entries[0].Name())
	return dir, nil
}

func (c *libc) closedir(a args, next ffi.Func) (uintptr, error) {
	if _, ok := c.listings.LoadAndDelete(a[0]); !ok {
		return a.forward(next)
	}
	c.free.Call(ffi.Int(a[0]))
	return 0, nil
}
