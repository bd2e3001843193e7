package cp

import (
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"

	"github.com/gohal/gohal/internal/sim/coherence"
	"github.com/gohal/gohal/internal/sim/hostos"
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
	return q
}

// Pause keeps the queue from taking further packets, or lets it go on.
func (q *Queue) Pause(paused bool) { q.paused.Store(paused) }

// Destroy stops the queue and what runs on it, and returns when nothing uses its memory.
func (q *Queue) Destroy() {
	q.stop()
	q.gpu.system.remove(q)
	q.turn.Lock()
	defer q.turn.Unlock()
	if q.history != nil {
		q.history.Close()
	}
}

func (q *Queue) stop() {
	q.stopped.Store(true)
	q.cancel()
}

// rung reports whether a doorbell has covered the next packet. Polling can miss a doorbell's value,
// so the write pointer says how far it reaches.
func (q *Queue) rung() bool {
	if q.next >= q.limit && q.ring.Doorbell.Load() != silent {
		q.ring.Doorbell.Store(silent)
		q.limit = q.ring.WritePointer.Load()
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
	q.gpu.system.running.Go(func() {
		for q.run(true) == advanced {
			q.gpu.system.Wake() // other queues may be waiting for this one
		}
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
	f.GPUID, f.QueueID = q.gpu.id, q.ring.ID
	q.stop()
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
