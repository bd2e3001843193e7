package shim

import (
	"errors"
	"io"
	"os"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/base/ffi"
	"github.com/gohal/gohal/internal/sim"
)

// libdrm stands in for libdrm and libdrm_amdgpu, which would look for the device in the real sysfs.
// Like them it makes ioctls on a render node, and counts the references to devices and buffers.
type libdrm struct {
	machine      *sim.Machine
	strdup, free ffi.Func

	mu      sync.Mutex
	devices map[uintptr]*device
	buffers map[uintptr]*buffer
}

type device struct {
	refs int
	fd   int
	name uintptr // a C string
}

type buffer struct {
	refs    int
	device  *device
	gem     uint32
	size    uint64
	mapping uintptr
}

func newLibdrm(machine *sim.Machine) *libdrm {
	return &libdrm{
		machine: machine, strdup: ffi.Process.Func("strdup"), free: ffi.Process.Func("free"),
		devices: map[uintptr]*device{}, buffers: map[uintptr]*buffer{},
	}
}

func (d *libdrm) hooks() map[string]uintptr {
	return map[string]uintptr{
		"drmOpenRender":       hook(negated, d.openRender),
		"drmClose":            hook(minusOne, func(a args) (uintptr, error) { return 0, d.machine.CloseFD(a.int(0)) }),
		"drmCommandWriteRead": hook(negated, d.command),

		"amdgpu_device_initialize":   hook(negated, d.initialize),
		"amdgpu_device_deinitialize": hook(negated, on(d, d.devices, d.deinitialize)),
		"amdgpu_device_get_fd":       hook(negated, on(d, d.devices, func(dev *device, _ args) (uintptr, error) { return uintptr(dev.fd), nil })),
		"amdgpu_get_marketing_name":  hook(null, on(d, d.devices, func(dev *device, _ args) (uintptr, error) { return dev.name, nil })),
		"amdgpu_query_gpu_info":      hook(negated, on(d, d.devices, d.queryGPU)),

		"amdgpu_bo_import":  hook(negated, on(d, d.devices, d.importBuffer)),
		"amdgpu_bo_export":  hook(negated, on(d, d.buffers, exportBuffer)),
		"amdgpu_bo_free":    hook(negated, on(d, d.buffers, d.freeBuffer)),
		"amdgpu_bo_va_op":   hook(negated, on(d, d.buffers, d.mapOnGPU)),
		"amdgpu_bo_cpu_map": hook(negated, on(d, d.buffers, d.mapOnCPU)),
	}
}

// on adapts a function whose first argument is a handle from objects. It runs under d.mu.
func on[T any](d *libdrm, objects map[uintptr]*T, f func(*T, args) (uintptr, error)) func(args) (uintptr, error) {
	return func(a args) (uintptr, error) {
		d.mu.Lock()
		defer d.mu.Unlock()
		object, ok := objects[a[0]]
		if !ok {
			return 0, unix.EINVAL
		}
		return f(object, a)
	}
}

func (d *libdrm) openRender(a args) (uintptr, error) {
	fd, err := d.machine.Open(kfd.RenderPath(uint32(a[0])))
	return uintptr(fd), err
}

func (d *libdrm) command(a args) (uintptr, error) {
	request := kfd.Request(commandReadWrite | (commandBase + a[1]) | a[3]<<commandSizeShift)
	return 0, d.machine.Ioctl(a.int(0), request, unsafe.Pointer(ffi.At[byte](a[2])))
}

