//go:build linux

package sim_test

import (
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/sim"
	"github.com/gohal/gohal/internal/sim/hostos"
)

const (
	ringSlots   = 1024
	kernargSize = 512
	lanes       = 16 // of each test dispatch

	none, agent, system = aql.ScopeNone, aql.ScopeAgent, aql.ScopeSystem
)

// ordered returns the barrier bit and fences of a header, and overlapping the fences alone.
func ordered(acquire, release aql.Scope) aql.Header {
	return overlapping(acquire, release) | aql.Barrier
}

func overlapping(acquire, release aql.Scope) aql.Header {
	return aql.Header(0).WithAcquire(acquire).WithRelease(release)
}

var safe = ordered(system, system)

func (r *rig) signal(value int64) *aql.Signal {
	r.tb.Helper()
	if len(r.signals) == 0 {
		r.signals = r.alloc(page, control).data
	}
	s := hostos.As[aql.Signal](r.signals)
	r.signals = r.signals[64:]
	s.Kind = aql.SignalUser
	s.Value.Store(value)
	return s
}

func (r *rig) interruptSignal(value int64) *aql.Signal {
	r.tb.Helper()
	s, event := r.signal(value), must(r, &kfd.CreateEventArgs{AutoReset: 1})
	s.EventID, s.MailboxAddress = event.EventID, r.mailbox+8*uint64(event.SlotIndex)
	return s
}

func (r *rig) await(s *aql.Signal) {
	r.tb.Helper()
	r.until(func() bool { return s.Load() == 0 })
}

func (r *rig) requirePending(s *aql.Signal) {
	r.tb.Helper()
	time.Sleep(moment)
	require.NotZero(r.tb, s.Load(), "the packet completed")
}

type queue struct {
	*rig
	gpu        int
	args       kfd.CreateQueueArgs
	ring       block
	slots      []aql.Packet
	descriptor *aql.Queue
	saveArea   *kfd.SaveAreaHeader
	inactive   *aql.Signal
	kernargs   block
	doorbell   *uint64
}

// prepareQueue allocates all that a queue needs, and fills in the argument that creates it.
func (r *rig) prepareQueue(gpu int, kind kfd.QueueType) *queue {
	r.tb.Helper()
	p := properties(r.tb, r.m, gpu+1, "properties")
	area := kfd.Geometry{
		TargetVersion: uint32(p["gfx_target_version"]), SIMDs: uint32(p["simd_count"]), SIMDsPerCU: uint32(p["simd_per_cu"]),
		Arrays: uint32(p["array_count"]), ArraysPerEngine: uint32(p["simd_arrays_per_engine"]), XCCs: uint32(p["num_xcc"]),
	}.SaveArea()
	q := &queue{rig: r, gpu: gpu, ring: r.alloc(64*ringSlots, control), inactive: r.interruptSignal(0)}
	q.kernargs = r.alloc(kernargSize*ringSlots, control)
	q.descriptor = hostos.As[aql.Queue](r.alloc(page, control).data)
	q.descriptor.InactiveSignal = q.inactive.Handle()
	saveArea := r.alloc(area.Total, coarse)
	q.saveArea = hostos.As[kfd.SaveAreaHeader](saveArea.data)
	q.slots = hostos.Slice[aql.Packet](q.ring.addr, ringSlots)
	for i := range q.slots {
		q.slots[i].Header = aql.NewHeader(aql.TypeInvalid, 0)
	}
	q.args = kfd.CreateQueueArgs{
		Type: kind, GPUID: r.gpus[gpu].id, Percentage: 100, RingBase: q.ring.addr, RingSize: 64 * ringSlots,
		WritePointer: addressOf(&q.descriptor.WriteIndex), ReadPointer: addressOf(&q.descriptor.ReadIndex),
		SaveArea: saveArea.addr, SaveAreaSize: area.Size, ControlStackSize: area.ControlStackSize,
	}
	return q
}

func (q *queue) create() *queue {
	q.tb.Helper()
	offset := must(q.rig, &q.args).DoorbellOffset
	addr := hostos.Address(q.reserve(kfd.DoorbellPageSize, 0))
	_, err := q.m.Mmap(uintptr(addr), kfd.DoorbellPageSize, kfd.ProtRead|kfd.ProtWrite, q.fd, offset&^(kfd.DoorbellPageSize-1))
	require.NoError(q.tb, err)
	q.doorbell = &hostos.Slice[uint64](addr+offset%kfd.DoorbellPageSize, 1)[0]
	return q
}

func (r *rig) queue(gpu int) *queue { return r.prepareQueue(gpu, kfd.QueueComputeAQL).create() }

// kernelArgs are the arguments of every test kernel.
type kernelArgs struct {
	dst, src uint64
	n        uint32
}

