package cp

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/coherence"
	"github.com/gohal/gohal/internal/sim/gpumem"
	"github.com/gohal/gohal/internal/sim/hostos"
	"github.com/gohal/gohal/internal/sim/isa"
)

const maxWorkgroupSize = 1024

// kernelDescriptor has the fields of LLVM's kernel_descriptor_t that a packet processor reads.
type kernelDescriptor struct {
	_           [2]uint32
	kernargSize uint32
	_           [11]uint32
	properties  uint16
	_           [3]uint16
}

const (
	descriptorSize = 64

	// Bits of kernelDescriptor.properties.
	wantsPacketPointer = 1 << 1
	wave32             = 1 << 10
)

// maxKernargs is how many bytes of a dispatch's arguments are watched.
const maxKernargs = 64 << 10

var errKernargsChanged = errors.New("the kernel's arguments changed while it was in flight: keep them until it completes")

// dispatch is a kernel in flight.
type dispatch struct {
	started
	index  uint64
	launch isa.Launch
	user   *UserKernel // or nil
	args   []byte      // as they were at launch; the kernel itself reads them later
	// holdsSlot is set for a kernel that reads its packet, or uses scratch, which a runtime may free
	// once the read index has passed. Other slots can be free from launch on.
	holdsSlot bool
	watchdog  watchdog
}

func (g *GPU) checkDispatch(p *aql.Dispatch) error {
	size := uint64(p.WorkgroupSize[0]) * uint64(p.WorkgroupSize[1]) * uint64(p.WorkgroupSize[2])
	switch {
	case p.Header.Setup()&3 == 0:
		return refuse(kfd.ExceptionPacketDimensions, "a dispatch has 1 to 3 dimensions, not 0")
	case size == 0 || size > maxWorkgroupSize:
		return refuse(kfd.ExceptionPacketWorkgroupSize, "workgroup %v must have 1 to %d work-items", p.WorkgroupSize, maxWorkgroupSize)
	case p.GroupSegmentSize > g.Chip.LDSBytes:
		return refuse(kfd.ExceptionPacketGroupSegment, "%d bytes of LDS asked for, of %d", p.GroupSegmentSize, g.Chip.LDSBytes)
	case p.KernelObject == 0 || p.KernelObject%descriptorSize != 0:
		return refuse(kfd.ExceptionPacketCode, "%#x is not the address of a kernel descriptor", p.KernelObject)
	}
	return nil
}

// launch starts the next packet, which is a dispatch.
func (e *aqlEngine) launch(patient bool) (outcome, error) {
	p, system, index := e.packet.Dispatch(), e.gpu.system, e.next
	user := system.UserKernels.lookup(p.KernelObject, &e.lastKernel)
	result, err := advanced, cmp.Or(e.gpu.checkDispatch(p), e.checkMask())
	switch {
	case err != nil:
	case user != nil && system.options.ExecOff:
		e.countSkipped(user)
		fallthrough
	case slices.Contains(p.GridSize[:], 0):
		system.dispatches.Add(1)
		return advanced, e.retire()
	case !patient:
		return needsTime, nil
	default:
		result, err = e.launchKernel(user)
	}
	if _, placed := errors.AsType[*Fault](err); err != nil && !placed {
		err = &Fault{Packet: index, Kernel: p.KernelObject, KernelName: user.name(), Err: err}
	}
	return result, err
}

func (e *aqlEngine) launchKernel(user *UserKernel) (outcome, error) {
	if e.gpu.processor == nil {
		return waiting, &packetError{kfd.ExceptionPacketCode, CheckExecutes(&e.gpu.Chip)}
	}
	p := e.packet.Dispatch()
	var kernel kernelDescriptor
	err := e.gpu.use(p.KernelObject, descriptorSize, access.PermRead, func(b []byte) {
		kernel = *hostos.As[kernelDescriptor](b)
	})
	if err != nil {
		return waiting, err
	}
	d := &dispatch{index: e.next, user: user, holdsSlot: kernel.properties&wantsPacketPointer != 0}
	var scratch isa.Scratch
	if p.PrivateSegmentSize > 0 {
		var taken bool
		if scratch, taken = e.takeScratch(p.PrivateSegmentSize, kernel.properties&wave32 != 0); !taken {
			return e.requestScratch(kernel.properties&wave32 != 0)
		}
		d.holdsSlot = true
	}
	d.launch = isa.Launch{
		Descriptor: p.KernelObject, Kernarg: p.KernargAddress, Queue: e.DescriptorAddr, DispatchID: e.next,
		Packet: e.ring.Addr + e.next*packetSize%uint64(len(e.ring.Data)),
		Grid:   p.GridSize, Workgroup: p.WorkgroupSize,
		GroupSegmentSize: p.GroupSegmentSize, PrivateSegmentSize: p.PrivateSegmentSize,
		LDSAperture: LDSAperture, ScratchAperture: ScratchAperture, Scratch: scratch,
		ComputeUnits: e.computeUnits.Load(), GWS: e.gws.Load(), Seed: e.gpu.system.options.Seed, Watchdog: &d.watchdog,
		Doorbell: e.ring.DoorbellID, Interrupt: e.gpu.system.interrupt,
	}
	e.countArguments(kernel.kernargSize)
	e.start(&d.started)
	if e.history != nil {
		e.history.NoteHostWrites(&d.order)
	}
	if err := e.fetchArguments(d, uint64(min(kernel.kernargSize, maxKernargs))); err != nil {
		return waiting, err
	}
	e.inFlight = append(e.inFlight, d)
	e.freeSlotsLate()
	return advanced, nil
}

