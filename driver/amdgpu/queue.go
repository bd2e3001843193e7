package amdgpu

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/amd/hsa"
)

// ringPackets is the length of a queue's ring: many times the largest program.
const ringPackets = 16 << 10

// queue is an AQL queue with one signal, which each signalling submission's last
// packet decrements.
type queue struct {
	device     *device
	hardware   hsa.Queue
	ring       *[ringPackets]aql.Packet
	descriptor *aql.Queue
	// doorbell is nil if hardware must be asked to ring it.
	doorbell *uint64
	closed   atomic.Bool
	// failed is set once the hardware has reported an error of this queue's own work.
	failed atomic.Bool

	isDedicated, isMasked bool

	// mu is held to change this group, since any goroutine may publish held packets.
	mu sync.Mutex
	// written counts the packets ever written. Read is the device's read
	// index as last seen: it shares a cache line with the device's writes, so
	// it is loaded only when the ring looks full.
	written, read uint64
	// unflushed has a bit for each GPU whose memory the host may have written for unpublished packets.
	unflushed uint64
	hold      hold
	// lists holds the command buffers that may be unfinished, oldest first.
	lists []placedList

	// stale is set if the GPU's caches may be out of date, so that the next work must acquire at system scope.
	stale    bool
	kernargs kernargRing
	scratch  *hsa.ScratchAccount

	epoch *epoch
	// signals counts those that were asked for.
	signals uint64
	// signalledAt is what written was after the latest signal, or after the gate that follows it.
	signalledAt uint64
	// single is the program of a submission that is one command.
	single program
	// block is scratch memory for a dispatch's arguments.
	block []byte
	// barriers is scratch memory for a submission's waits.
	barriers barriers
	// gates holds those that wait for other queues or for this one, oldest first.
	gates []gateUse
	dma   orderedDMA
	timer timer
	// relay is hardware again if software passes its packets on, and otherwise nil.
	relay *relay
	// hostcalls and printer are nil until a kernel needs them.
	hostcalls atomic.Pointer[hostcallServer]
	printer   *printer
	// forwarder is nil until the first cooperative dispatch, which sets it under mu.
	forwarder *forwarder
	// guard is set while a cooperative launch runs that must not trap.
	guard atomic.Pointer[trapGuard]
}

// epoch is a queue's counter.
type epoch struct {
	*counter
	queue *queue
	// watched is set once another queue has waited for it.
	watched atomic.Bool
}

// Value implements [hal.Semaphore]. Whoever asks wants the work done, so none is held any longer.
func (e *epoch) Value() (uint64, error) {
	e.queue.publishHeld()
	return e.counter.Value()
}

// Wait implements [hal.Semaphore].
func (e *epoch) Wait(ctx context.Context, value uint64) error {
	e.queue.publishHeld()
	return e.counter.Wait(ctx, value)
}

// NewQueue implements [hal.Device].
func (d *device) NewQueue(config hal.QueueConfig) (hal.Queue, error) {
	q := &queue{device: d, stale: true, single: program{device: d, gpu: config.GPU}}
	if err := q.open(config); err != nil {
		return nil, errors.Join(err, q.Close())
	}
	return q, nil
}

func (q *queue) open(config hal.QueueConfig) error {
	d := q.device
	if err := d.err(); err != nil {
		return err
	}
	counter, err := d.newCounter()
	if err != nil {
		return err
	}
	q.epoch = &epoch{counter: counter, queue: q}
	memory, err := d.allocateKernargs(config.GPU, d.gpus[config.GPU].kernargs.launches, kernargBytes+kernargGuard)
	if err != nil {
		return err
	}
	q.kernargs = kernargRing{memory: memory, bytes: (*[kernargBytes]byte)(memory.Bytes()), address: memory.Address()}
	config.GPU = d.gpus[config.GPU].index
	config.Dedicated = config.Dedicated && d.info.Capabilities.Has(hal.CapConfinedFaults)
	q.isDedicated, q.isMasked = config.Dedicated, config.ComputeUnits != nil
	hardware, err := d.runtime.NewQueue(hsa.QueueConfig{
		QueueConfig: config, Packets: ringPackets, OnError: q.fail, Progress: counter.cell, Reclaim: d.reclaim,
	})
	if err != nil {
		return err
	}
	q.hardware, q.ring, q.descriptor = hardware, (*[ringPackets]aql.Packet)(hardware.Ring()), hardware.Descriptor()
	q.scratch = hardware.Scratch()
	err = q.startRelay()
	if direct, ok := q.hardware.(hsa.DirectQueue); ok {
		q.doorbell = direct.DoorbellRegister()
	}
	return err
}

// fail loses the queue or the device, for a fault of the queue's work.
func (q *queue) fail(fault *hal.FaultError) {
	q.failed.Store(true)
	if fault = q.withAssertion(fault); fault.Confined {
		q.epoch.confine(fault)
	} else {
		q.device.queueFailed.Store(true)
		q.device.lose(fault)
	}
}

// Semaphore implements [hal.Queue].
func (q *queue) Semaphore() hal.Semaphore { return q.epoch }

// Close implements [hal.Queue]. The queue goes first, since its packets name the rest.
func (q *queue) Close() error {
	q.dropHeld()
	var errs []error
	if q.hardware != nil {
		errs = append(errs, q.hardware.Close())
	}
	errs = append(errs, q.forwarder.close(), q.stopServices())
	q.closed.Store(true)
	q.finishCopies()
	q.dropGates(q.signals + 1)
	if q.kernargs.memory.Memory != nil {
		errs = append(errs, q.kernargs.memory.Close())
	}
	if q.epoch != nil {
		errs = append(errs, q.epoch.close(q.epoch.watched.Load()))
	}
	return errors.Join(append(errs, q.timer.close())...)
}
