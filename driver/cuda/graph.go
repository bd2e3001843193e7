package cuda

import (
	"errors"
	"slices"
	"sync"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/ffi"
)

// graph is a command buffer as a CUDA graph: one chain of launches.
type graph struct {
	primary  *primary
	commands []hal.Command
	// template holds the nodes, and instance is what runs.
	template, instance uintptr
	// nodes counts the launches, and unbound holds those that use the table.
	nodes   int
	unbound []node

	// mu guards the rest, and instance from its binding to its launch. CUDA
	// keeps the arguments of each launch in flight apart.
	mu     sync.Mutex
	launch launch
	// bound is the table that instance has. Only the addresses count.
	bound []uint64
}

type node struct {
	handle  uintptr
	command *hal.Command
	part    int
}

// NewCommandBuffer implements [hal.Device].
func (p *primary) NewCommandBuffer(_ int, commands []hal.Command) (hal.CommandBuffer, error) {
	g := &graph{primary: p, commands: commands}
	if err := p.do(g.build); err != nil {
		return nil, errors.Join(err, g.Close())
	}
	return g, nil
}

func (g *graph) build() error {
	a := g.primary.api
	if err := a.graphCreate.call(ffi.Ref(&g.template), ffi.Int(0)); err != nil {
		return err
	}
	var last, added uintptr
	for i := range g.commands {
		c := &g.commands[i]
		for part := range parts(c) {
			if err := g.launch.set(&g.primary.blits, c, part, nil); err != nil {
				return err
			}
			err := a.graphAddKernelNode.call(ffi.Ref(&added), ffi.Int(g.template), ffi.Ref(&last), ffi.Int(min(g.nodes, 1)), ffi.Ref(&g.launch.node))
			if err != nil {
				return err
			}
			if last, g.nodes = added, g.nodes+1; usesTable(c) {
				g.unbound = append(g.unbound, node{added, c, part})
			}
		}
	}
	return a.graphInstantiate.call(ffi.Ref(&g.instance), ffi.Int(g.template), ffi.Int(0))
}

func usesTable(c *hal.Command) bool {
	switch c.Op {
	case hal.OpDispatch:
		return slices.ContainsFunc(c.Bindings, func(b hal.Binding) bool { return b.Range.Buffer == nil })
	case hal.OpCopy, hal.OpCopyRect:
		return c.Target.Buffer == nil || c.Source.Buffer == nil
	}
	return c.Target.Buffer == nil
}

// submit appends the graph to a stream.
func (g *graph) submit(f *frame, stream uintptr, table []hal.Range) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !slices.EqualFunc(g.bound, table, func(address uint64, r hal.Range) bool { return address == r.Address }) {
		if err := g.bind(f, table); err != nil {
			return err
		}
	}
	return f.call(&g.primary.api.graphLaunch, g.instance, stream)
}

func (g *graph) bind(f *frame, table []hal.Range) error {
	g.bound = g.bound[:0]
	for _, n := range g.unbound {
		if err := g.launch.set(&g.primary.blits, n.command, n.part, table); err != nil {
			return err
		}
		if err := f.call(&g.primary.api.graphExecKernelNodeSetParams, g.instance, n.handle, ffi.AddressOf(&g.launch.node)); err != nil {
			return err
		}
	}
	for i := range table {
		g.bound = append(g.bound, table[i].Address)
	}
	return nil
}

// Close implements [hal.CommandBuffer].
func (g *graph) Close() error {
	a := g.primary.api
	return g.primary.release(func() error {
		return errors.Join(destroy(&a.graphExecDestroy, g.instance), destroy(&a.graphDestroy, g.template))
	})
}
