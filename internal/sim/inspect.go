package sim

import (
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/sim/bounds"
	"github.com/gohal/gohal/internal/sim/cp"
	"github.com/gohal/gohal/internal/sim/unwritten"
)

// Fault is why a queue stopped, in more detail than the kernel's interface can carry.
type Fault = cp.Fault

// LastFault returns the latest fault, or nil. It is set before the process is told of that fault.
func (m *Machine) LastFault() *Fault { return m.lastFault.Load() }

// LastPageFault is like LastFault, for the faults that are reported as memory events.
func (m *Machine) LastPageFault() *Fault { return m.lastPageFault.Load() }

// Queue returns the queue whose ring is at an address, or nil.
func (m *Machine) Queue(ring uint64) *cp.Queue {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, q := range m.queues {
		if q.ring.Addr == ring {
			return q.Queue
		}
	}
	return nil
}

// QueueFault returns the fault of the queue whose ring is at an address, or nil.
func (m *Machine) QueueFault(ring uint64) *Fault {
	if q := m.Queue(ring); q != nil {
		return q.Fault()
	}
	return nil
}

// AddUserKernel says that the kernel descriptor at addr is the user's, not a runtime's or a
// driver's. [Config.ExecOff] and [Config.Checks] act on those alone, and reports use the name.
// The first argumentBytes of its arguments are the user's too.
func (m *Machine) AddUserKernel(addr uint64, name string, argumentBytes uint32) {
	m.processors.UserKernels.Add(addr, cp.UserKernel{Name: name, ArgumentBytes: argumentBytes})
}

// RemoveUserKernel undoes [Machine.AddUserKernel]. Call it before the code is unloaded.
func (m *Machine) RemoveUserKernel(addr uint64) { m.processors.UserKernels.Remove(addr) }

// AddServiceMemory is [cp.ServiceMemory.Add].
func (m *Machine) AddServiceMemory(r cp.ServiceRange) (remove func()) {
	return m.processors.ServiceMemory.Add(r)
}

// WatchDMA is [cp.DMAWatches.Watch].
func (m *Machine) WatchDMA(target, size uint64, take func(*Fault) bool) (end func()) {
	return m.processors.DMAWatches.Watch(target, size, take)
}

// LagAtScratchRequests is [cp.System.LagAtScratchRequests].
func (m *Machine) LagAtScratchRequests() { m.processors.LagAtScratchRequests() }

// Unwritten returns the record of the users' buffers that nobody has written yet.
func (m *Machine) Unwritten() *unwritten.Buffers { return &m.processors.Unwritten }

// Checker returns the record of users' buffers, or nil unless kernels are checked for mistakes.
func (m *Machine) Checker() *bounds.Checker { return m.checker }

// Live counts what a process holds in the driver. The event page, which cannot be freed, is left
// out, so a process that has cleaned up has the zero value.
type Live struct {
	Buffers     int
	Mappings    int // entries of the GPUs' page tables
	Events      int
	Queues      int
	Descriptors int // from Open, and not yet given to CloseFD
	VRAM        uint64
}

// Stats are a machine's counters.
type Stats struct {
	Live          Live
	ComputeQueues int    // ever created
	DMAQueues     int    // ever created
	Dispatches    uint64 // completed, whether run or not
}

// Stats returns the machine's counters.
func (m *Machine) Stats() Stats {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := Stats{ComputeQueues: m.computeQueuesMade, DMAQueues: m.dmaQueuesMade, Dispatches: m.processors.Dispatches()}
	if m.closed {
		return s
	}
	s.Live = Live{Buffers: len(m.buffers), Events: m.events.len(), Queues: len(m.queues), Descriptors: m.nodes.openCount()}
	for _, g := range m.gpus {
		s.Live.Mappings += g.Space.Len()
		s.Live.VRAM += g.vramUsed
	}
	if m.eventPage != nil {
		s.Live.Buffers--
	}
	if page := m.allocations[m.eventHandle]; page != nil {
		s.Live.Mappings -= len(page.mappings)
	}
	return s
}

// interruptHandler is the driver's side of the packet processors.
type interruptHandler struct{ m *Machine }

func (h interruptHandler) Interrupt(eventID uint32) { h.m.events.interrupt(eventID) }

func (h interruptHandler) Stopped(f *Fault) cp.Route {
	h.m.lastFault.Store(f)
	if h.m.runtimeEnabled.Load() {
		return cp.BySaveArea
	}
	return cp.ByInactiveSignal
}

// PageFault reports as Linux does from gfx9 on: ReadOnly marks any write, even to a page that is
// not mapped, and NoExecute is never set.
func (h interruptHandler) PageFault(f *Fault) {
	h.m.lastPageFault.Store(f)
	data := kfd.MemoryException{GPUID: f.GPUID, Imprecise: 1}
	if page := f.Page(); page != nil {
		data.Address, data.Imprecise = page.Addr&^(kfd.PageSize-1), 0
		if !page.Mapped {
			data.NotPresent = 1
		}
		if page.Write {
			data.ReadOnly = 1
		}
	}
	h.m.events.memoryFault(data)
}
