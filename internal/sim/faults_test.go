//go:build linux

package sim_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/sim/isa"
)

func spoiledDispatch(spoil func(*aql.Dispatch)) func(*queue) aql.Packet {
	return func(q *queue) aql.Packet {
		p := q.dispatch(safe, "put", 0, 0, 0)
		spoil(p.Dispatch())
		return p
	}
}

// The codes are those of ROCr's two handlers of queue errors, in amd_aql_queue.cpp.
var queueErrors = map[string]struct {
	packet              func(*queue) aql.Packet
	inactive, exception int64
}{
	"dimensions":       {spoiledDispatch(func(p *aql.Dispatch) { p.Header &= 0xffff }), 2, 16},
	"bytes of LDS":     {spoiledDispatch(func(p *aql.Dispatch) { p.GroupSegmentSize = 65537 }), 4, 17},
	"descriptor":       {spoiledDispatch(func(p *aql.Dispatch) { p.KernelObject = 0 }), 8, 18},
	"fence scope":      {spoiledDispatch(func(p *aql.Dispatch) { p.Header |= 3 << aql.AcquireShift }), 32, 20},
	"work-items":       {spoiledDispatch(func(p *aql.Dispatch) { p.WorkgroupSize[1] = 65 }), 64, 21},
	"type 4":           {func(*queue) aql.Packet { return barrier(aql.TypeAgentDispatch, 0) }, 32, 20},
	"format 0":         {func(*queue) aql.Packet { return aql.Packet{} }, 256, 23},
	"no barrier-value": {func(q *queue) aql.Packet { return barrierValue(q.inactive, aql.Equal, 0, 0) }, 256, 23},
	"PM4 command 0x37": {func(q *queue) aql.Packet { return q.pm4(0xc0001000, 0, 0xc0003700, 0) }, 256, 23},
	"8 words":          {func(q *queue) aql.Packet { return q.pm4(0xc0055800, 0, 0, 0, 0, 0, 0) }, 256, 23},
	"illegal":          {func(q *queue) aql.Packet { return q.dispatch(safe, "illegal", 0, 0, 0) }, 0x40000000, 4},
	"trap":             {func(q *queue) aql.Packet { return q.dispatch(safe, "trap", 0, 0, 0) }, 0x80000000, 1},
}

func TestQueueErrorsThroughTheInactiveSignal(t *testing.T) {
	r := newRig(t, gpus("gfx1100"))
	for want, c := range queueErrors {
		q := r.queue(0)
		done := q.submit(c.packet(q))
		code, fault := q.awaitError()
		assert.Equal(t, c.inactive, code, want)
		assert.ErrorContains(t, fault, want)
		assert.Equal(t, q.args.QueueID, fault.QueueID)
		assert.EqualValues(t, 1, done.Load())
	}
}

func TestQueueErrorsThroughTheSaveArea(t *testing.T) {
	r := newRig(t, gpus("gfx1100"))
	must(r, &kfd.RuntimeEnableArgs{Mode: kfd.RuntimeEnableMode})
	for want, c := range queueErrors {
		q, reason := r.queue(0), r.interruptSignal(0)
		q.saveArea.ErrorPayload, q.saveArea.ErrorEventID = addressOf(&reason.Value), reason.EventID
		q.submit(c.packet(q))
		r.awaitEvent(reason.EventID)
		assert.Equal(t, int64(1)<<(c.exception-1), reason.Load(), want)
		assert.Zero(t, q.inactive.Load())
	}
}

func TestUnexecutableTargetIsRefusedByName(t *testing.T) {
	r := newRig(t, gpus("gfx1010"))
	r.gpus[0].target = "gfx1100"
	q := r.queue(0)
	q.run(barrier(aql.TypeBarrierAnd, safe))
	q.submit(q.dispatch(safe, "put", 0, 0, 0))
	_, fault := q.awaitError()
	assert.ErrorContains(t, fault, "cannot execute gfx1010")
}

func TestPageFaultNamesInstructionAndWorkItem(t *testing.T) {
	eachTarget(t, func(t *testing.T, r *rig) {
		q, bystander, b := r.queue(0), r.queue(0), r.alloc(page, vram)
		r.m.AddUserKernel(r.kernel(0, "put").object, "put", math.MaxUint16)
		q.push(barrier(aql.TypeBarrierAnd, safe))
		q.submit(q.dispatch(safe, "put", b.addr+page-20, 0, 0))
		assert.Equal(t, kfd.MemoryException{NotPresent: 1, ReadOnly: 1, Address: b.addr + page, GPUID: r.gpus[0].id}, r.awaitPageFault())

		fault := r.m.LastFault()
		assert.Equal(t, r.kernel(0, "put").object, fault.Kernel)
		assert.ErrorContains(t, fault, "packet 1 of queue 0 (put)")
		var wave *isa.Fault
		require.ErrorAs(t, fault, &wave)
		assert.Contains(t, wave.Mnemonic, "store")
		assert.Equal(t, [3]uint32{5, 0, 0}, wave.WorkItem)
		r.requirePending(bystander.submit(barrier(aql.TypeBarrierAnd, safe)))
		r.requirePending(r.queue(0).submit(barrier(aql.TypeBarrierAnd, safe)))
	})
}

