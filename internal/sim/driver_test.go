//go:build linux

package sim_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/sim/access"
)

// manner is how a driver fences its packets.
type manner struct {
	barrier                 aql.Header
	acquire, release        aql.Scope // of each dispatch
	afterWait, beforeSignal aql.Scope
}

// thriftiest has no fence that the memory model does not need.
var thriftiest = manner{aql.Barrier, agent, agent, system, system}

// survives runs a random program of kernels on three queues of two GPUs, and of host accesses. It
// reports whether there was no fault and the host saw what a sequential run gives.
func survives(t *testing.T, seed uint64, style manner, check bool) bool {
	t.Helper()
	config := gpus("gfx942", "gfx1100")
	config.Seed = seed
	if check {
		config.Checks = access.CheckMistakes
	}
	r, random := newRig(t, config), rand.New(rand.NewPCG(seed, 0))
	queues := []*queue{r.queue(0), r.queue(0), r.queue(1)}
	buffers := []block{r.alloc(page, pinned), r.alloc(page, coarse), r.alloc(page, vram), r.alloc(page, vram)}
	const hostBuffers = 2
	want := make([]uint32, len(buffers))

	q, acquire := queues[0], style.afterWait
	for _, b := range buffers[hostBuffers:] {
		q.push(q.dispatch(safe, "put", b.addr, 0, 0))
	}
	signal := func() *aql.Signal {
		acquire = style.afterWait
		return q.submit(barrier(aql.TypeBarrierAnd, ordered(none, style.beforeSignal)))
	}
	for step := 200; step >= 0; step-- {
		switch choice := random.IntN(10); {
		case choice == 0 || step == 0:
			done := signal()
			r.until(func() bool { return done.Load() == 0 || r.m.LastFault() != nil })
			i := random.IntN(hostBuffers)
			words := buffers[i].words()[:lanes]
			if done.Load() != 0 || !slices.Equal(words, slices.Repeat(want[i:i+1], lanes)) {
				return false
			}
			want[i] = random.Uint32()
			copy(words, slices.Repeat(want[i:i+1], lanes))
		case choice == 1:
			done := signal()
			q = queues[random.IntN(len(queues))]
			q.push(barrier(aql.TypeBarrierAnd, 0, done))
		default:
			dst, src, n := random.IntN(len(buffers)), random.IntN(len(buffers)), random.Uint32()
			q.push(q.dispatch(style.barrier|overlapping(acquire, style.release), "add", buffers[dst].addr, buffers[src].addr, n))
			q.ringDoorbell()
			want[dst], acquire = want[src]+n, style.acquire
		}
	}
	return r.m.LastFault() == nil
}

func TestCorrectDriverGetsNoReport(t *testing.T) {
	for seed := range uint64(20) {
		require.True(t, survives(t, seed, thriftiest, seed%2 == 0), "seed %d", seed)
	}
}

func TestEachWeakerDriverIsCaught(t *testing.T) {
	for name, weaken := range map[string]func(*manner){
		"no barrier bit":           func(m *manner) { m.barrier = 0 },
		"no acquire":               func(m *manner) { m.acquire = none },
		"no release":               func(m *manner) { m.release = none },
		"agent acquire after wait": func(m *manner) { m.afterWait = agent },
		"agent release for signal": func(m *manner) { m.beforeSignal = agent },
	} {
		style := thriftiest
		weaken(&style)
		for seed := range uint64(5) {
			assert.False(t, survives(t, seed, style, false), "%s, seed %d", name, seed)
		}
	}
}
