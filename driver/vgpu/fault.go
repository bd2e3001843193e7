package vgpu

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/sim"
	"github.com/gohal/gohal/internal/sim/coherence"
	"github.com/gohal/gohal/internal/sim/isa"
)

// runtime adds to faults what the machine knows and the kernel's interface cannot carry.
type runtime struct {
	hsa.Runtime
	machine *sim.Machine
}

func (r *runtime) OnFault(handle func(int, *hal.FaultError)) {
	earlier := r.machine.LastFault()
	r.Runtime.OnFault(func(gpu int, fault *hal.FaultError) { handle(gpu, r.complete(fault, earlier)) })
}

func (r *runtime) NewQueue(config hsa.QueueConfig) (hsa.Queue, error) {
	handle, earlier := config.OnError, r.machine.LastFault()
	config.OnError = func(fault *hal.FaultError) { handle(r.complete(fault, earlier)) }
	return r.Runtime.NewQueue(config)
}

// complete adds the machine's last fault, unless that is still the earlier one: the
// runtime has faults of its own, and under ROCr the machine outlives its devices.
func (r *runtime) complete(reported *hal.FaultError, earlier *sim.Fault) *hal.FaultError {
	cause := r.machine.LastFault()
	if cause == earlier {
		return reported
	}
	fault := *reported
	fault.Detail = cause.Err.Error()
	if report, ok := errors.AsType[*coherence.Report](cause); ok {
		fault.Kind, fault.Detail = hal.FaultCheck, cause.Error()
		fault.Address, fault.AddressUnknown = report.Addr, false
	}
	stop, ok := errors.AsType[*isa.Fault](cause)
	if !ok {
		return &fault
	}
	if stop.Access.Size != 0 {
		fault.Address, fault.AddressUnknown = stop.Access.Addr, false
	}
	if stop.Kind == isa.FaultCheck {
		fault.Kind, fault.AddressUnknown = hal.FaultCheck, false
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
		fault.Site = &hal.FaultSite{
			Kernel: cmp.Or(cause.KernelName, "a kernel of the driver's"), Offset: stop.Offset,
			Instruction: strings.TrimSpace(fmt.Sprintf("%s %08x", stop.Mnemonic, stop.Encoding)),
			Group:       stop.Workgroup, WorkItem: stop.WorkItem,
		}
	}
	return &fault
}

// Load explains a failure of the kernel with which the native runtime copies code, on a queue of its own.
func (r *runtime) Load(gpu int, image []byte) (hsa.Module, error) {
	earlier := r.machine.LastFault()
	module, err := r.Runtime.Load(gpu, image)
	if cause := r.machine.LastFault(); err != nil && cause != earlier {
		err = fmt.Errorf("%w: %w", err, cause.Err)
	}
	return module, err
}
