package cts

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/semaphore"
)

var randomCases = topic("random", []testCase{
	{name: "graphs", run: func(c *env) { randomGraphs(c, 0) }},
	{name: "graphs-with-failures", run: func(c *env) { randomGraphs(c, 2) }},
})

const (
	graphs       = 6
	graphNodes   = 60
	graphRegions = 10
	regionBytes  = 256
)

// node is one operation of a graph. It reads one region and writes another.
type node struct {
	// submit submits the operation, and model applies it to the host's copies.
	submit func(q *device.Queue, o device.Order) error
	model  func()
	queue  *device.Queue
	waits  []*node
	done   semaphore.Point
	failed bool
}

// region is a part of a buffer, with what the model says it holds, and the
// operations that the next one to use it must wait for.
type region struct {
	buffer  *buffer.Buffer
	want    []byte
	writer  *node
	readers []*node
}

// graph is a random program. Its operations are made in an order in which they
// could run one by one, and wait for nothing but those that they conflict with.
type graph struct {
	*env
	random  *rand.Rand
	queues  []*device.Queue
	regions []*region
	nodes   []*node
	// list computes its first slot from its second.
	list *command.List
}

func randomGraphs(c *env, failures int) {
	queues := []*device.Queue{c.queue, c.newQueue(), c.newQueue(), c.newQueue(device.OnGPU(len(c.info.GPUs) - 1))}
	list := c.recordSlots(func(e command.Encoder, b buffers) {
		ok(e.Copy(c.ctx, b[0], b[1]))
		ok(e.Barrier(c.ctx))
		ok(c.encode(e, c.affine(b[0], b[0], 5, 7)))
	}, regionBytes, regionBytes)
	for number := range uint64(graphs) {
		during(fmt.Sprintf("graph %d of seed %d", number, c.config.Seed), func() {
			g := &graph{env: c, random: rand.New(rand.NewPCG(c.config.Seed, number)), queues: queues, list: list}
			g.build(failures)
			// Those submitted in order run at once; the others are mostly parked.
			g.run(number%2 == 1)
		})
	}
}

func (g *graph) build(failures int) {
	// Every queue must reach every region.
	kinds := []buffer.Params{pinned}
	if g.canAccess(len(g.info.GPUs)-1, 0) {
		kinds = append(kinds, onDevice)
	}
	for _, params := range kinds {
		b, data := g.noisy(int64(graphRegions/len(kinds)*regionBytes), params)
		for at := int64(0); at < b.Len(); at += regionBytes {
			s := span{at, regionBytes}
			g.regions = append(g.regions, &region{buffer: s.of(b), want: s.in(data)})
		}
	}
	for range graphNodes {
		pair := g.random.Perm(len(g.regions))
		to, from := g.regions[pair[0]], g.regions[pair[1]]
		n := g.operation(to, from)
		if g.random.IntN(graphNodes) < failures {
			n.failed, n.submit = true, func(q *device.Queue, o device.Order) error {
				return q.Call(g.ctx, o, func(context.Context) error { return errBroken })
			}
		}
		g.add(n, to, from)
	}
}

func (g *graph) add(n *node, to, from *region) {
	n.queue, n.done = g.queues[g.random.IntN(len(g.queues))], point()
	n.waits = slices.DeleteFunc(append(to.readers, to.writer, from.writer), func(n *node) bool { return n == nil })
	to.writer, to.readers, from.readers = n, nil, append(from.readers, n)
	n.failed = n.failed || slices.ContainsFunc(n.waits, func(n *node) bool { return n.failed })
	if !n.failed {
		n.model()
	}
	g.nodes = append(g.nodes, n)
}

func (g *graph) operation(to, from *region) *node {
	ctx, word := g.ctx, g.random.Uint32()
	s := span{offset: g.random.Int64N(regionBytes)}
	s.length = 1 + g.random.Int64N(regionBytes-s.offset)
	dispatch := func(l launch) func(*device.Queue, device.Order) error {
		return func(q *device.Queue, o device.Order) error { return q.Dispatch(ctx, o, l.function, l.grid, l.args...) }
	}
	data := g.noise(s.length)
	choices := []node{{
		submit: func(q *device.Queue, o device.Order) error {
			return q.Fill(ctx, o, s.of(to.buffer), command.Repeat(byte(word)))
		},
		model: func() { patternOf(byte(word)).paint(s.in(to.want)) },
	}, {
		submit: func(q *device.Queue, o device.Order) error { return q.Update(ctx, o, s.of(to.buffer), data) },
		model:  func() { copy(s.in(to.want), data) },
	}, {
		submit: func(q *device.Queue, o device.Order) error {
			return q.ReadFile(ctx, o, s.of(to.buffer), memoryFile(data), 0)
		},
		model: func() { copy(s.in(to.want), data) },
	}, {
		submit: func(q *device.Queue, o device.Order) error {
			return q.Copy(ctx, o, s.of(to.buffer), part(from.buffer, 0, s.length))
		},
		model: func() { copy(s.in(to.want), from.want) },
	}, {
		submit: dispatch(g.affine(to.buffer, from.buffer, 3, word)),
		model:  func() { copy(to.want, affined(from.want, 3, word)) },
	}, {
		submit: dispatch(g.slow(to.buffer, from.buffer)),
		model:  func() { copy(to.want, mapWords(from.want[:4], slowly)) },
	}, {
		submit: func(q *device.Queue, o device.Order) error { return q.Execute(ctx, o, g.list, to.buffer, from.buffer) },
		model:  func() { copy(to.want, affined(from.want, 5, 7)) },
	}, {
		submit: func(q *device.Queue, o device.Order) error {
			ready := point()
			scratch := own(g.env, must(q.Alloca(ctx, order(ready, o.Wait...), regionBytes, to.buffer.Params())))
			copied := g.copy(q, to.buffer, scratch, g.dispatch(q, g.affine(scratch, from.buffer, 9, word), ready))
			return q.Dealloca(ctx, device.Order{Wait: semaphore.Fence{copied}, Signal: o.Signal}, scratch)
		},
		model: func() { copy(to.want, affined(from.want, 9, word)) },
	}}
	return &choices[g.random.IntN(len(choices))]
}

func (g *graph) run(shuffled bool) {
	if shuffled {
		g.random.Shuffle(len(g.nodes), func(i, j int) { g.nodes[i], g.nodes[j] = g.nodes[j], g.nodes[i] })
	}
	for _, n := range g.nodes {
		o := order(n.done)
		for _, earlier := range n.waits {
			o.Wait = append(o.Wait, earlier.done)
		}
		ok(n.submit(n.queue, o))
	}
	for _, n := range g.nodes {
		if err := n.done.Wait(g.ctx); n.failed {
			refused(err, errBroken)
		} else {
			ok(err)
		}
	}
	for i, r := range g.regions {
		during(fmt.Sprint("region ", i), func() { g.holds(r.buffer, r.want) })
	}
}