// initialize gives a GPU one handle however often it is opened: its render node's minor number.
func (d *libdrm) initialize(a args) (uintptr, error) {
	const driverMajor, driverMinor = 3, 59 // as in Linux 6.12
	minor, name, err := d.machine.RenderNode(a.int(0))
	if err != nil {
		return 0, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	handle := uintptr(minor)
	if d.devices[handle] == nil {
		fd, err := unix.FcntlInt(uintptr(a.int(0)), unix.F_DUPFD_CLOEXEC, 0)
		if err != nil {
			return 0, err
		}
		d.devices[handle] = &device{fd: fd, name: d.strdup.Call(ffi.String(name))}
	}
	d.devices[handle].refs++
	*ffi.At[uint32](a[1]), *ffi.At[uint32](a[2]), *ffi.At[uintptr](a[3]) = driverMajor, driverMinor, handle
	return 0, nil
}

func (d *libdrm) deinitialize(dev *device, a args) (uintptr, error) {
	if dev.refs--; dev.refs > 0 {
		return 0, nil
	}
	delete(d.devices, a[0])
	d.free.Call(ffi.Int(dev.name))
	return 0, d.machine.CloseFD(dev.fd)
}

func (d *libdrm) queryGPU(dev *device, a args) (uintptr, error) {
	info, err := kfd.QueryDevice(d.machine, dev.fd)
	*ffi.At[gpuInfo](a[1]) = gpuInfo{DeviceID: info.DeviceID, Family: info.Family, Flags: info.Flags, CounterKHz: info.CounterKHz}
	return 0, err
}

func (d *libdrm) importBuffer(dev *device, a args) (uintptr, error) {
	if a.int(1) != handleDMABuf {
		return 0, unix.ENOSYS
	}
	size, err := unix.Seek(a.int(2), 0, io.SeekEnd)
	if err != nil {
		return 0, err
	}
	prime := kfd.PrimeFDToHandleArgs{FD: int32(a[2])}
	if err := kfd.Call(d.machine, dev.fd, &prime); err != nil {
		return 0, err
	}
	handle := a[0]<<32 | uintptr(prime.Handle)
	if d.buffers[handle] == nil {
		d.buffers[handle] = &buffer{device: dev, gem: prime.Handle, size: uint64(size)}
	}
	d.buffers[handle].refs++
	*ffi.At[importResult](a[3]) = importResult{Buffer: handle, Size: uint64(size)}
	return 0, nil
}

func exportBuffer(b *buffer, a args) (uintptr, error) {
	if a.int(1) != handleKMS {
		return 0, unix.ENOSYS
	}
	*ffi.At[uint32](a[2]) = b.gem
	return 0, nil
}

func (d *libdrm) freeBuffer(b *buffer, a args) (uintptr, error) {
	if b.refs--; b.refs > 0 {
		return 0, nil
	}
	delete(d.buffers, a[0])
	var err error
	if b.mapping != 0 {
		err = unix.MunmapPtr(unsafe.Pointer(ffi.At[byte](b.mapping)), uintptr(b.size))
	}
	return 0, errors.Join(err, kfd.Call(d.machine, b.device.fd, &kfd.GEMCloseArgs{Handle: b.gem}))
}

// mapOnGPU ignores the permissions that it is given, as the real one does.
func (d *libdrm) mapOnGPU(b *buffer, a args) (uintptr, error) {
	page := uintptr(os.Getpagesize())
	return 0, kfd.Call(d.machine, b.device.fd, &kfd.GEMVAArgs{
		Handle: b.gem, Operation: kfd.VAOperation(a[5]), Flags: kfd.VAReadable | kfd.VAWritable | kfd.VAExecutable,
		Offset: uint64(a[1]), Size: uint64((a[2] + page - 1) &^ (page - 1)), Address: uint64(a[3]),
	})
}

func (d *libdrm) mapOnCPU(b *buffer, a args) (uintptr, error) {
	if b.mapping == 0 {
		place := kfd.GEMMmapArgs{HandleOrOffset: uint64(b.gem)}
		err := kfd.Call(d.machine, b.device.fd, &place)
		if err == nil {
			b.mapping, err = d.machine.Mmap(0, uintptr(b.size), kfd.ProtRead|kfd.ProtWrite, b.device.fd, place.HandleOrOffset)
		}
		if err != nil {
			return 0, err
		}
	}
	*ffi.At[uintptr](a[1]) = b.mapping
	return 0, nil
}
