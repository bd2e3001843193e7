package rocr

import (
	"errors"
	"fmt"
	"math"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/base/ffi"
)

type queue struct {
	closer
	session    *session
	gpu        *gpu
	address    uintptr
	descriptor *aql.Queue
	// doorbell is nil if software relays the packets: under a profiler that intercepts the queue, and
	// under WSL, where it takes a call to Windows though the signal looks the same.
	doorbell *uint64
	errors   route
	account  *hsa.ScratchAccount
	isKept   bool // it is a use of gpu.keptQueue
}

var _ hsa.RelayedQueue = (*queue)(nil)

// NewQueue implements [hsa.Runtime].
func (r *client) NewQueue(config hsa.QueueConfig) (hsa.Queue, error) {
	g, err := r.gpu(config.GPU)
	if err != nil {
		return nil, err
	}
	if err := r.faults.check(); err != nil {
		return nil, err
	}
	if n := config.Packets; n <= 0 || n > math.MaxInt32 || n&(n-1) != 0 {
		return nil, fmt.Errorf("%w: a ring of %d packets, which is not a power of two", hal.ErrInvalidArgument, n)
	}
	if config.Cooperative && !g.Cooperative {
		return nil, &hal.UnsupportedError{Feature: "a cooperative queue", Need: hsa.NeedCooperative}
	}
	q := &queue{session: r.session, gpu: g}
	q.errors = queueCallback.add(func(s uintptr) {
		if config.OnError != nil {
			fault := r.api.queueFault(status(s))
			fault.Confined = fault.Confined && config.Dedicated
			config.OnError(fault)
		}
	})
	if err := q.create(config); err != nil {
		q.errors.remove()
		return nil, fmt.Errorf("creating a queue of %d packets on GPU %d: %w", config.Packets, config.GPU, err)
	}
	q.descriptor, q.release = ffi.At[aql.Queue](q.address), q.destroy
	g.ledger.Lock()
	q.account, g.queues = g.ledger.Open(q, q.descriptor, g.scratch.XCCs, config), append(g.queues, q)
	g.ledger.Unlock()
	if bell := doorbellOf(q.address); bell.Kind == aql.SignalDoorbell && !r.wsl {
		q.doorbell = ffi.At[uint64](uintptr(bell.Load()))
	}
	err = errors.Join(r.api.time.do(ffi.Int(q.address), ffi.Int(1)), q.setPriority(config.Priority), q.setMask(config.ComputeUnits))
	if err != nil {
		return nil, errors.Join(err, q.Close())
	}
	return q, nil
}

func (q *queue) create(config hsa.QueueConfig) (err error) {
	s, g := q.session, q.gpu
	g.creating.Lock()
	defer g.creating.Unlock()
	// A ROCr with assertions aborts if the kernel refuses a queue. The first brings one of its own along.
	if err := s.checkRoom(g, 2*g.queueVRAM); err != nil {
		return err
	}
	s.expectReserve(g)
	kind := queueMultiProducer
	if config.Cooperative {
		if q.address, q.isKept = g.keptQueue, g.keptQueue != 0; q.isKept {
			return nil
		}
		kind = queueCooperative // ROCr counts the uses of its one such queue, and ignores the size and the callback.
	}
	// With no segment sizes, scratch is allocated when a kernel first needs it.
	q.address, err = get[uintptr](s.api.createQueue, ffi.Int(g.agent), ffi.Int(config.Packets), ffi.Int(kind),
		q.errors.function(), q.errors.data(), ffi.Arg{}, ffi.Arg{})
	if err == nil && config.Cooperative && !s.wsl && doorbellOf(q.address).Kind != aql.SignalDoorbell {
		g.keptQueue, q.isKept = q.address, true
	}
	return s.explainRefusal(g, 0, err)
}

func (g *gpu) keepsQueue() bool {
	g.creating.Lock()
	defer g.creating.Unlock()
	return g.keptQueue != 0
}

