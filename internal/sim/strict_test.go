//go:build linux

package sim_test

import (
	"bytes"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/sim/coherence"
	"github.com/gohal/gohal/internal/sim/hostos"
)

// breach is the part of a report that says what was missing. The zero value is none.
type breach struct {
	problem coherence.Problem
	scope   coherence.Scope
}

var (
	unordered       = breach{problem: coherence.Unordered}
	noAgentRelease  = breach{coherence.NoRelease, coherence.Agent}
	noAgentAcquire  = breach{coherence.NoAcquire, coherence.Agent}
	noSystemRelease = breach{coherence.NoRelease, coherence.System}
	noSystemAcquire = breach{coherence.NoAcquire, coherence.System}
	hostWrite       = breach{coherence.HostWrite, coherence.System}
)

// verdict waits until a packet has completed or a queue has failed.
func (r *rig) verdict(done *aql.Signal) breach {
	r.tb.Helper()
	r.until(func() bool { return done.Load() == 0 || r.m.LastFault() != nil })
	if done.Load() == 0 {
		return breach{}
	}
	var report *coherence.Report
	require.ErrorAs(r.tb, r.m.LastFault(), &report)
	return breach{report.Problem, report.Scope}
}

func TestFencesWithinAQueue(t *testing.T) {
	for name, c := range map[string]struct {
		writer, between, reader aql.Header
		want                    breach
	}{
		"agent scope":             {ordered(none, agent), 0, ordered(agent, none), breach{}},
		"fences of a barrier":     {0, ordered(none, agent), overlapping(agent, none), breach{}},
		"no barrier bit":          {safe, 0, overlapping(system, system), unordered},
		"no release":              {ordered(system, none), 0, safe, noAgentRelease},
		"no acquire":              {safe, 0, ordered(none, system), noAgentAcquire},
		"acquire before release":  {0, ordered(agent, agent), ordered(none, none), noAgentAcquire},
		"barrier without its bit": {safe, overlapping(system, system), overlapping(system, system), unordered},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, gpus("gfx942"))
			q, b := r.queue(0), r.alloc(page, vram)
			// The verdict must not depend on timing, so the writer is long over when the reader comes.
			q.push(q.dispatch(c.writer, "put", b.addr, 0, 1))
			q.ringDoorbell()
			r.until(func() bool { return r.m.Stats().Dispatches == 1 })
			q.push(barrier(aql.TypeBarrierAnd, c.between))
			assert.Equal(t, c.want, r.verdict(q.submit(q.dispatch(c.reader, "add", b.addr+1024, b.addr, 1))))
		})
	}
}

func TestFencesBetweenQueues(t *testing.T) {
	for name, c := range map[string]struct {
		readerGPU        int
		flags            kfd.MemFlags
		lenient          bool
		release, acquire aql.Scope
		want             breach
	}{
		"one GPU":                     {0, vram, false, agent, agent, breach{}},
		"one GPU, no release":         {0, vram, false, none, system, noAgentRelease},
		"one GPU, no acquire":         {0, vram, false, system, none, noAgentAcquire},
		"two GPUs":                    {1, vram, false, system, system, breach{}},
		"two GPUs, agent release":     {1, vram, false, agent, system, noSystemRelease},
		"two GPUs, agent acquire":     {1, vram, false, system, agent, noSystemAcquire},
		"two GPUs, fine-grained":      {1, pinned, false, agent, agent, noSystemRelease},
		"two GPUs, uncached":          {1, control, false, agent, agent, breach{}},
		"lenient, fine-grained":       {1, pinned, true, agent, agent, breach{}},
		"lenient, agent acquire":      {1, vram, true, system, agent, breach{}},
		"lenient, coarse, no release": {1, vram, true, agent, system, noSystemRelease},
	} {
		t.Run(name, func(t *testing.T) {
			config := gpus("gfx90a", "gfx90a")
			config.Lenient = c.lenient
			r := newRig(t, config)
			writer, reader, b := r.queue(0), r.queue(c.readerGPU), r.alloc(page, c.flags)
			written := r.signal(1)
			reader.push(barrier(aql.TypeBarrierAnd, ordered(c.acquire, none), written))
			read := reader.submit(reader.dispatch(ordered(none, none), "add", b.addr+1024, b.addr, 1))
			p := writer.dispatch(ordered(none, c.release), "put", b.addr, 0, 1)
			p.Completion = written.Handle()
			writer.push(p)
			writer.ringDoorbell()
			assert.Equal(t, c.want, r.verdict(read))
		})
	}
}

func TestQueuesNeedASignalBetweenThem(t *testing.T) {
	r := newRig(t, gpus("gfx942"))
	writer, reader, b := r.queue(0), r.queue(0), r.alloc(page, vram)
	writer.push(writer.dispatch(safe, "put", b.addr, 0, 1))
	writer.ringDoorbell()
	r.until(func() bool { return r.m.Stats().Dispatches == 1 })
	assert.Equal(t, unordered, r.verdict(reader.submit(reader.dispatch(safe, "add", b.addr+1024, b.addr+8, 1))))
	assert.EqualError(t, r.m.LastFault(), fmt.Sprintf(
		"packet 0 of queue 1: conflict: read 56 bytes at %#x that packet 0 of queue 0 wrote, with no barrier or wait between them", b.addr+8))
}

