package vgpu

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/sim"
	"github.com/gohal/gohal/internal/sim/coherence"
	"github.com/gohal/gohal/internal/sim/cp"
	"github.com/gohal/gohal/internal/sim/isa"
)

// runtime adds to faults what the machine knows and the kernel's interface cannot carry.
type runtime struct {
	hsa.Runtime
	machine *machine
	gpus    []hsa.GPU
	dma     dmaWatcher
	causes  causes
}

func (r *runtime) OnFault(handle func(int, *hal.FaultError)) {
	// Under ROCr the machine outlives its devices.
	earlier := r.machine.LastPageFault()
	r.Runtime.OnFault(func(gpu int, fault *hal.FaultError) {
		if cause := r.machine.LastPageFault(); cause != earlier {
			fault = r.complete(fault, cause)
		}
		handle(gpu, fault)
	})
}

func (r *runtime) NewQueue(config hsa.QueueConfig) (hsa.Queue, error) {
	var ring atomic.Uint64
	handle := config.OnError
	config.OnError = func(fault *hal.FaultError) {
		// The runtime has faults of its own, of which the machine knows nothing.
		if cause := r.machine.QueueFault(ring.Load()); cause != nil {
			fault = r.complete(fault, cause)
		}
		handle(fault)
	}
	q, err := r.Runtime.NewQueue(config)
	if errors.Is(err, hal.ErrUnsupported) && r.machine.unsupported != nil {
		return nil, r.machine.unsupported // The native runtime advises ROCr, which would not help.
	}
	if err == nil {
		ring.Store(q.Descriptor().BaseAddress)
	}
	if own := r.machine.Queue(ring.Load()); own != nil {
		r.dma.addQueue(own)
	}
	return q, err
}

// complete adds the machine's account to the runtime's. A finding is never confined: on hardware
// it could have damaged any memory.
func (r *runtime) complete(reported *hal.FaultError, cause *sim.Fault) *hal.FaultError {
	fault := *reported
	r.causes.add(&fault, cause)
	fault.Detail = cause.Err.Error()
	if errors.Is(cause, hal.ErrOutOfMemory) {
		fault.Kind = hal.FaultQueue
	}
	if report, ok := errors.AsType[*coherence.Report](cause); ok {
		fault.Kind, fault.Detail, fault.Confined = hal.FaultCheck, cause.Error(), false
		fault.Check, fault.Address, fault.AddressUnknown = hal.CheckConflict, report.Addr, false
	}
	kernels := &r.machine.kernels
	if conflict, ok := errors.AsType[*cp.Conflict](cause); ok {
		fault.Site = kernels.describe(cause.Kernel, cause.KernelName, conflict.Site)
		fault.Earlier = kernels.describe(conflict.OtherKernel, conflict.Other.Kernel, conflict.OtherSite)
	}
	stop, ok := errors.AsType[*isa.Fault](cause)
	if !ok {
		return &fault
	}
	if stop.Access.Size != 0 {
		fault.Address, fault.AddressUnknown = stop.Access.Addr, false
	}
	if stop.Kind == isa.FaultDeadlock {
		fault.Kind = hal.FaultDeadlock
	}
	if stop.Kind == isa.FaultCheck {
		fault.Kind, fault.AddressUnknown, fault.Confined = hal.FaultCheck, false, false
		fault.Check = hal.Check(stop.Finding.String())
	}
	if stop.PC != 0 {
		// The site says the rest.
		if fault.Detail = stop.Kind.String(); stop.Err != nil {
			fault.Detail = stop.Err.Error()
		}
		if stop.Kind == isa.FaultTrap && cause.KernelName == "" {
			// The driver's own kernels have no other trap.
			fault.Detail = "the counts of an indirect dispatch are past the device's limits"
		}
		fault.Site = kernels.describe(cause.Kernel, cause.KernelName, &stop.Site)
	}
	fault.Earlier = kernels.describe(cause.Kernel, cause.KernelName, stop.Earlier)
	return &fault
}

// Load explains a failure of the kernel with which the native runtime copies code, on a queue of its own.
// It also refuses the driver's own kernels, for fills and copies, on a chip that could not run them.
func (r *runtime) Load(gpu int, image []byte) (hsa.Module, error) {
	if r.machine.unsupported != nil {
		return nil, r.machine.unsupported
	}
	earlier := r.machine.LastFault()
	module, err := r.Runtime.Load(gpu, image)
	if err == nil {
		r.machine.Flushed(r.gpus[gpu].DriverID) // A ROCr that writes code with the CPU flushes by itself.
	}
	if cause := r.machine.LastFault(); errors.Is(err, hal.ErrDeviceLost) && cause != earlier && cause.KernelName == "" {
		err = fmt.Errorf("%w: %w", err, cause.Err)
	}
	return module, err
}
