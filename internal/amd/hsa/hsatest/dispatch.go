package hsatest

import (
	"encoding/binary"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/amd/hsa"
)

// ringSize is the least that every runtime gives as it is asked.
const ringSize = 64

// queue runs one packet at a time.
type queue struct {
	hsa.Queue
	rig       *rig
	gpu       int
	arguments hsa.Memory
	done      hsa.Signal
	next      uint64
	closeNow  func() error
}

func (r *rig) queue(gpu int) *queue {
	return r.newQueue(hsa.QueueConfig{QueueConfig: hal.QueueConfig{GPU: gpu}})
}

func (r *rig) newQueue(config hsa.QueueConfig) *queue {
	r.module(config.GPU) // so that it outlives the queue
	q := &queue{rig: r, gpu: config.GPU, arguments: r.allocate(hsa.KernargHost, config.GPU, pageSize), done: r.signal(0)}
	r.fail(q.arguments.Grant(r.all()))
	config.Packets, config.OnError = ringSize, func(err *hal.FaultError) { r.raise(config.GPU, err) }
	var err error
	q.Queue, err = r.NewQueue(config)
	q.closeNow = r.own(q.Queue, err)
	return q
}

// submit appends p, between system fences and with done as its signal.
func (q *queue) submit(p aql.Packet) {
	q.done.Store(1)
	slot := &q.Ring()[q.next%ringSize]
	slot.Body, slot.Completion = p.Body, q.done.Cell().Handle()
	q.Descriptor().SetWriteIndex(q.next + 1)
	slot.Publish(p.Header.WithAcquire(aql.ScopeSystem).WithRelease(aql.ScopeSystem) | aql.Barrier)
	q.Doorbell(q.next)
	q.next++
}

func (q *queue) dispatch(name string, target, source uint64, operand uint32) {
	m := q.rig.module(q.gpu)
	kernel := m.info.Kernel(name)
	object, err := m.Kernel(kernel.Symbol)
	q.rig.fail(err)
	arguments := q.arguments.Bytes()
	binary.LittleEndian.PutUint64(arguments, target)
	binary.LittleEndian.PutUint64(arguments[8:], source)
	binary.LittleEndian.PutUint32(arguments[16:], operand)
	var p aql.Packet
	*p.Dispatch() = aql.Dispatch{
		Header:             aql.NewHeader(aql.TypeDispatch, 1),
		WorkgroupSize:      [3]uint16{groupSize, 1, 1},
		GridSize:           [3]uint32{items, 1, 1},
		PrivateSegmentSize: kernel.PrivateSegmentSize,
		KernelObject:       object,
		KernargAddress:     q.arguments.Address(),
	}
	q.submit(p)
}

// outcome waits for the last packet, and returns the fault that came instead of its end, if any.
func (q *queue) outcome() *fault {
	r := q.rig
	for q.done.Cell().Load() > 0 && r.fault.Load() == nil {
		if err := r.Wait([]hsa.Below{{Signal: q.done, Value: 1}, {Signal: r.alarm, Value: 1}}); err != nil {
			_ = q.closeNow() // before the memory that the packet names; the rig reports its error
			r.fail(err)
		}
	}
	return r.fault.Load()
}

func (q *queue) wait() {
	if f := q.outcome(); f != nil {
		_ = q.closeNow() // as in outcome
		q.rig.fail(f.FaultError)
	}
}

func (q *queue) run(name string, target, source uint64, operand uint32) {
	q.dispatch(name, target, source, operand)
	q.wait()
}

// check fails unless the memory at address holds each number plus added.
func (q *queue) check(address uint64, added uint32) {
	result := q.rig.host()
	q.run("add", result.Address(), address, 0)
	q.rig.fail(checkNumbers(result, added))
}

// fill writes each number plus added at address.
func (q *queue) fill(address uint64, added uint32) {
	q.run("add", address, q.rig.numbers().Address(), added)
}
