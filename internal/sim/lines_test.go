//go:build linux

package sim_test

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/sim"
	"github.com/gohal/gohal/internal/sim/coherence"
	"github.com/gohal/gohal/internal/sim/hostos"
)

const (
	mappedVRAM  = vram | kfd.MemPublic
	hostVisible = mappedVRAM | kfd.MemCoherent
)

var (
	unflushed = breach{problem: coherence.Unflushed}
	private   = ordered(agent, agent)
)

func largeBARs(n int) sim.Config {
	var config sim.Config
	for range n {
		config.GPUs = append(config.GPUs, sim.GPU{Target: "gfx942", LargeBAR: true})
	}
	return config
}

// putWith writes the arguments of put at an offset of args, and returns its packet.
func (q *queue) putWith(header aql.Header, args block, offset, dst uint64, n uint32) aql.Packet {
	p := q.dispatch(header, "put", 0, 0, 0)
	*hostos.As[kernelArgs](args.data[offset:]) = kernelArgs{dst: dst, n: n}
	p.Dispatch().KernargAddress = args.addr + offset
	return p
}

func TestArgumentsAreCachedByLines(t *testing.T) {
	for name, c := range map[string]struct {
		flags   kfd.MemFlags
		lenient bool
		offset  uint64 // of the second block; the first is at 0
		n       uint32 // its argument; the first has 1
		acquire aql.Scope
		want    breach
	}{
		"a patch":                 {mappedVRAM, false, 0, 2, agent, hostWrite},
		"a patch, in host memory": {coarse, false, 0, 2, agent, hostWrite},
		"a patch, acquired":       {mappedVRAM, false, 0, 2, system, breach{}},
		"a patch, uncached":       {control, false, 0, 2, agent, breach{}},
		"a patch, lenient":        {mappedVRAM, true, 0, 2, agent, breach{}},
		"a replay":                {mappedVRAM, false, 0, 1, agent, breach{}},
		"the same line":           {mappedVRAM, false, 64, 1, agent, hostWrite},
		"the next line":           {mappedVRAM, false, 128, 1, agent, breach{}},
	} {
		t.Run(name, func(t *testing.T) {
			config := largeBARs(1)
			config.Lenient = c.lenient
			r := newRig(t, config)
			q, args, out := r.queue(0), r.alloc(page, c.flags), r.alloc(page, vram)
			q.run(q.putWith(safe, args, 0, out.addr, 1))
			assert.Equal(t, c.want, r.verdict(q.submit(q.putWith(ordered(c.acquire, system), args, c.offset, out.addr, c.n))))
		})
	}
}

func TestAWholeRingOfArgumentsStaysCached(t *testing.T) {
	const ringBytes, stride = 2 << 20, 1024
	r := newRig(t, largeBARs(1))
	q, args, out := r.queue(0), r.alloc(ringBytes, mappedVRAM), r.alloc(page, vram)
	for offset := uint64(0); offset < ringBytes; offset += stride {
		q.push(q.putWith(private, args, offset, out.addr, 1))
		q.ringDoorbell()
	}
	q.run(barrier(aql.TypeBarrierAnd, ordered(none, system)))
	assert.Equal(t, hostWrite, r.verdict(q.submit(q.putWith(private, args, 0, out.addr, 2))))
	assert.EqualError(t, r.m.LastFault(), fmt.Sprintf("packet 2049 of queue 0: stale data: read 1 bytes of arguments at %#x "+
		"that changed outside this GPU after it cached them, with no system-scope acquire since", args.addr+16))
}

func TestAKernelMayWriteTheArgumentsOfTheNext(t *testing.T) {
	r := newRig(t, largeBARs(1))
	r.m.ExpectFlushes()
	q, args, out := r.queue(0), r.alloc(page, mappedVRAM), r.alloc(page, pinned)
	put := q.putWith(ordered(agent, system), args, 0, out.addr, 1)
	r.m.Flushed(r.gpus[0].id)
	q.run(put)
	q.run(single(q.dispatch(private, "put", args.addr+16, 0, 9)))
	r.m.Flushed(r.gpus[0].id) // while the host sees stale bytes there
	q.run(put)
	assert.EqualValues(t, 9, out.words()[0])
}

func TestTheHostsWritesBesideUsedBytesNeedASystemAcquire(t *testing.T) {
	for offset, want := range map[uint64]breach{64: hostWrite, 128: {}} {
		r := newRig(t, gpus("gfx942"))
		q, in, out := r.queue(0), r.alloc(page, pinned), r.alloc(page, vram)
		q.run(q.dispatch(safe, "add", out.addr, in.addr, 0))
		in.data[offset] = 1
		assert.Equal(t, want, r.verdict(q.submit(q.dispatch(private, "add", out.addr, in.addr+offset, 0))), "at %d", offset)
	}
}

