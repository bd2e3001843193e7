//go:build linux

package native

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/amd/hsa/discovery"
	"github.com/gohal/gohal/internal/amd/kfd"
)

// processes holds a *process for each kfd.System.
var processes sync.Map

// process is this process as one kernel knows it. Each step of setting it up is recorded as it
// succeeds, so that an Open that failed half way can be made again.
type process struct {
	sys kfd.System
	// fd is /dev/kfd, or -1. It does not change while there are sessions.
	fd int
	// queueIDs counts the queues that were ever made.
	queueIDs atomic.Uint64

	mu sync.Mutex // guards what follows, and what devices set up lazily
	// acquired only grows.
	acquired []*device
	// eventPage holds the mailboxes. The kernel owns it once eventPageSet.
	eventPage    *block
	eventPageSet bool
	enabled      bool
	// shared runs while there are sessions.
	shared   *monitor
	sessions int
}

// device is a GPU whose address space this process holds. Of its description, only what the
// environment cannot change is to be used.
type device struct {
	discovery.GPU
	render    int
	apertures kfd.Apertures
	// registers are those that flush the host's writes to VRAM, if there is need and a way.
	registers   *block
	doorbells   *span
	support     *support
	clock       hsa.Clock
	ledger      hsa.ScratchLedger
	cooperative cooperativeSlot
	// queues holds those that have an account. The lock of ledger guards it.
	queues []*queue
	// fault is the page fault or reset after which the kernel runs none of this process's queues here.
	fault atomic.Pointer[hal.FaultError]
}

func processOf(sys kfd.System) *process {
	p, _ := processes.LoadOrStore(sys, &process{sys: sys, fd: -1})
	return p.(*process)
}

// Release gives up what outlives the Runtimes of sys, all of which are closed. It is for a System
// that is about to end: no Runtime can be opened on it afterwards.
func Release(sys kfd.System) error {
	entry, ok := processes.Load(sys)
	if !ok {
		return nil
	}
	p := entry.(*process)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.sessions > 0 {
		return fmt.Errorf("%w: %d native runtimes are still open", hal.ErrState, p.sessions)
	}
	if !processes.CompareAndDelete(sys, p) {
		return nil
	}
	var errs []error
	if p.eventPageSet {
		errs = append(errs, p.eventPage.release())
	} else {
		errs = append(errs, p.eventPage.free())
	}
	for _, d := range p.acquired {
		if d.support != nil {
			errs = append(errs, d.support.code.free())
		}
		errs = append(errs, d.registers.free(), d.doorbells.release(), sys.CloseFD(d.render))
	}
	if p.fd >= 0 {
		errs = append(errs, sys.CloseFD(p.fd))
	}
	return errors.Join(errs...)
}

// join begins a session on gpus.
func (p *process) join(gpus []discovery.GPU) ([]*device, *monitor, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.openDriver(); err != nil {
		return nil, nil, err
	}
	devices := make([]*device, len(gpus))
	for i, g := range gpus {
		var err error
		if devices[i], err = p.attach(g); err != nil {
			return nil, nil, fmt.Errorf("the GPU at %s: %w", g.PCI, err)
		}
	}
	if err := p.enableExceptions(); err != nil {
		return nil, nil, err
	}
	if p.sessions == 0 {
		monitor, err := startMonitor(p)
		if err != nil {
			return nil, nil, err
		}
		p.shared = monitor
	}
	p.shared.watchDevices(slices.Clone(p.acquired))
	p.sessions++
	return devices, p.shared, nil
}

// openDriver sets p.fd, once. It needs mu.
func (p *process) openDriver() error {
	if p.fd >= 0 {
		return nil
	}
	fd, err := p.sys.Open(kfd.DevicePath)
	if err == nil {
		p.fd = fd
	}
	return err
}

// leave ends a session.
func (p *process) leave() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.sessions--; p.sessions > 0 {
		return nil
	}
	return p.shared.stop()
}

