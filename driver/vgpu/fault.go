package vgpu

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/hsa"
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
	r.Runtime.OnFault(func(gpu int, fault *hal.FaultError) { handle(gpu, r.complete(fault)) })
}

func (r *runtime) NewQueue(config hsa.QueueConfig) (hsa.Queue, error) {
	handle := config.OnError
	config.OnError = func(fault *hal.FaultError) { handle(r.complete(fault)) }
	return r.Runtime.NewQueue(config)
}

func (r *runtime) complete(reported *hal.FaultError) *hal.FaultError {
	cause := r.machine.LastFault()
	if cause == nil {
		return reported
	}
	fault := *reported
	fault.Detail = cause.Err.Error()
	if _, ok := errors.AsType[*coherence.Report](cause); ok {
		fault.Kind = hal.FaultCheck
	}
	stop, ok := errors.AsType[*isa.Fault](cause)
	if !ok {
		return &fault
	}
	if stop.Access.Size != 0 {
		fault.Address = stop.Access.Addr
	}
	if stop.Kind == isa.FaultCheck {
		fault.Kind = hal.FaultCheck
	}
	if stop.PC != 0 {
		// The site says the rest.
		if fault.Detail = stop.Kind.String(); stop.Err != nil {
			fault.Detail = stop.Err.Error()
		}
		fault.Site = &hal.FaultSite{
			Kernel: cmp.Or(cause.KernelName, "a kernel of the driver's"), Offset: stop.Offset,
			Instruction: strings.TrimSpace(fmt.Sprintf("%s %08x", stop.Mnemonic, stop.Encoding)),
			Group:       stop.Workgroup, WorkItem: stop.WorkItem,
		}
	}
	return &fault
}