func TestOneAcquireServesThePacketsAfterIt(t *testing.T) {
	for name, c := range map[string]struct {
		first, second aql.Scope
		want          breach
	}{"on the first": {system, agent, breach{}}, "on the second": {agent, system, hostWrite}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, gpus("gfx942"))
			q, in, out := r.queue(0), r.alloc(page, pinned), r.alloc(page, vram)
			q.run(q.dispatch(safe, "add", out.addr, in.addr, 0))
			in.data[0] = 1
			// Both are launched before either runs, and the first must not profit from the second's fence.
			q.push(q.dispatch(ordered(c.first, agent), "add", out.addr+1024, in.addr, 0))
			q.push(q.dispatch(overlapping(c.second, agent), "add", out.addr+2048, in.addr, 0))
			assert.Equal(t, c.want, r.verdict(q.submit(barrier(aql.TypeBarrierAnd, ordered(none, system)))))
		})
	}
}

// flushes are the things that a process may do after it has written to the first GPU's VRAM.
var flushes = map[string]struct {
	do   func(r *rig)
	want breach
}{
	"nothing":               {func(*rig) {}, unflushed},
	"flush":                 {func(r *rig) { r.m.Flushed(r.gpus[0].id) }, breach{}},
	"flush another GPU":     {func(r *rig) { r.m.Flushed(r.gpus[1].id) }, unflushed},
	"read back":             {func(r *rig) { r.m.ReadBack(r.alloc(page, mappedVRAM).addr) }, breach{}},
	"read back host memory": {func(r *rig) { r.m.ReadBack(r.alloc(page, pinned).addr) }, unflushed},
	"read back another's VRAM": {func(r *rig) {
		b := r.allocOn(1, page, mappedVRAM)
		require.NoError(r.tb, r.mapOn(1, b.handle))
		r.m.ReadBack(b.addr)
	}, unflushed},
}

func TestArgumentsInVRAMNeedAFlush(t *testing.T) {
	for name, c := range flushes {
		// The block is the first of its memory, or lies ahead of one that was flushed.
		for _, offset := range []uint64{0, 3 * page} {
			t.Run(fmt.Sprint(name, "/", offset), func(t *testing.T) {
				r := newRig(t, largeBARs(2))
				r.m.ExpectFlushes()
				q, args, out := r.queue(0), r.alloc(8*page, mappedVRAM), r.alloc(page, vram)
				if offset > 0 {
					first := q.putWith(safe, args, 0, out.addr, 1)
					r.m.Flushed(r.gpus[0].id)
					q.run(first)
					r.m.Flushed(r.gpus[0].id) // too early for the next
				}
				p := q.putWith(safe, args, offset, out.addr, 2)
				c.do(r)
				assert.Equal(t, c.want, r.verdict(q.submit(p)))
			})
		}
	}
}

func TestHostVisibleMemoryNeedsAFlushOfItsOwnGPU(t *testing.T) {
	for name, c := range flushes {
		for reader := range 2 {
			t.Run(fmt.Sprint(name, "/", reader), func(t *testing.T) {
				r := newRig(t, largeBARs(2))
				r.m.ExpectFlushes()
				q, x := r.queue(reader), r.alloc(page, hostVisible)
				x.words()[3] = 1
				c.do(r)
				assert.Equal(t, c.want, r.verdict(q.submit(q.dispatch(safe, "add", x.addr, x.addr, 1))))
			})
		}
	}
}

func TestWhatNeedsNoFlush(t *testing.T) {
	r := newRig(t, largeBARs(2))
	q, x, out := r.queue(0), r.alloc(page, hostVisible), r.alloc(page, pinned)
	read := func(offset uint64, why string) {
		require.Zero(t, r.verdict(q.submit(q.dispatch(safe, "add", out.addr, x.addr+offset, 0))), why)
	}
	read(0, "fresh memory")
	x.words()[0] = 1
	read(0, "a process that cannot tell of its flushes")

	r.m.ExpectFlushes()
	read(0, "nothing new")
	peer := r.queue(1)
	peer.run(peer.dispatch(safe, "put", x.addr, 0, 2))
	read(0, "a GPU's write")
	x.words()[100] = 3
	read(0, "other bytes")
	r.dmaQueue().run(dmaCopy(x.addr, x.addr+400, 4)...)
	read(0, "a DMA engine's read and write")
	assert.EqualValues(t, 3, out.words()[0])
}

func TestAVirtualFunctionHasNoFlushRegister(t *testing.T) {
	r := newRig(t, sim.Config{GPUs: []sim.GPU{{Target: "gfx942", LargeBAR: true, NoFlushRegister: true}}})
	err := try(r, &kfd.AllocMemoryArgs{Address: 1 << 32, Size: page, GPUID: r.gpus[0].id, Flags: kfd.MemMMIORemap | kfd.MemWritable})
	assert.ErrorIs(t, err, syscall.ENOMEM)
}