func TestDMAIsAnotherAgent(t *testing.T) {
	for scope, want := range map[aql.Scope][2]breach{system: {}, agent: {noSystemRelease, noSystemAcquire}} {
		r := newRig(t, gpus("gfx90a"))
		q, b := r.queue(0), r.alloc(page, vram)
		q.run(q.dispatch(ordered(system, scope), "put", b.addr, 0, 1))
		assert.Equal(t, want[0], r.verdict(r.dmaQueue().submit(dmaCopy(b.addr+1024, b.addr, 4)...)))

		r = newRig(t, gpus("gfx90a"))
		q, b = r.queue(0), r.alloc(page, vram)
		r.dmaQueue().run(dmaCopy(b.addr, b.addr+1024, 4)...)
		assert.Equal(t, want[1], r.verdict(q.submit(q.dispatch(ordered(scope, system), "add", b.addr+2048, b.addr, 1))))
	}
}

func TestHostWritesNeedASystemAcquire(t *testing.T) {
	for name, c := range map[string]struct {
		flags   kfd.MemFlags
		acquire aql.Scope
		word    int
		want    breach
	}{
		"system":       {pinned, system, 3, breach{}},
		"agent":        {pinned, agent, 3, hostWrite},
		"coarse":       {coarse, agent, 3, hostWrite},
		"uncached":     {control, agent, 3, breach{}},
		"another word": {pinned, agent, lanes, breach{}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, gpus("gfx1100"))
			q, in, out := r.queue(0), r.alloc(page, c.flags), r.alloc(page, vram)
			q.run(q.dispatch(safe, "add", out.addr, in.addr, 0))
			in.words()[c.word] = 1
			assert.Equal(t, c.want, r.verdict(q.submit(q.dispatch(ordered(c.acquire, system), "add", out.addr, in.addr, 0))))
		})
	}
}

func TestHostReadsStaleDataUntilASystemRelease(t *testing.T) {
	r := newRig(t, gpus("gfx942"))
	q, b := r.queue(0), r.alloc(page, pinned)
	stale := bytes.Repeat([]byte{coherence.StaleByte}, 4*lanes)
	q.run(q.dispatch(ordered(system, agent), "put", b.addr, 0, 1))
	assert.Equal(t, stale, b.data[:4*lanes])
	q.run(q.dispatch(ordered(agent, agent), "add", b.addr, b.addr, 1))
	assert.Equal(t, stale, b.data[:4*lanes])
	q.run(barrier(aql.TypeBarrierAnd, ordered(none, system)))
	assert.Equal(t, slices.Repeat([]uint32{2}, lanes), b.words()[:lanes], "the GPU itself always saw the data")
}

func TestOverlappingPacketsFinishInSeededOrder(t *testing.T) {
	order := func(seed uint64, header aql.Header) []uint32 {
		config := gpus("gfx942")
		config.Seed = seed
		r := newRig(t, config)
		q, list := r.queue(0), r.alloc(page, pinned)
		for i := range uint32(6) {
			q.push(single(q.dispatch(header, "append", list.addr, 0, i)))
		}
		q.run(barrier(aql.TypeBarrierAnd, safe))
		return slices.Clone(list.words()[1:7])
	}
	inOrder, first := []uint32{0, 1, 2, 3, 4, 5}, order(0, 0)
	assert.Equal(t, inOrder, order(0, aql.Barrier))
	assert.ElementsMatch(t, inOrder, first)
	assert.NotEqual(t, inOrder, first)
	assert.Equal(t, first, order(0, 0))
	assert.NotEqual(t, first, order(1, 0))
}

func TestNothingRunsWithoutADoorbell(t *testing.T) {
	r := newRig(t, gpus("gfx942"))
	q, done := r.queue(0), r.signal(1)
	q.run(barrier(aql.TypeBarrierAnd, safe))
	q.push(aql.Packet{Header: aql.NewHeader(aql.TypeBarrierAnd, 0), Completion: done.Handle()})
	r.requirePending(done)
	q.ringDoorbell()
	r.await(done)
}

func TestPacketIsTakenOnceItsHeaderIsValid(t *testing.T) {
	r := newRig(t, gpus("gfx942"))
	q := r.queue(0)
	// On a busy machine the packet processor may not look in time, so the pause grows.
	for pause := time.Millisecond; r.m.LastFault() == nil; pause *= 2 {
		require.Less(t, pause, patience)
		slot, done := q.push(barrier(aql.TypeBarrierAnd, safe)), r.signal(1)
		time.Sleep(pause)
		slot.Completion = done.Handle()
		q.ringDoorbell()
		r.until(func() bool { return done.Load() == 0 || r.m.LastFault() != nil })
	}
	_, fault := q.awaitError()
	assert.ErrorContains(t, fault, "write the header last")
}

func TestArgumentsOutliveTheirSlot(t *testing.T) {
	r := newRig(t, gpus("gfx90a"))
	q := r.queue(0)
	b, _, release := q.startAwait()
	require.EqualValues(t, 1, q.descriptor.ReadIndex.Load(), "the slot is free while the kernel runs")
	hostos.As[kernelArgs](q.kernargs.data).n = 8
	release()
	_, fault := q.awaitError()
	assert.ErrorContains(t, fault, "arguments changed")
	assert.EqualValues(t, 8, b.words()[1], "they are read late")
}