func doorbellOf(queue uintptr) *aql.Signal {
	return ffi.At[aql.Signal](uintptr(ffi.At[aql.Queue](queue).DoorbellSignal))
}

// explainRefusal is for the error of a call that makes a queue, as loading and copying do at first,
// and that takes size bytes of g's memory besides. ROCr calls any refused queue a lack of resources,
// which counts as a lack of memory only if the GPU or the host is nearly full.
func (s *session) explainRefusal(g *gpu, size int64, err error) error {
	if !statusOutOfResources.is(err) || s.available(g) < size+blockSize {
		return err
	}
	probe, hostErr := s.allocateHost(g.nearest.fine, size+g.saveArea+2*blockSize, 0)
	if hostErr != nil {
		return fmt.Errorf("the host is short of memory: %w", err)
	}
	return errors.Join(fmt.Errorf("the GPU has free memory, so the kernel probably refused a queue: "+
		"it and ROCr may disagree on the size of the context save area (update both), "+
		"the GPU may have no queue left, or the host may be short of memory (%s)", err.Error()), probe.Close())
}

func (q *queue) setPriority(p hal.Priority) error {
	if p == hal.PriorityNormal {
		return nil
	}
	priority := priorityHigh
	if p < hal.PriorityNormal {
		priority = priorityLow
	}
	return q.session.api.setPriority.do(ffi.Int(q.address), ffi.Int(priority))
}

func (q *queue) setMask(mask []uint32) error {
	if len(mask) == 0 {
		return nil
	}
	// Releases without this attribute know no chip with several XCDs.
	if xcds, err := get[uint32](q.session.api.agentInfo, ffi.Int(q.gpu.agent), ffi.Int(agentXCCs)); err == nil && xcds > 1 {
		mask = hsa.SpreadMask(mask, int(xcds))
	}
	err := q.session.api.setMask.do(ffi.Int(q.address), ffi.Int(32*len(mask)), ffi.Slice(mask))
	switch {
	case statusMaskReduced.is(err): // HSA_CU_MASK has the last word.
		return nil
	case statusInvalidArgument.is(err):
		return fmt.Errorf("from gfx10 on, a mask must take compute units in pairs: %w", err)
	default:
		return err
	}
}

// Ring implements [hsa.Queue].
func (q *queue) Ring() []aql.Packet {
	return ffi.Array[aql.Packet](uintptr(q.descriptor.BaseAddress), int(q.descriptor.Size))
}

// Descriptor implements [hsa.Queue].
func (q *queue) Descriptor() *aql.Queue { return q.descriptor }

// Relayed implements [hsa.RelayedQueue].
func (q *queue) Relayed() bool { return q.doorbell == nil }

// Doorbell implements [hsa.Queue].
func (q *queue) Doorbell(index uint64) {
	if q.doorbell == nil {
		q.session.api.storeSignal.Call(ffi.Int(q.descriptor.DoorbellSignal), ffi.Int(index))
		return
	}
	aql.Store64(q.doorbell, index)
}

// DoorbellRegister implements [hsa.DirectQueue].
func (q *queue) DoorbellRegister() *uint64 { return q.doorbell }

// destroy only stops the queue after a memory fault. ROCr then drops the queue's error handler,
// but to destroy the queue would still wait for that handler to answer.
func (q *queue) destroy() error {
	defer q.errors.remove()
	s, g := q.session, q.gpu
	g.ledger.Lock() // ROCr may be visiting the queue.
	g.lostQueue.Store(true)
	g.ledger.Close(q.account)
	g.queues = without(g.queues, q)
	g.ledger.Unlock()
	if s.faults.check() != nil {
		return s.api.stopQueue.do(ffi.Int(q.address))
	}
	if q.isKept {
		return nil
	}
	inactive := ffi.At[aql.Signal](uintptr(q.descriptor.InactiveSignal))
	return s.tearDown(inactive, s.api.destroyQueue, ffi.Int(q.address))
}
