//go:build linux

package sim_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/sim/hostos"
)

// argumentBytes is the size of two pointers and a uint, which each test kernel takes.
const argumentBytes = 20

// cost returns what the ledger counts during work, but for the ioctls and queues that the rig needs.
func (r *rig) cost(work func()) hal.Ledger {
	before := r.m.Ledger()
	work()
	l := r.m.Ledger().Sub(before)
	l.Simulated, l.Ioctls, l.EventIoctls, l.ComputeQueues, l.DMAQueues = false, 0, 0, 0, 0
	return l
}

func TestLedgerCountsPacketsByTheirHeaders(t *testing.T) {
	r := newRig(t, gpus("gfx942"))
	q, b, commands := r.queue(0), r.alloc(page, vram), r.alloc(page, control)
	quiet, loud := r.signal(1), r.interruptSignal(1)
	commands.words()[0] = 0xc0001000 // PM4's NOP
	got := r.cost(func() {
		q.push(q.dispatch(ordered(system, agent), "put", b.addr, 0, 1))
		q.push(q.dispatch(overlapping(agent, none), "put", b.addr+1024, 0, 1))
		q.push(barrier(aql.TypeBarrierAnd, ordered(none, none)))
		q.push(barrier(aql.TypeBarrierOr, overlapping(none, agent), r.signal(0)))
		q.push(aql.Packet{Header: aql.NewHeader(aql.TypeVendor, aql.FormatBarrierValue), Completion: quiet.Handle()})
		jump := aql.Packet{Header: aql.NewHeader(aql.TypeVendor, aql.FormatPM4) | safe, Completion: loud.Handle()}
		copy(jump.Body[:], []uint32{0xc0023f00, low(commands.addr), high(commands.addr), 1<<23 | 2})
		q.push(jump)
		q.ringDoorbell()
		r.await(loud)
	})
	assert.Equal(t, hal.Ledger{
		DispatchPackets: 2, BarrierPackets: 3, OtherPackets: 1, AgentFences: 3, SystemFences: 3, BarrierBits: 3,
		UncachedArguments: 2, UncachedArgumentBytes: 2 * argumentBytes, Signals: 2, Interrupts: 1, Doorbells: 1,
	}, got)
}

func TestLedgerCountsAWaitingPacketAndEachDoorbellOnce(t *testing.T) {
	r := newRig(t, gpus("gfx1100"))
	q, gate := r.queue(0), r.signal(1)
	got := r.cost(func() {
		done := q.submit(barrier(aql.TypeBarrierAnd, 0, gate))
		r.requirePending(done)
		// These are rung while the queue has a packet to start, and so count as one.
		q.submit(barrier(aql.TypeBarrierAnd, 0))
		done = q.submit(barrier(aql.TypeBarrierAnd, 0))
		gate.Add(-1)
		r.await(done)
		q.ringDoorbell() // for no packet
		for range 5 {
			q.run(barrier(aql.TypeBarrierAnd, 0))
		}
	})
	assert.Equal(t, hal.Ledger{BarrierPackets: 8, Signals: 8, Doorbells: 7}, got)
}

func TestLedgerCountsArgumentsWhereTheyLie(t *testing.T) {
	for name, c := range map[string]struct {
		flags kfd.MemFlags
		gpu   int
		want  [6]int64 // blocks and bytes in VRAM, cached and uncached memory
	}{
		"VRAM":          {vram | kfd.MemPublic, 0, [6]int64{0: 3, 1: 3 * argumentBytes}},
		"a peer's VRAM": {vram | kfd.MemPublic, 1, [6]int64{2: 3, 3: 3 * argumentBytes}},
		"coarse":        {coarse, 0, [6]int64{2: 3, 3: 3 * argumentBytes}},
		"fine":          {pinned, 0, [6]int64{2: 3, 3: 3 * argumentBytes}},
		"uncached":      {control, 0, [6]int64{4: 3, 5: 3 * argumentBytes}},
	} {
		for _, execOff := range []bool{false, true} {
			config := gpus("gfx942", "gfx942")
			config.ExecOff, config.Lenient, config.GPUs[0].LargeBAR = execOff, true, true
			r := newRig(t, config)
			q, args := r.queue(c.gpu), r.alloc(page, c.flags)
			b := r.allocOn(c.gpu, page, vram)
			require.NoError(t, r.mapOn(c.gpu, b.handle))
			*hostos.As[kernelArgs](args.data) = kernelArgs{dst: b.addr}
			p := q.dispatch(safe, "put", 0, 0, 0)
			p.Dispatch().KernargAddress = args.addr
			r.m.AddUserKernel(p.Dispatch().KernelObject, "put", argumentBytes)
			l := r.cost(func() {
				q.push(p)
				q.push(p)
				q.run(p)
			})
			assert.Equal(t, c.want, [6]int64{
				l.VRAMArguments, l.VRAMArgumentBytes, l.CachedArguments, l.CachedArgumentBytes, l.UncachedArguments, l.UncachedArgumentBytes,
			}, "%s, exec off: %v", name, execOff)
			assert.Zero(t, l.KernelBytesRead, name)
		}
	}
}