// fetchArguments sets d.args, after the packet's acquire, and holds them to the memory model.
func (e *aqlEngine) fetchArguments(d *dispatch, size uint64) (breach error) {
	if size == 0 {
		return nil
	}
	need := access.PermRead
	if e.gpu.Chip.ExecutableKernargs && !e.gpu.system.options.Lenient {
		need |= access.PermExecute
	}
	err := e.gpu.Space.UseMapping(d.launch.Kernarg, size, need, func(m *gpumem.Mapping, b []byte) {
		if e.history != nil {
			breach = e.history.Arguments(e.gpu.span(m, d.launch.Kernarg, size), m.Host()+m.Size)
		}
		d.args = bytes.Clone(b)
	})
	if err != nil {
		return fmt.Errorf("fetching the kernel's arguments: %w", err)
	}
	return breach
}

// finishOne runs one of the dispatches in flight to its end.
func (e *aqlEngine) finishOne(patient bool) (outcome, error) {
	if !patient {
		return needsTime, nil
	}
	i := e.random.IntN(len(e.inFlight))
	d := e.inFlight[i]
	err := e.execute(d)
	if err == nil {
		e.inFlight = slices.Delete(e.inFlight, i, i+1)
		err = e.finish(d)
	}
	if err != nil {
		return waiting, &Fault{Packet: d.index, Kernel: d.launch.Descriptor, KernelName: d.user.name(), Err: err}
	}
	return advanced, nil
}

func (e *aqlEngine) finish(d *dispatch) error {
	if d.launch.PrivateSegmentSize == 0 {
		e.freeSlotsLate()
	} else if err := e.leaveScratch(); err != nil {
		return err
	}
	e.gpu.system.dispatches.Add(1)
	if d.completion != 0 {
		defer e.gpu.system.Wake() // other queues may be waiting for the signal
	}
	return e.complete(&d.started)
}

// execute runs a kernel, and holds what it did to the memory model.
func (e *aqlEngine) execute(d *dispatch) error {
	ctx, view := e.gpu.Space.Open(e.ctx)
	defer view.Close()
	d.launch.Memory, d.watchdog = view, watchdog{queue: e.Queue, dispatch: d}
	defer d.watchdog.Resumed()
	d.launch.Shootdown = &view.Shootdown
	e.prepareChecks(d, view)
	if d.startTime != 0 {
		d.startTime = Clock()
	}
	d.launch.Footprint = &e.accesses
	defer e.countAccesses(d, view)
	defer e.markWritten(d)
	if e.history == nil {
		return view.Explain(e.gpu.processor.Run(ctx, &d.launch))
	}
	e.history.Begin()
	err := view.Explain(e.gpu.processor.Run(ctx, &d.launch))
	if e.argsChanged(d) {
		err = errors.Join(errKernargsChanged, err)
	}
	if err != nil {
		e.history.Abort()
		return err
	}
	e.translateFootprint(d, view)
	return e.judge(d)
}

func (e *aqlEngine) argsChanged(d *dispatch) (changed bool) {
	if len(d.args) == 0 {
		return false
	}
	err := e.gpu.use(d.launch.Kernarg, uint64(len(d.args)), access.PermRead, func(b []byte) {
		changed = !bytes.Equal(b, d.args)
	})
	return changed || err != nil
}

// translateFootprint fills e.footprint from e.accesses.
func (e *aqlEngine) translateFootprint(d *dispatch, view *gpumem.View) {
	f := &e.footprint
	f.Reset()
	argsStart, argsEnd := d.launch.Kernarg, d.launch.Kernarg+uint64(len(d.args))
	for _, a := range e.accesses.Accesses {
		var list *[]coherence.Span
		switch {
		case e.gpu.system.ServiceMemory.IsShared(a):
			continue
		case a.Kind == access.Atomic:
			list = &f.Atomics
		case a.Kind == access.Write && a.Scope == access.ScopeCached:
			list = &f.Writes
		case a.Kind == access.Write:
			list = &f.WritesThrough
		case a.Scope == access.ScopeCached:
			list = &f.Reads
		default:
			continue
		}
		first, isArgs := len(*list), a.Addr < argsEnd && argsStart < a.Addr+a.Size
		if isArgs && a.Addr >= argsStart {
			a.Size = min(a.Size, argsEnd-a.Addr) // what a wide load takes of the next arguments is not used
		}
		*list = e.gpu.spans(*list, view, a.Addr, a.Size)
		for i := first; isArgs && i < len(*list); i++ {
			(*list)[i].Exposed, (*list)[i].BehindBAR = false, 0 // fetchArguments has seen to them
		}
	}
}
