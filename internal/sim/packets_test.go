//go:build linux

package sim_test

import (
	"bytes"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/sim/hostos"
)

func eachTarget(t *testing.T, test func(t *testing.T, r *rig)) {
	t.Helper()
	for _, target := range targets {
		t.Run(target, func(t *testing.T) { test(t, newRig(t, gpus(target))) })
	}
}

func TestStreamLongerThanTheRing(t *testing.T) {
	eachTarget(t, func(t *testing.T, r *rig) {
		q, sum, out := r.queue(0), r.alloc(page, vram), r.alloc(page, pinned)
		q.push(q.dispatch(ordered(system, agent), "put", sum.addr, 0, 0))
		add := q.dispatch(ordered(agent, agent), "add", sum.addr, sum.addr, 1)
		const count = 2*ringSlots + 5
		for range count {
			q.push(add)
			q.ringDoorbell()
		}
		q.run(q.dispatch(ordered(agent, system), "add", out.addr, sum.addr, 0))
		assert.Equal(t, slices.Repeat([]uint32{count}, lanes), out.words()[:lanes])
		q.awaitReadIndex(count + 2)
		assert.Equal(t, aql.TypeInvalid, q.slots[0].LoadHeader().Type())
	})
}

func TestCompletionInterruptsAndIsTimed(t *testing.T) {
	r := newRig(t, gpus("gfx90a"))
	q, out, done := r.queue(0), r.alloc(page, pinned), r.interruptSignal(1)
	q.descriptor.Properties.Store(aql.PropertyProfiling)
	clock := func() uint64 { return must(r, &kfd.GetClockCountersArgs{GPUID: r.gpus[0].id}).GPUCounter }
	p := q.dispatch(safe, "grid_size", out.addr, 0, 0)
	p.Completion = done.Handle()
	before := clock()
	q.push(p)
	q.ringDoorbell()
	r.awaitEvent(done.EventID)
	assert.Zero(t, done.Load())
	assert.EqualValues(t, lanes, out.words()[0])
	assert.EqualValues(t, done.EventID, hostos.Slice[uint64](done.MailboxAddress, 1)[0])
	assert.IsNonDecreasing(t, []uint64{before, done.Start, done.End - 1, clock()})
}

func TestBarrierPackets(t *testing.T) {
	r := newRig(t, gpus("gfx1100"))
	q, a, b := r.queue(0), r.signal(1), r.signal(1)
	either := q.submit(barrier(aql.TypeBarrierOr, 0, a, b))
	both := q.submit(barrier(aql.TypeBarrierAnd, 0, a, b))
	later := q.submit(q.dispatch(0, "put", r.alloc(page, vram).addr, 0, 0))
	r.requirePending(either)
	b.Add(-1)
	r.await(either)
	r.requirePending(both)
	r.requirePending(later)
	a.Add(-1)
	r.await(later)
	assert.Zero(t, both.Load())
}

func barrierValue(s *aql.Signal, condition aql.Condition, value, mask int64) aql.Packet {
	var p aql.Packet
	*p.BarrierValue() = aql.BarrierValue{
		Header: aql.NewHeader(aql.TypeVendor, aql.FormatBarrierValue), Signal: s.Handle(), Condition: condition, Value: value, Mask: mask,
	}
	return p
}

func TestBarrierValue(t *testing.T) {
	r := newRig(t, gpus("gfx942"))
	q := r.queue(0)
	for _, c := range []struct {
		condition          aql.Condition
		mask, unmet, meets int64
	}{
		{aql.Equal, 0xf, 4, 0x75}, {aql.NotEqual, -1, 5, 6}, {aql.Less, -1, 5, -1}, {aql.GreaterOrEqual, -1, -9, 5},
	} {
		s := r.signal(c.unmet)
		done := q.submit(barrierValue(s, c.condition, 5, c.mask))
		r.requirePending(done)
		s.Value.Store(c.meets)
		r.await(done)
	}
}

func TestKernelPublishesALaterPacket(t *testing.T) {
	r := newRig(t, gpus("gfx942"))
	q, out, done := r.queue(0), r.alloc(page, pinned), r.signal(1)
	header := aql.NewHeader(aql.TypeDispatch, 1) | safe
	q.push(single(q.dispatch(ordered(agent, agent), "put", q.slots[1].Address(), 0, uint32(header))))
	p := q.dispatch(0, "grid_size", out.addr, 0, 0)
	p.Header, p.Completion = aql.NewHeader(aql.TypeInvalid, 0), done.Handle()
	q.push(p)
	q.ringDoorbell()
	r.await(done)
	assert.EqualValues(t, lanes, out.words()[0])
}

