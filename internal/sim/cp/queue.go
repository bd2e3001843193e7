package cp

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/sim/coherence"
	"github.com/gohal/gohal/internal/sim/hostos"
	"github.com/gohal/gohal/internal/sim/isa"
)

// silent is in a doorbell that has not been rung since it was last looked at.
const silent = math.MaxUint64

// batchSize is how many packets of one queue the poller handles before it turns to the next.
const batchSize = 256

// Ring is the memory of a queue. It must stay mapped until the queue is destroyed.
type Ring struct {
	ID           uint32
	Addr         uint64
	Data         []byte // a power of two in length
	ReadPointer  *atomic.Uint64
	WritePointer *atomic.Uint64
	Doorbell     *atomic.Uint64
	DoorbellID   uint32 // its index in the process's page of doorbells
}

// outcome is how far an engine got.
type outcome uint8

const (
	waiting   outcome = iota // for the host or another queue
	advanced                 // by one packet or more
	needsTime                // the next packet is a kernel or a copy
)

// engine is the part of a queue that knows its packet format.
type engine interface {
	// step handles the next packet. It starts long work only if it is patient.
	step(patient bool) (outcome, error)
	// report tells the process of a fault that is no page fault.
	report(f *Fault, route Route)
	// suspend and resume are called as the queue leaves the hardware and comes onto it. Unlike
	// the others, they may overlap a step.
	suspend() error
	resume()
}

// Queue is a hardware queue.
type Queue struct {
	gpu     *GPU
	ring    Ring
	engine  engine
	history *coherence.Queue // nil if the memory model is off

	ctx     context.Context // ends when the queue stops
	cancel  context.CancelFunc
	stopped atomic.Bool
	paused  atomic.Bool
	fault   atomic.Pointer[Fault]
	// idleXCC is 1 more than the first XCC that the queue's mask leaves no compute unit, or 0.
	idleXCC      atomic.Uint32
	computeUnits atomic.Uint32           // that the mask leaves to a dispatch
	gws          atomic.Pointer[isa.GWS] // nil unless the queue owns that unit
	activity     activity

	// turn is held by the goroutine that is running the queue. It guards the rest, and the engine.
	turn  sync.Mutex
	next  uint64 // where the next packet is, in the units of the ring's pointers
	limit uint64 // the write pointer at the last doorbell
}

func (g *GPU) newQueue(ring Ring, cache *coherence.Cache) *Queue {
	q := &Queue{gpu: g, ring: ring, next: ring.ReadPointer.Load()}
	q.ctx, q.cancel = context.WithCancel(context.Background())
	if !g.system.options.ExecOff {
		q.history = g.system.model.NewQueue(cache, ring.ID)
	}
	ring.Doorbell.Store(silent)
	q.stopped.Store(g.evicted.Load())
	q.paused.Store(true)
	q.computeUnits.Store(g.Board.ComputeUnits)
	return q
}

// Suspend keeps the queue from taking further packets. A new queue is suspended.
func (q *Queue) Suspend() error {
	q.paused.Store(true)
	return q.engine.suspend()
}

// Resume lets the queue go on.
func (q *Queue) Resume() {
	q.engine.resume()
	q.paused.Store(false)
	q.gpu.system.Wake()
}

// SetMask takes note of a compute-unit mask, whose bits Linux deals out to the XCCs in turn. It
// bounds how many workgroups are resident. Every dispatch may still use all of the host's cores.
func (q *Queue) SetMask(mask []uint32) {
	units := make([]uint32, q.gpu.Board.XCCs)
	for unit := range min(q.gpu.Board.ComputeUnits, 32*uint32(len(mask))) {
		units[unit%q.gpu.Board.XCCs] += mask[unit/32] >> (unit % 32) & 1
	}
	q.idleXCC.Store(uint32(slices.Index(units, 0) + 1))
	// Workgroups are dealt out in turn too, so the XCC with the fewest units is full first.
	q.computeUnits.Store(slices.Min(units) * q.gpu.Board.XCCs)
}

