package cp

import (
	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/bounds"
	"github.com/gohal/gohal/internal/sim/gpumem"
	"github.com/gohal/gohal/internal/sim/isa"
)

// prepareChecks gives a user's kernel the machine's checks, and what they need to know of its buffers.
func (e *aqlEngine) prepareChecks(d *dispatch, view *gpumem.View) {
	system, l := e.gpu.system, &d.launch
	if d.user != nil || system.options.CheckEveryKernel {
		l.Checks = system.options.Checks
	}
	if l.Checks.Has(access.CheckBounds) && d.user != nil {
		check := system.options.Checker.Dispatch(d.args[:min(len(d.args), int(d.user.ArgumentBytes))], e.ownMemory(d, view)...)
		l.Check = system.ServiceMemory.allow(check)
	}
	if l.Checks.Has(access.CheckRace) {
		// The device libraries read a link that another wave may be changing, and a slab's header with no acquire.
		l.MayRace = system.ServiceMemory.IsShared
		l.Locator = new(isa.Locator)
	}
	if l.Checks.Has(access.CheckUninitialized) {
		l.Unwritten = system.Unwritten.Snapshot()
	}
}

// markWritten marks what a kernel wrote in the buffers that it did not follow by itself.
func (e *aqlEngine) markWritten(d *dispatch) {
	if !e.gpu.system.options.Checks.Has(access.CheckUninitialized) {
		return
	}
	buffers := e.gpu.system.Unwritten.Snapshot().Without(d.launch.Unwritten)
	for _, a := range e.accesses.Accesses {
		if a.Kind != access.Read {
			buffers.Write(a.Addr, a.Addr+a.Size)
		}
	}
}

// ownMemory returns what a kernel may use beside buffers.
func (e *aqlEngine) ownMemory(d *dispatch, view *gpumem.View) []bounds.Range {
	const loadWidth = 64 // a wide scalar load may reach past the last argument
	own := []bounds.Range{
		{Addr: d.launch.Kernarg, Size: uint64(len(d.args)) + loadWidth},
		{Addr: d.launch.Packet, Size: packetSize},
		{Addr: d.launch.Queue, Size: QueueDescriptorSize},
	}
	if code := view.Find(d.launch.Descriptor); code != nil {
		own = append(own, bounds.Range{Addr: code.Addr, Size: code.Size})
	}
	return own
}