// dispatch returns a packet for the next slot.
func (q *queue) dispatch(header aql.Header, name string, dst, src uint64, n uint32) aql.Packet {
	q.tb.Helper()
	k, offset := q.kernel(q.gpu, name), q.descriptor.WriteIndex%ringSlots*kernargSize
	*hostos.As[kernelArgs](q.kernargs.data[offset:]) = kernelArgs{dst, src, n}
	var p aql.Packet
	*p.Dispatch() = aql.Dispatch{
		Header: aql.NewHeader(aql.TypeDispatch, 1) | header, WorkgroupSize: [3]uint16{lanes, 1, 1}, GridSize: [3]uint32{lanes, 1, 1},
		KernelObject: k.object, PrivateSegmentSize: k.private, KernargAddress: q.kernargs.addr + offset,
	}
	return p
}

// single makes a dispatch one of a single work-item.
func single(p aql.Packet) aql.Packet {
	p.Dispatch().WorkgroupSize[0], p.Dispatch().GridSize[0] = 1, 1
	return p
}

func barrier(kind aql.Type, header aql.Header, signals ...*aql.Signal) aql.Packet {
	p := aql.Packet{Header: aql.NewHeader(kind, 0) | header}
	for i, s := range signals {
		p.BarrierSignals().Signals[i] = s.Handle()
	}
	return p
}

// push writes a packet without ringing, and returns its slot.
func (q *queue) push(p aql.Packet) *aql.Packet {
	index := q.descriptor.WriteIndex
	if hasRoom := func() bool { return index-q.descriptor.ReadIndex.Load() < ringSlots }; !hasRoom() {
		q.until(hasRoom)
	}
	q.descriptor.SetWriteIndex(index + 1)
	slot := &q.slots[index%ringSlots]
	slot.Body, slot.Completion = p.Body, p.Completion
	slot.Publish(p.Header)
	return slot
}

func (q *queue) awaitReadIndex(index uint64) {
	q.tb.Helper()
	q.until(func() bool { return q.descriptor.ReadIndex.Load() == index })
}

// setPercentage suspends the queue with 0, and resumes it with more.
func (q *queue) setPercentage(percentage uint32) {
	q.tb.Helper()
	must(q.rig, &kfd.UpdateQueueArgs{QueueID: q.args.QueueID, RingBase: q.args.RingBase, RingSize: q.args.RingSize, Percentage: percentage})
}

func (q *queue) ringDoorbell() { aql.Store64(q.doorbell, q.descriptor.WriteIndex-1) }

// submit pushes a packet with a new completion signal, and rings.
func (q *queue) submit(p aql.Packet) *aql.Signal {
	s := q.signal(1)
	p.Completion = s.Handle()
	q.push(p)
	q.ringDoorbell()
	return s
}

func (q *queue) run(p aql.Packet) {
	q.tb.Helper()
	q.await(q.submit(p))
}

// awaitError returns the code in the inactive signal, and the fault behind it.
func (q *queue) awaitError() (int64, *sim.Fault) {
	q.tb.Helper()
	q.awaitEvent(q.inactive.EventID)
	require.NotNil(q.tb, q.m.LastFault())
	return q.inactive.Load(), q.m.LastFault()
}

// startAwait starts a kernel that runs until it is released, and returns when it is running.
func (q *queue) startAwait() (b block, done *aql.Signal, release func()) {
	q.tb.Helper()
	b = q.alloc(page, pinned)
	done = q.submit(single(q.dispatch(safe, "await", b.addr, b.addr+64, 7)))
	q.until(func() bool { return atomic.LoadUint32(&b.words()[0]) == 1 })
	return b, done, func() { atomic.StoreUint32(&b.words()[16], 1) }
}

// dmaQueue is an SDMA queue. Its commands are written as in ROCr's sdma_registers.h.
type dmaQueue struct{ *queue }

func (r *rig) dmaQueue() dmaQueue { return dmaQueue{r.prepareQueue(0, kfd.QueueSDMA).create()} }

func low(addr uint64) uint32  { return uint32(addr) }
func high(addr uint64) uint32 { return uint32(addr >> 32) }

func dmaCopy(dst, src uint64, size uint32) []uint32 {
	return []uint32{1, size - 1, 0, low(src), high(src), low(dst), high(dst)}
}

// submit writes commands, and an atomic decrement of a new signal after them.
func (q dmaQueue) submit(words ...uint32) *aql.Signal {
	s := q.signal(1)
	value := addressOf(&s.Value)
	words = append(words, 0x5e00000a, low(value), high(value), ^uint32(0), ^uint32(0), 0, 0, 0)
	end := q.descriptor.WriteIndex + 4*uint64(copy(q.ring.words()[q.descriptor.WriteIndex/4:], words))
	q.descriptor.SetWriteIndex(end)
	aql.Store64(q.doorbell, end)
	return s
}

func (q dmaQueue) run(words ...uint32) {
	q.tb.Helper()
	q.await(q.submit(words...))
}