// SetGWS gives the queue the global wave sync unit, or takes that away.
func (q *Queue) SetGWS(owns bool) {
	var unit *isa.GWS
	if owns {
		unit = new(isa.GWS)
	}
	q.gws.Store(unit)
}

// OwnsGWS reports whether the queue has that unit.
func (q *Queue) OwnsGWS() bool { return q.gws.Load() != nil }

// checkMask refuses to guess what hardware does with workgroups that are dealt to an XCC with no unit.
func (q *Queue) checkMask() error {
	if idle := q.idleXCC.Load(); idle != 0 {
		return refuse(kfd.ExceptionPacketUnsupported, "the queue's compute-unit mask leaves XCD %d with no unit; unit i is on XCD i mod %d", idle-1, q.gpu.Board.XCCs)
	}
	return nil
}

// ID returns the number by which a [Fault] names the queue.
func (q *Queue) ID() uint32 { return q.ring.ID }

// Fault returns why the queue has stopped, or nil. It is set before the process is told.
func (q *Queue) Fault() *Fault { return q.fault.Load() }

// Destroy stops the queue and what runs on it, and returns when nothing uses its memory.
func (q *Queue) Destroy() {
	q.Stop()
	q.gpu.system.remove(q)
	q.turn.Lock()
	defer q.turn.Unlock()
	if q.history != nil {
		q.history.Close()
	}
}

// Stopped reports whether the queue has faulted, or been stopped or destroyed.
func (q *Queue) Stopped() bool { return q.stopped.Load() }

// Stop ends the queue's work for good, and tells nobody.
func (q *Queue) Stop() {
	q.stopped.Store(true)
	q.cancel()
}

// rung reports whether a doorbell has covered the next packet. Polling can miss a doorbell's value,
// so the write pointer says how far it reaches.
func (q *Queue) rung() bool {
	if q.next >= q.limit && q.ring.Doorbell.Load() != silent {
		q.ring.Doorbell.Store(silent)
		if q.limit = q.ring.WritePointer.Load(); q.next < q.limit {
			q.gpu.system.Ledger.Doorbells.Add(1)
		}
	}
	return q.next < q.limit
}

// poll gives the queue a short turn, and reports whether it got on.
func (q *Queue) poll() bool {
	if !q.turn.TryLock() {
		return false
	}
	result := q.run(false)
	if result != needsTime {
		q.turn.Unlock()
		return result == advanced
	}
	q.activity.working.Store(true)
	q.gpu.system.running.Go(func() {
		for q.run(true) == advanced {
			q.gpu.system.Wake() // other queues may be waiting for this one
		}
		q.activity.working.Store(false)
		q.turn.Unlock()
		q.gpu.system.Wake()
	})
	return true
}

// run handles a batch of packets. It needs turn.
func (q *Queue) run(patient bool) outcome {
	result := waiting
	var err error
	crash := hostos.Guard(func() {
		for n := 0; n < batchSize && !q.stopped.Load() && !q.paused.Load(); n++ {
			var last outcome
			if last, err = q.engine.step(patient); last == waiting || err != nil {
				return
			}
			if result = last; last == needsTime {
				return
			}
		}
	})
	if err = errors.Join(err, crash); err != nil {
		q.fail(err)
		return waiting
	}
	if result != waiting {
		q.gpu.system.batches.Add(1)
	}
	return result
}

// fail stops the queue for good, and has the process told why.
func (q *Queue) fail(err error) {
	if q.stopped.Load() {
		return // it was stopped from outside, which is what ended its work
	}
	f, ok := errors.AsType[*Fault](err)
	if !ok {
		f = &Fault{Packet: q.next, Err: err}
	}
	f.GPUID, f.QueueID = q.gpu.ID, q.ring.ID
	q.fault.Store(f)
	q.Stop()
	driver := q.gpu.system.driver
	route := driver.Stopped(f)
	if f.Page() != nil {
		q.gpu.evict()
		driver.PageFault(f)
		return
	}
	if hostos.Guard(func() { q.engine.report(f, route) }) != nil {
		driver.PageFault(f)
	}
}