func (q *queue) pm4(words ...uint32) aql.Packet {
	commands := q.alloc(page, control)
	copy(commands.words(), words)
	return aql.Packet{
		Header: aql.NewHeader(aql.TypeVendor, aql.FormatPM4),
		Body:   [13]uint32{0xc0023f00, low(commands.addr), high(commands.addr), 1<<23 | uint32(len(words)), 0xa},
	}
}

func TestChangedCodeRunsAfterInvalidation(t *testing.T) {
	// The commands are those of ROCr's GpuAgent::InvalidateCodeCaches.
	for target, invalidate := range map[string][]uint32{
		"gfx90a":  {0xc0055800, 0x28840000, 0xffffffff, 0xff, 0, 0, 0},
		"gfx1100": {0xc0065800, 0, 0xffffffff, 0xff, 0, 0, 0, 0x4381},
	} {
		r := newRig(t, gpus(target))
		q, out, code := r.queue(0), r.alloc(page, pinned), r.alloc(codeSize, control)
		r.gpus[0].kernels = r.load(0, code)
		q.run(q.dispatch(safe, "put", out.addr, 0, 1))
		copy(code.data[r.kernel(0, "put").entry-code.addr:], bytes.Repeat([]byte{0xff}, 8))

		q.run(q.dispatch(safe, "put", out.addr, 0, 2))
		q.run(q.pm4(invalidate...))
		q.submit(q.dispatch(safe, "put", out.addr, 0, 3))
		_, fault := q.awaitError()
		assert.ErrorContains(t, fault, "illegal instruction")
		assert.EqualValues(t, 2, out.words()[0])
	}
}

// grantScratch answers a queue's request as ROCr does. The read index must be as given.
func (q *queue) grantScratch(index uint64, properties uint32) {
	q.tb.Helper()
	const waves, waveBytes = 4, 32 << 10
	q.awaitEvent(q.inactive.EventID)
	request, unit, swizzle, format := int64(1), uint32(1024), uint32(1<<31), uint32(0x00ea4fac)
	if q.gpus[q.gpu].target == "gfx1100" {
		request, unit, swizzle, format = 0x400, 256, 1<<30, 0x20814fac
	}
	require.Equal(q.tb, request, q.inactive.Load())
	require.Equal(q.tb, index, q.descriptor.ReadIndex.Load())
	addr, d := q.alloc(waves*waveBytes, vram).addr, q.descriptor
	d.ScratchResourceDescriptor = [4]uint32{low(addr), high(addr) | swizzle, waves * waveBytes, format}
	d.ScratchBackingMemoryLocation, d.ScratchWave64LaneByteSize = addr, waveBytes/64
	d.ComputeTmpringSize = waveBytes/unit<<12 | waves
	d.Properties.Store(properties)
	q.inactive.Add(-request)
}

func TestScratchHandshake(t *testing.T) {
	eachTarget(t, func(t *testing.T, r *rig) {
		q, out := r.queue(0), r.alloc(page, pinned)
		q.push(q.dispatch(safe, "put", out.addr+1024, 0, 0))
		first := q.submit(q.dispatch(overlapping(system, system), "stack", out.addr, 0, 2))
		second := q.submit(q.dispatch(safe, "stack", out.addr+512, 0, 3))
		q.grantScratch(1, aql.PropertyScratchOnce)
		r.await(first)
		assert.Equal(t, []uint32{4, 9, 16}, out.words()[:3])

		r.awaitEvent(q.inactive.EventID)
		require.EqualValues(t, 512, q.inactive.Load())
		q.descriptor.ScratchWave64LaneByteSize = 0
		q.inactive.Add(-512)
		r.requirePending(second)
		q.descriptor.Properties.Store(0)
		q.grantScratch(2, 0)
		r.await(second)
		q.run(q.dispatch(safe, "stack", out.addr, 0, 5))
		assert.Equal(t, []uint32{25, 9}, []uint32{out.words()[0], out.words()[128]})
	})
}

func TestTheReadIndexLags(t *testing.T) {
	r := newRig(t, gpus("gfx942"))
	r.m.LagAtScratchRequests()
	q, out := r.queue(0), r.alloc(page, pinned)
	q.push(q.dispatch(safe, "put", out.addr+1024, 0, 0))
	_, _, release := q.startAwait()
	assert.Zero(t, q.descriptor.ReadIndex.Load())
	done := q.submit(q.dispatch(safe, "stack", out.addr, 0, 2))
	release()
	q.grantScratch(0, 0)
	r.await(done)
	q.awaitReadIndex(3)
}

