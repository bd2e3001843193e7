package cp

import (
	"math/rand/v2"
	"sync/atomic"
	"unsafe"

	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/coherence"
	"github.com/gohal/gohal/internal/sim/gpumem"
	"github.com/gohal/gohal/internal/sim/hostos"
)

const packetSize = uint64(unsafe.Sizeof(aql.Packet{}))

// maxOverlap is how many dispatches of one queue can be in flight. The smallest ring holds more.
const maxOverlap = 8

// Compute is what an AQL queue has beside its ring.
type Compute struct {
	Descriptor     *aql.Queue
	DescriptorAddr uint64
	SaveArea       uint64
}

// aqlEngine launches packets in order. The dispatches in flight then run one at a time, in a seeded
// order, when the next packet must wait for them or there is none.
type aqlEngine struct {
	*Queue
	Compute
	slots  []aql.Packet
	random *rand.Rand

	packet     aql.Packet // the next one, as it was when its header was first seen valid
	fetched    bool
	met        [5]bool // which of its signals have been seen at zero
	read       uint64  // the read index
	inFlight   []*dispatch
	scratch    scratchState
	reclaim    reclaim
	lastKernel kernelLookup
	skipped    skippedKernel

	accesses  access.Footprint // for reuse
	footprint coherence.Footprint
}

// NewAQLQueue starts a compute queue.
func (g *GPU) NewAQLQueue(ring Ring, compute Compute) *Queue {
	q := g.newQueue(ring, g.cache)
	q.engine = &aqlEngine{
		Queue:   q,
		Compute: compute,
		slots:   hostos.Slice[aql.Packet](hostos.Address(ring.Data), len(ring.Data)/int(packetSize)),
		read:    q.next,
		random:  rand.New(rand.NewPCG(g.system.options.Seed, uint64(ring.ID))),
	}
	g.system.add(q)
	return q
}

func (e *aqlEngine) slot(index uint64) *aql.Packet { return &e.slots[index&uint64(len(e.slots)-1)] }

func (e *aqlEngine) step(patient bool) (outcome, error) {
	if e.scratch != scratchSettled {
		return e.awaitScratch()
	}
	ready := e.fetch()
	if len(e.inFlight) > 0 && (!ready || e.packet.Header&aql.Barrier != 0 || len(e.inFlight) == maxOverlap) {
		return e.finishOne(patient)
	}
	if !ready {
		e.freeSlots()
		return waiting, nil
	}
	if err := e.checkPacket(); err != nil {
		return waiting, err
	}
	if e.packet.Header.Type() == aql.TypeDispatch {
		return e.launch(patient)
	}
	// Other packets hold back the ones after them, but may overtake the ones before.
	if len(e.inFlight) > 0 && e.random.IntN(len(e.inFlight)+1) > 0 {
		return e.finishOne(patient)
	}
	done, err := e.control()
	if done || err != nil {
		return advanced, err
	}
	if len(e.inFlight) > 0 {
		return e.finishOne(patient)
	}
	e.freeSlots()
	return waiting, nil
}

// fetch reports whether the next packet can start. It takes its copy of the packet as soon as the
// header is valid, but waits for a doorbell, without which hardware assures no progress.
func (e *aqlEngine) fetch() bool {
	rung := e.rung()
	if !e.fetched && (rung || e.history != nil) {
		slot := e.slot(e.next)
		// Until a doorbell covers it, a slot of zeros is taken for one that was never written.
		if header := slot.LoadHeader(); header.Type() != aql.TypeInvalid && (rung || header != 0) {
			e.packet, e.fetched, e.met = *slot, true, [5]bool{}
			e.packet.Header = header
		}
	}
	return e.fetched && rung
}

func (e *aqlEngine) checkPacket() error {
	header := e.packet.Header
	if e.history != nil && *e.slot(e.next) != e.packet {
		return refuse(kfd.ExceptionPacketUnsupported, "the packet changed after its header was valid: write the header last")
	}
	if header.Acquire() > aql.ScopeSystem || header.Release() > aql.ScopeSystem {
		return refuse(kfd.ExceptionPacketUnsupported, "header %#04x has a reserved fence scope", uint16(header))
	}
	return nil
}

// started is a packet between its acquire and its release.
type started struct {
	header     aql.Header
	completion uint64
	startTime  uint64 // 0 unless it is timed
	order      coherence.Packet
}

// start makes the next packet's acquire fence and moves past it. Its slot is not yet free.
func (e *aqlEngine) start(s *started) {
	header := e.packet.Header
	s.header, s.completion = header, e.packet.Completion
	e.gpu.system.Ledger.Packet(header)
	if s.completion != 0 && e.Descriptor.Properties.Load()&aql.PropertyProfiling != 0 {
		s.startTime = Clock()
	}
	if e.history != nil {
		s.order = e.history.Launch(e.next, header&aql.Barrier != 0, coherence.Scope(header.Acquire()))
	}
	e.next++
	e.fetched = false
}

// complete makes a packet's release fence and gives its completion signal.
func (e *aqlEngine) complete(s *started) error {
	if e.history != nil {
		e.history.Complete(&s.order, coherence.Scope(s.header.Release()), s.completion != 0)
	}
	if s.completion == 0 {
		return nil
	}
	e.gpu.system.Ledger.Signals.Add(1)
	return e.gpu.addSignal(s.completion, -1, s.startTime)
}

// retire ends the next packet, which has no work left.
func (e *aqlEngine) retire() error {
	index := e.next
	var s started
	e.start(&s)
	e.freeSlots()
	if err := e.complete(&s); err != nil {
		return &Fault{Packet: index, Err: err}
	}
	return nil
}

func (e *aqlEngine) report(f *Fault, route Route) {
	exception := exceptionOf(f.Err)
	var err error
	if route == ByInactiveSignal {
		err = e.gpu.addSignal(e.Descriptor.InactiveSignal, inactiveCode(exception), 0)
	} else {
		err = e.reportInSaveArea(exception)
	}
	if err != nil {
		e.gpu.system.driver.PageFault(f) // the last way to keep the process from waiting for ever
	}
}

func (e *aqlEngine) reportInSaveArea(exception kfd.Exception) error {
	var header kfd.SaveAreaHeader
	space := &e.gpu.Space
	err := space.Use(e.SaveArea, uint64(unsafe.Sizeof(header)), access.PermRead, func(b []byte) {
		header = *hostos.As[kfd.SaveAreaHeader](b)
	})
	if err != nil {
		return err
	}
	// It is the kernel that writes the payload, at an address of the process.
	if header.ErrorPayload%8 != 0 || !hostos.Usable(header.ErrorPayload, 8) {
		return &gpumem.PageFault{Addr: header.ErrorPayload}
	}
	hostos.Slice[atomic.Uint64](header.ErrorPayload, 1)[0].Or(exception.Mask())
	e.gpu.system.driver.Interrupt(header.ErrorEventID)
	return nil
}