// The bits are those that Linux's kfd_int_process_v9.c and its successors make of an interrupt.
func TestPageFaults(t *testing.T) {
	const nowhere = 1 << 40
	missing := kfd.MemoryException{NotPresent: 1, Address: nowhere}
	missingWritten := kfd.MemoryException{NotPresent: 1, ReadOnly: 1, Address: nowhere}
	for name, provoke := range map[string]func(q *queue) kfd.MemoryException{
		"kernel object": func(q *queue) kfd.MemoryException {
			q.submit(spoiledDispatch(func(p *aql.Dispatch) { p.KernelObject = nowhere })(q))
			return missing
		},
		"arguments": func(q *queue) kfd.MemoryException {
			q.submit(spoiledDispatch(func(p *aql.Dispatch) { p.KernargAddress = nowhere + 16 })(q))
			return missing
		},
		"signal": func(q *queue) kfd.MemoryException {
			q.push(aql.Packet{Header: aql.NewHeader(aql.TypeBarrierAnd, 0), Completion: nowhere})
			q.ringDoorbell()
			return missingWritten
		},
		"copy": func(q *queue) kfd.MemoryException {
			q.dmaQueue().submit(dmaCopy(q.kernargs.addr, nowhere, 1)...)
			return missing
		},
		"target of a copy": func(q *queue) kfd.MemoryException {
			q.dmaQueue().submit(dmaCopy(nowhere, q.kernargs.addr, 1)...)
			return missingWritten
		},
		"load": func(q *queue) kfd.MemoryException {
			q.submit(q.dispatch(safe, "add", q.alloc(page, vram).addr, nowhere, 0))
			return missing
		},
		"unknown DMA command": func(q *queue) kfd.MemoryException {
			q.dmaQueue().submit(0x77)
			return kfd.MemoryException{Imprecise: 1}
		},
		"no access grant": func(q *queue) kfd.MemoryException {
			b := q.allocOn(1, page, pinned)
			require.NoError(q.tb, q.mapOn(1, b.handle))
			q.submit(q.dispatch(safe, "put", b.addr, 0, 0))
			return kfd.MemoryException{NotPresent: 1, ReadOnly: 1, Address: b.addr}
		},
		"read-only": func(q *queue) kfd.MemoryException {
			b := q.alloc(page, kfd.MemVRAM)
			q.submit(q.dispatch(safe, "put", b.addr, 0, 0))
			return kfd.MemoryException{ReadOnly: 1, Address: b.addr}
		},
		"not executable": func(q *queue) kfd.MemoryException {
			q.gpus[0].kernels = q.load(0, q.alloc(codeSize, coarse))
			q.submit(q.dispatch(safe, "put", 0, 0, 0))
			return kfd.MemoryException{Address: q.kernel(0, "put").entry &^ (page - 1)}
		},
		"unmapped under a kernel": func(q *queue) kfd.MemoryException {
			b, _, _ := q.startAwait()
			require.NoError(q.tb, q.unmap(b.handle))
			return kfd.MemoryException{NotPresent: 1, Address: b.addr}
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, gpus("gfx942", "gfx942"))
			want := provoke(r.queue(0))
			want.GPUID = r.gpus[0].id
			assert.Equal(t, want, r.awaitPageFault())
		})
	}
}

func TestArgumentsMustBeExecutableAfterGFX9(t *testing.T) {
	eachTarget(t, func(t *testing.T, r *rig) {
		q := r.queue(0)
		q.kernargs = r.alloc(page, control&^kfd.MemExecutable)
		done := q.submit(q.dispatch(safe, "put", r.alloc(page, vram).addr, 0, 0))
		if r.gpus[0].target != "gfx1100" {
			r.await(done)
			return
		}
		assert.Equal(t, kfd.MemoryException{Address: q.kernargs.addr, GPUID: r.gpus[0].id}, r.awaitPageFault())
		assert.Regexp(t, "the kernel's arguments: .* is not executable", r.m.LastFault())
	})
}

func TestTheLenientFormTakesArgumentsThatAreNotExecutable(t *testing.T) {
	config := gpus("gfx1100")
	config.Lenient = true
	r := newRig(t, config)
	q, out := r.queue(0), r.alloc(page, pinned)
	q.kernargs = r.alloc(page, control&^kfd.MemExecutable)
	r.await(q.submit(q.dispatch(safe, "put", out.addr, 0, 7)))
	assert.EqualValues(t, 7, out.words()[0])
}
