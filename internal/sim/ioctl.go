package sim

import (
	"fmt"
	"syscall"
	"unsafe"

	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/sim/hostos"
)

var errClosed = refuse(syscall.ENODEV, "the virtual machine is closed")

// refuse returns an errno with the reason that Linux would at most have logged.
func refuse(errno syscall.Errno, format string, args ...any) error {
	return fmt.Errorf("%w: %s", errno, fmt.Sprintf(format, args...))
}

// handler serves one ioctl. On /dev/kfd, render is nil.
type handler struct {
	request kfd.Request
	serve   func(m *Machine, render *gpu, arg []byte) error
}

// unlocked makes a handler that does not hold Machine.mu. As Linux does, it works on a copy of the
// argument, padded with zeros or cut short if the caller's version has another size.
func unlocked[T any, P kfd.Args[T]](serve func(*Machine, *gpu, P) error) handler {
	return handler{P(nil).Request(), func(m *Machine, render *gpu, arg []byte) error {
		var args T
		raw := unsafe.Slice((*byte)(unsafe.Pointer(&args)), unsafe.Sizeof(args))
		copy(raw, arg)
		defer func() { copy(arg, raw) }()
		return serve(m, render, &args)
	}}
}

// onRenderNode makes a handler that holds Machine.mu.
func onRenderNode[T any, P kfd.Args[T]](serve func(*Machine, *gpu, P) error) handler {
	return unlocked(func(m *Machine, render *gpu, args P) error {
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.closed {
			return errClosed
		}
		return serve(m, render, args)
	})
}

// onKFD makes a handler that holds Machine.mu.
func onKFD[T any, P kfd.Args[T]](serve func(*Machine, P) error) handler {
	return onRenderNode(func(m *Machine, _ *gpu, args P) error { return serve(m, args) })
}

// onEvents makes a handler that needs only the events, so that it can block and never is blocked.
func onEvents[T any, P kfd.Args[T]](serve func(*eventTable, P) error) handler {
	return unlocked(func(m *Machine, _ *gpu, args P) error { return serve(&m.events, args) })
}

var handlers = byRequest(
	onKFD((*Machine).getVersion),
	onKFD((*Machine).getClockCounters),
	onKFD((*Machine).getProcessApertures),
	onKFD((*Machine).getTileConfig),
	onKFD((*Machine).acquireVM),
	onKFD((*Machine).setMemoryPolicy),
	onKFD((*Machine).setScratchBackingVA),
	onKFD((*Machine).setTrapHandler),
	onKFD((*Machine).setXNACKMode),
	onKFD((*Machine).runtimeEnable),
	onKFD((*Machine).debugTrap),

	onKFD((*Machine).allocMemory),
	onKFD((*Machine).freeMemory),
	onKFD((*Machine).mapMemory),
	onKFD((*Machine).unmapMemory),
	onKFD((*Machine).availableMemory),
	onKFD((*Machine).exportDMABuf),
	onKFD((*Machine).getDMABufInfo),
	onKFD((*Machine).importDMABuf),
	handler{kfd.SVM, (*Machine).svm},

	onKFD((*Machine).createQueue),
	onKFD((*Machine).destroyQueue),
	onKFD((*Machine).updateQueue),
	onKFD((*Machine).setCUMask),
	onKFD((*Machine).allocQueueGWS),

	onKFD((*Machine).createEvent),
	onEvents((*eventTable).destroy),
	onEvents((*eventTable).set),
	onEvents((*eventTable).reset),
	unlocked((*Machine).waitEvents),

	onRenderNode((*Machine).drmVersion),
	onRenderNode((*Machine).gpuInfo),
	onRenderNode((*Machine).primeFDToHandle),
	onRenderNode((*Machine).gemClose),
	onRenderNode((*Machine).gemMmap),
	onRenderNode((*Machine).gemMetadata),
	onRenderNode((*Machine).gemVA),
)

func byRequest(list ...handler) map[kfd.Request]handler {
	table := make(map[kfd.Request]handler, len(list))
	for _, h := range list {
		table[h.request] = h
	}
	return table
}

// Ioctl implements [kfd.System]. Its error is always a bare or wrapped [syscall.Errno].
func (m *Machine) Ioctl(fd int, req kfd.Request, arg unsafe.Pointer) error {
	if m.config.Intercept == nil {
		return m.ioctl(fd, req, arg)
	}
	return m.config.Intercept(req.Canonical(), arg, func() error { return m.ioctl(fd, req, arg) })
}

func (m *Machine) ioctl(fd int, req kfd.Request, arg unsafe.Pointer) error {
	m.countIoctl(req)
	node := m.nodes.lookup(fd)
	h, known := handlers[req.Canonical()]
	switch {
	case node == nil:
		return errNotOurs(fd)
	case node.path == npuPath:
		return npuIoctl(req)
	case req.OfRenderNode() != (node.gpu != nil):
		return refuse(syscall.ENOTTY, "%s has no ioctl %s", node.path, req)
	case !known:
		return refuse(syscall.EINVAL, "the virtual GPU has no ioctl %s", req)
	case arg == nil:
		return refuse(syscall.EFAULT, "%s has no argument", req)
	}
	if err := m.checkVersion(req); err != nil {
		return err
	}
	// A process that calls the driver is about to use its queues, or waits for them.
	m.processors.Wake()
	return h.serve(m, node.gpu, unsafe.Slice((*byte)(arg), req.Size()))
}

// userSlice returns the array that a field of an argument points to.
func userSlice[T any](addr uint64, count uint32) ([]T, error) {
	var element T
	if size := uint64(count) * uint64(unsafe.Sizeof(element)); !hostos.Usable(addr, size) {
		return nil, refuse(syscall.EFAULT, "no array of %d bytes at %#x", size, addr)
	}
	return hostos.Slice[T](addr, int(count)), nil
}

// copyOut fills the caller's size bytes at addr with value, cut short or padded with zeros.
func copyOut[T any](addr uint64, size uint32, value *T) error {
	result, err := userSlice[byte](addr, size)
	clear(result)
	copy(result, unsafe.Slice((*byte)(unsafe.Pointer(value)), unsafe.Sizeof(*value)))
	return err
}