// The steps are those of AqlQueue::AsyncReclaimMainScratch in ROCr 7.
func TestScratchIsReclaimedFromARunningQueue(t *testing.T) {
	const firmwareReclaims, runtimeReclaims = 1, 2
	config := gpus("gfx942", "gfx942")
	config.GPUs[0].Firmware, config.GPUs[1].Firmware = 177, 176
	r := newRig(t, config)
	assert.Zero(t, r.queue(1).descriptor.Caps)
	q, out := r.queue(0), r.alloc(page, pinned)
	require.EqualValues(t, firmwareReclaims, q.descriptor.Caps)
	q.descriptor.Caps |= runtimeReclaims
	lastUsable := &q.descriptor.ScratchLastUsedIndex
	lastUsed := hostos.Slice[[2]uint64](addressOf(q.descriptor)+256, 9)
	spill := func() *aql.Signal { return q.submit(q.dispatch(safe, "stack", out.addr, 0, 2)) }

	*lastUsable = math.MaxUint64
	spill()
	q.grantScratch(0, 0)
	r.await(spill())
	gate := r.signal(1)
	q.submit(barrier(aql.TypeBarrierAnd, safe, gate))
	later := spill()
	assert.Zero(t, lastUsed[0][0], "firmware writes its copy back only when the queue is suspended")

	q.setPercentage(0)
	assert.Equal(t, append(slices.Repeat([][2]uint64{{1, 0}}, 8), [2]uint64{}), lastUsed, "one record for each XCC")
	*lastUsable = 1
	q.setPercentage(100)
	q.awaitReadIndex(2)
	gate.Add(-1)
	r.requirePending(later)

	*lastUsable = math.MaxUint64
	q.grantScratch(3, 0)
	r.await(later)
}

func TestDMACommands(t *testing.T) {
	r := newRig(t, gpus("gfx1100"))
	q, src, middle, dst := r.dmaQueue(), r.alloc(1<<20, pinned), r.alloc(1<<20, vram), r.alloc(1<<20, pinned)
	for i := range src.data {
		src.data[i] = byte(i % 251)
	}
	const size = 300_001
	gate, flags := r.signal(1), r.alloc(page, control)
	value, event := addressOf(&gate.Value), must(r, &kfd.CreateEventArgs{}).EventID
	done := q.submit(slices.Concat(
		[]uint32{0xb0000008, low(value), high(value), 0, 0xffffffff, 0x0fff0004}, // poll
		[]uint32{8, 0, 0x80000000, 0, 0, 0},                                      // flush the host data path
		[]uint32{0x111, 0, 0, 0, 0, 2 << 16, 0xdead, 0xdead},                     // cache control, padding
		dmaCopy(middle.addr+3, src.addr+1, size),
		[]uint32{0x8000000b, low(middle.addr + 8), high(middle.addr), 0x04030201, 4}, // fill two words
		dmaCopy(dst.addr, middle.addr+3, size),
		[]uint32{0x20d, low(flags.addr + 32), high(flags.addr)},      // timestamp
		[]uint32{5, low(flags.addr), high(flags.addr), 77, 6, event}, // fence, trap
	)...)
	r.requirePending(done)
	gate.Add(-1)
	r.awaitEvent(event)
	r.await(done)

	want := append(bytes.Clone(src.data[1:1+size]), 0)
	copy(want[5:], []byte{1, 2, 3, 4, 1, 2, 3, 4})
	assert.True(t, bytes.Equal(want, dst.data[:size+1]))
	assert.EqualValues(t, 77, flags.words()[0])
	assert.NotZero(t, flags.words()[8]|flags.words()[9])
}

func TestDMARectangle(t *testing.T) {
	// The shifts are those of ROCr's sdma_registers.h.
	for target, pitchShift := range map[string]uint32{"gfx90a": 13, "gfx1201": 16} {
		r := newRig(t, gpus(target))
		q, src, dst := r.dmaQueue(), r.alloc(page, pinned), r.alloc(page, pinned)
		for i := range src.words() {
			src.words()[i] = uint32(i)
		}
		// 2x2x2 words from (1, 2, 1) of rows of 10 and slices of 100, to (1, 0, 0) of rows of 3 and slices of 6.
		q.run(2<<29|0x401, low(src.addr), high(src.addr), 2<<16|1, 9<<pitchShift|1, 99, low(dst.addr), high(dst.addr), 1, 2<<pitchShift, 5, 1<<16|1, 1)
		assert.Equal(t, []uint32{0, 121, 122, 0, 131, 132, 0, 221, 222, 0, 231, 232, 0}, dst.words()[:13], target)
	}
}