func TestLedgerCountsWhatKernelsMoveOverTheBus(t *testing.T) {
	const row = 4 * lanes
	// The kernels are nobody's, and so run either way.
	for _, execOff := range []bool{false, true} {
		config := gpus("gfx1100", "gfx1100")
		config.ExecOff = execOff
		r := newRig(t, config)
		q, peer, near, far := r.queue(0), r.queue(1), r.alloc(page, vram), r.alloc(page, pinned)
		moved := func(q *queue, kernel string, dst, src uint64) [2]int64 {
			l := r.cost(func() { q.run(q.dispatch(safe, kernel, dst, src, 1)) })
			return [2]int64{l.KernelBytesRead, l.KernelBytesWritten}
		}
		assert.Equal(t, [2]int64{row, 0}, moved(q, "add", near.addr, far.addr))
		assert.Equal(t, [2]int64{0, row}, moved(q, "add", far.addr, near.addr))
		assert.Equal(t, [2]int64{0, 0}, moved(q, "add", near.addr, near.addr))
		assert.Equal(t, [2]int64{row, row}, moved(peer, "add", near.addr, near.addr))
		assert.Equal(t, [2]int64{4, 4}, moved(q, "count", far.addr, 0), "an atomic operation of all lanes on one word")
	}
}

func TestLedgerCountsDMA(t *testing.T) {
	r := newRig(t, gpus("gfx942"))
	q, near, far := r.dmaQueue(), r.alloc(page, vram), r.alloc(page, pinned)
	event := must(r, &kfd.CreateEventArgs{}).EventID
	got := r.cost(func() {
		q.run(slices.Concat(
			dmaCopy(near.addr, far.addr, 1000),
			dmaCopy(near.addr+2048, near.addr, 200),
			[]uint32{1 << 16, 6}, // padding, with what looks like a trap in it
			dmaCopy(far.addr+2048, near.addr, 30),
			[]uint32{0x8000000b, low(far.addr), high(far.addr), 0, 4}, // fill two words
			[]uint32{6, event},                                        // trap
		)...)
	})
	assert.Equal(t, hal.Ledger{DMAPackets: 6, Signals: 1, Interrupts: 1, Doorbells: 1, DMABytesRead: 1000, DMABytesWritten: 38}, got)
}

func TestLedgerCountsIoctlsAndQueues(t *testing.T) {
	r := newRig(t, gpus("gfx90a"))
	first, second, dma := r.queue(0), r.prepareQueue(0, kfd.QueueComputeAQL), r.prepareQueue(0, kfd.QueueSDMA)
	before := r.m.Ledger()
	second.create()
	dma.create()
	event := must(r, &kfd.CreateEventArgs{}).EventID
	must(r, &kfd.SetEventArgs{EventID: event})
	r.awaitEvent(event)
	assert.Equal(t, hal.Ledger{Simulated: true, Ioctls: 3, EventIoctls: 2, ComputeQueues: 2, DMAQueues: 1}, r.m.Ledger().Sub(before))

	must(r, &kfd.DestroyQueueArgs{QueueID: first.args.QueueID})
	must(r, &kfd.DestroyQueueArgs{QueueID: dma.args.QueueID})
	assert.Equal(t, hal.Ledger{Simulated: true, Ioctls: 5, EventIoctls: 2, ComputeQueues: 1}, r.m.Ledger().Sub(before))
}
