package amdgpu

import (
	"errors"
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
	// written counts the packets ever published. Read is the device's read
	// index as last seen: it shares a cache line with the device's writes, so
	// it is loaded only when the ring looks full.
	written, read uint64
	kernargs      kernargRing
	scratch       *hsa.ScratchAccount

	epoch *epoch
	// signals counts those that were asked for.
	signals uint64
	// single is the program of a submission that is one command.
	single program
	// awaited is scratch memory for a submission's waits.
	awaited []*epoch
	timer   timer
	// relay is hardware again if software passes its packets on, and otherwise nil.
	relay *relay
}

// epoch is a queue's counter.
type epoch struct {
	*counter
	// watched is set once another queue has waited for it.
	watched atomic.Bool
}

// NewQueue implements [hal.Device].
func (d *device) NewQueue(config hal.QueueConfig) (hal.Queue, error) {
	q := &queue{device: d, single: program{device: d, gpu: config.GPU}}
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
	config.GPU = d.gpus[config.GPU].index
	counter, err := d.newCounter()
	if err != nil {
		return err
	}
	q.epoch = &epoch{counter: counter}
	memory, err := d.allocate(hsa.Request{Pool: hsa.KernargHost, GPU: config.GPU, Size: kernargBytes + kernargGuard}, []int{config.GPU})
	if err != nil {
		return err
	}
	q.kernargs = kernargRing{memory: memory, bytes: memory.Bytes(), address: memory.Address()}
	config.Dedicated = config.Dedicated && d.info.Capabilities.Has(hal.CapConfinedFaults)
	onError := func(fault *hal.FaultError) {
		if fault.Confined {
			counter.confine(fault)
		} else {
			d.lose(fault)
		}
	}
	hardware, err := d.runtime.NewQueue(hsa.QueueConfig{
		QueueConfig: config, Packets: ringPackets, OnError: onError, Progress: counter.cell, Reclaim: d.reclaim,
	})
	if err != nil {
		return err
	}
	q.hardware, q.ring, q.descriptor = hardware, (*[ringPackets]aql.Packet)(hardware.Ring()), hardware.Descriptor()
	q.scratch = hardware.Scratch()
	return q.startRelay()
}

// Semaphore implements [hal.Queue].
func (q *queue) Semaphore() hal.Semaphore { return q.epoch }

// Close implements [hal.Queue]. The queue goes first, since its packets name the rest.
func (q *queue) Close() error {
	var errs []error
	if q.hardware != nil {
		errs = append(errs, q.hardware.Close())
	}
	if q.kernargs.memory != nil {
		errs = append(errs, q.kernargs.memory.Close())
	}
	if q.epoch != nil {
		errs = append(errs, q.epoch.close(q.epoch.watched.Load()))
	}
	return errors.Join(append(errs, q.timer.close())...)
}