// attach makes a GPU ready for memory and signals.
func (p *process) attach(g discovery.GPU) (*device, error) {
	d, err := p.acquire(g)
	if err != nil {
		return nil, err
	}
	if d.apertures.GPUID == 0 {
		policy := kfd.SetMemoryPolicyArgs{
			GPUID: d.DriverID, DefaultPolicy: kfd.CachePolicyNoncoherent, AlternatePolicy: kfd.CachePolicyCoherent,
		}
		if err := kfd.Call(p.sys, p.fd, &policy); err != nil {
			return nil, err
		}
		if d.apertures, err = p.aperturesOf(d.DriverID); err != nil {
			return nil, err
		}
	}
	if d.HostVisible && d.registers == nil {
		// A virtual function has no such registers, and the kernel says so with ENOMEM.
		d.registers, err = p.allocate(d, kfd.PageSize, kfd.MemMMIORemap|kfd.MemWritable|kfd.MemCoherent)
		if err != nil && !errors.Is(err, syscall.ENOMEM) {
			return nil, err
		}
	}
	if p.eventPage == nil {
		if p.eventPage, err = p.allocate(d, kfd.EventPageSize, residentMemory); err != nil {
			return nil, err
		}
	}
	return d, p.eventPage.grant(d)
}

func (p *process) acquire(g discovery.GPU) (*device, error) {
	for _, d := range p.acquired {
		if d.DriverID == g.DriverID {
			return d, nil
		}
	}
	render, err := p.sys.Open(kfd.RenderPath(g.RenderMinor))
	if err != nil {
		return nil, err
	}
	if err := kfd.Call(p.sys, p.fd, &kfd.AcquireVMArgs{RenderFD: uint32(render), GPUID: g.DriverID}); err != nil {
		return nil, errors.Join(blameOtherRuntime(err, syscall.EBUSY), p.sys.CloseFD(render))
	}
	d := &device{GPU: g, render: render}
	d.clock.Hz, d.clock.Read = 1000*uint64(g.ClockKHz), func(uint64) (hsa.Reading, error) { return p.readClock(d) }
	p.acquired = append(p.acquired, d)
	return d, nil
}

// blameOtherRuntime explains err if it is taken, the errno for something that a process has once.
func blameOtherRuntime(err error, taken syscall.Errno) error {
	if !errors.Is(err, taken) {
		return err
	}
	return fmt.Errorf("%w: another HSA runtime has used the GPU in this process, so use %s (%w)", hal.ErrState, needROCr, err)
}

func (p *process) aperturesOf(gpuID uint32) (kfd.Apertures, error) {
	var args kfd.GetProcessAperturesArgs
	if err := kfd.Call(p.sys, p.fd, &args); err != nil {
		return kfd.Apertures{}, err
	}
	var pin runtime.Pinner
	defer pin.Unpin()
	all := make([]kfd.Apertures, args.Count)
	args.Apertures = kfd.Address(&pin, all)
	if err := kfd.Call(p.sys, p.fd, &args); err != nil {
		return kfd.Apertures{}, err
	}
	for _, a := range all {
		if a.GPUID == gpuID {
			return a, nil
		}
	}
	return kfd.Apertures{}, fmt.Errorf("%w: the kernel gives this process no addresses on it", hal.ErrNoDevice)
}

// hearsTraps reports whether the kernel tells a queue of its waves' traps.
func (p *process) hearsTraps() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.enabled
}

// enableExceptions asks for queue errors to come through the save area, where firmware can do that.
func (p *process) enableExceptions() error {
	if p.enabled || slices.ContainsFunc(p.acquired, func(d *device) bool { return d.Capability&kfd.CapDebugFirmware == 0 }) {
		return nil
	}
	err := kfd.Call(p.sys, p.fd, &kfd.RuntimeEnableArgs{Mode: kfd.RuntimeEnableMode})
	p.enabled = err == nil
	return blameOtherRuntime(err, syscall.EBUSY)
}

// undo makes an ioctl that releases something, and reports whether that happened. As giving up
// would leak, it tries a second time; the first failure is reported all the same.
func undo[T any, P kfd.Args[T]](sys kfd.System, fd int, args P) (done bool, err error) {
	err = kfd.Call(sys, fd, args)
	return err == nil || kfd.Call(sys, fd, args) == nil, err
}
