package sched_test

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/fakedriver"
	"github.com/gohal/gohal/internal/front/core"
	"github.com/gohal/gohal/internal/front/timeline"
)

// node is an operation of a random graph, or a gate: a point that the host signals.
type node struct {
	id    uint32
	after []*node
	// signal is zero for an operation that signals nothing.
	signal       timeline.Point
	gate, onHost bool
	// ended is set once the gate is open or the host call has run, and failed if the gate was failed.
	ended, failed bool
}

// doomed reports whether n depends on a failed gate.
func (n *node) doomed() bool { return n.failed || slices.ContainsFunc(n.after, (*node).doomed) }

// graph grows and runs in a random order, and checks the scheduler against its edges.
type graph struct {
	*rig
	nodes   []*node
	buffers []*core.Buffer
}

func (g *graph) hasEnded(n *node) bool {
	if n.gate || n.onHost {
		return n.ended
	}
	return slices.Contains(g.ran(), n.id)
}

func (g *graph) addGate(*rapid.T) {
	g.nodes = append(g.nodes, &node{gate: true, signal: newPoint()})
}

func (g *graph) addOperation(t *rapid.T) {
	n := &node{id: uint32(len(g.nodes) + 1)}
	if len(g.buffers) == 0 || rapid.Bool().Draw(t, "new buffer") {
		g.buffers = append(g.buffers, g.buffer())
	}
	b := g.buffers[rapid.IntRange(0, len(g.buffers)-1).Draw(t, "buffer")]
	op := g.dispatch(n.id, b)
	switch rapid.SampledFrom([]string{"dispatch", "fill", "list", "call"}).Draw(t, "kind") {
	case "fill":
		op = g.fill(n.id, b)
	case "list":
		var closeList func()
		op, closeList = g.execute(n.id, b, 2)
		defer closeList()
	case "call":
		op, n.onHost = g.barrier(), true
		op.Host = func(context.Context) error {
			for _, earlier := range n.after {
				if !g.hasEnded(earlier) {
					t.Errorf("host call %d ran before %d", n.id, earlier.id)
				}
			}
			n.ended = true
			return nil
		}
	}
	signalling := slices.DeleteFunc(slices.Clone(g.nodes), func(n *node) bool { return n.signal.Timeline == nil })
	for range rapid.IntRange(0, min(3, len(signalling))).Draw(t, "waits") {
		// Small numbers are drawn most, and recent work is the likeliest to be unfinished.
		earlier := signalling[len(signalling)-1-rapid.IntRange(0, len(signalling)-1).Draw(t, "age")]
		n.after, op.Waits = append(n.after, earlier), append(op.Waits, earlier.signal)
	}
	if rapid.IntRange(0, 3).Draw(t, "signals unless 3") < 3 {
		n.signal = newPoint()
		op.Signals = append(op.Signals, n.signal)
	}
	g.nodes = append(g.nodes, n)
	g.submit(rapid.IntRange(0, 1).Draw(t, "queue"), op)
}

func (g *graph) shutGates() []*node {
	return slices.DeleteFunc(slices.Clone(g.nodes), func(n *node) bool { return !n.gate || n.ended || n.failed })
}

func (g *graph) openGate(n *node) {
	n.ended = true
	g.raise(n.signal)
}

func (g *graph) settleGate(t *rapid.T) {
	gates := g.shutGates()
	if len(gates) == 0 {
		t.Skip()
	}
	n := gates[rapid.IntRange(0, len(gates)-1).Draw(t, "gate")]
	if rapid.IntRange(0, 3).Draw(t, "opens unless 3") < 3 {
		g.openGate(n)
		return
	}
	n.failed = true
	n.signal.Timeline.Fail(errCause)
	synctest.Wait()
}

func (g *graph) closeBuffer(t *rapid.T) {
	if len(g.buffers) == 0 {
		t.Skip()
	}
	require.NoError(t, g.buffers[0].Close())
	g.buffers = g.buffers[1:]
}

// check holds at every moment: nothing has run twice or too soon, or signalled too soon.
func (g *graph) check(t *rapid.T) {
	ran := g.ran()
	require.Len(t, slices.Compact(slices.Sorted(slices.Values(ran))), len(ran), "something ran twice")
	for _, n := range g.nodes {
		if at := slices.Index(ran, n.id); at >= 0 {
			for _, earlier := range n.after {
				require.True(t, g.hasEnded(earlier) && slices.Index(ran, earlier.id) < at, "%d ran before %d", n.id, earlier.id)
			}
		}
		if n.signal.Timeline != nil {
			reached, err := n.signal.Reached()
			require.False(t, reached && !g.hasEnded(n), "%d signalled before it ran", n.id)
			require.False(t, err != nil && !n.doomed(), "%d failed: %v", n.id, err)
		}
	}
}

// checkEnd holds once every gate is settled and the device has finished.
func (g *graph) checkEnd(t *rapid.T) {
	for _, n := range g.nodes {
		require.Equal(t, !n.doomed(), g.hasEnded(n), "whether %d ran", n.id)
		if n.signal.Timeline != nil {
			reached, err := n.signal.Reached()
			require.Equal(t, !n.doomed(), reached, "whether %d signalled", n.id)
			require.Equal(t, n.doomed(), err != nil, "whether %d failed", n.id)
		}
	}
	require.Equal(t, len(g.buffers), g.fake.OpenBuffers())
	g.scheduler.Hasten(func(r *core.Resource) bool {
		t.Errorf("%v is still retained", r.Object())
		return false
	})
}

func TestEveryInterleavingKeepsTheOrderOfTheGraph(t *testing.T) {
	for name, config := range map[string]fakedriver.Config{
		"host waits":   {},
		"device waits": {Capabilities: hal.CapDeviceWaits},
		"awaitable":    {Awaitable: true},
		"shallow":      {Capabilities: hal.CapDeviceWaits, Depth: 2},
		"isolating":    {Isolating: true, Depth: 3},
	} {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			rapid.SyncTest(t, func(t *rapid.T) {
				g := &graph{rig: newRig(t, config)}
				defer g.close()
				t.Repeat(map[string]func(*rapid.T){
					"":             g.check,
					"add":          g.addOperation,
					"add another":  g.addOperation,
					"add gate":     g.addGate,
					"settle gate":  g.settleGate,
					"close buffer": g.closeBuffer,
					"step":         func(t *rapid.T) { g.step(rapid.IntRange(0, 1).Draw(t, "queue")) },
					"poll":         func(t *rapid.T) { g.queues[rapid.IntRange(0, 1).Draw(t, "queue")].Poll(); synctest.Wait() },
					"timer":        func(*rapid.T) { g.sleep(flushPeriod) },
				})
				for _, n := range g.shutGates() {
					g.openGate(n)
				}
				g.finish()
				g.check(t)
				g.checkEnd(t)
			})
		}))
	}
}
