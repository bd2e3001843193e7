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
	// template holds the nodes, with zero for all that a submission binds.
	template uintptr
	// nodes counts the launches, and unbound holds those that use slots. Those have
	// so many scalars together.
	nodes, scalars int
	unbound        []node

	// mu guards the rest, and an instance from its binding to its launch.
	mu        sync.Mutex
	launch    launch
	instances []*instance
}

type node struct {
	handle    uintptr
	command   *hal.Command
	part      int
	usesTable bool
}

// instance is a graph in the form that runs. CUDA keeps the arguments of its launches
// in flight apart, but runs them one after another, even on different streams. So each
// queue that has the graph in flight needs its own.
type instance struct {
	handle uintptr
	// busyUntil follows its last launch.
	busyUntil signal
	// table holds the addresses that it is bound to, and scalars the values, node by node.
	table, scalars []uint64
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
	var nothingBound hal.Submission
	for i := range g.commands {
		c := &g.commands[i]
		for part := range parts(c) {
			if err := g.launch.set(&g.primary.blits, c, part, &nothingBound); err != nil {
				return err
			}
			err := a.graphAddKernelNode.call(ffi.Ref(&added), ffi.Int(g.template), ffi.Ref(&last), ffi.Int(min(g.nodes, 1)), ffi.Ref(&g.launch.node))
			if err == nil && g.launch.isCooperative() {
				err = a.makeCooperative(added)
			}
			if err != nil {
				return err
			}
			if last, g.nodes = added, g.nodes+1; usesTable(c) || len(c.Scalars) > 0 {
				g.unbound, g.scalars = append(g.unbound, node{added, c, part, usesTable(c)}), g.scalars+len(c.Scalars)
			}
		}
	}
	_, err := g.instantiate()
	return err
}

func (g *graph) instantiate() (*instance, error) {
	var handle uintptr
	if err := g.primary.api.graphInstantiate.call(ffi.Ref(&handle), ffi.Int(g.template), ffi.Int(0)); err != nil {
		return nil, err
	}
	in := &instance{handle: handle, scalars: make([]uint64, g.scalars)}
	g.instances = append(g.instances, in)
	return in, nil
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

// submit appends the graph to q's stream.
func (g *graph) submit(q *queue, s *hal.Submission) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	in, err := g.instanceFor(q)
	if err != nil {
		return err
	}
	if err := g.bind(&q.frame, in, s); err != nil {
		return err
	}
	if err := q.frame.call(&g.primary.api.graphLaunch, in.handle, q.stream); err != nil {
		return err
	}
	in.busyUntil = q.semaphore.next()
	return nil
}

// instanceFor returns an instance that no other queue has in flight. It prefers q's
// last, whose bindings are likeliest to fit.
func (g *graph) instanceFor(q *queue) (*instance, error) {
	i := slices.IndexFunc(g.instances, func(in *instance) bool { return in.busyUntil.semaphore == &q.semaphore })
	if i < 0 {
		i = slices.IndexFunc(g.instances, func(in *instance) bool { return in.busyUntil.reached() })
	}
	if i < 0 {
		return g.instantiate()
	}
	return g.instances[i], nil
}

// bind gives s's table and scalars to those of an instance's nodes that need them anew.
func (g *graph) bind(f *frame, in *instance, s *hal.Submission) error {
	newTable := !slices.EqualFunc(in.table, s.Table, func(address uint64, r hal.Range) bool { return address == r.Address })
	if !newTable && g.scalars == 0 {
		return nil
	}
	in.table = in.table[:0] // A failure leaves it half bound.
	rest := in.scalars
	for _, n := range g.unbound {
		scalars := n.command.Scalars
		values := rest[:len(scalars)]
		rest = rest[len(scalars):]
		sameValues := slices.EqualFunc(values, scalars, func(value uint64, scalar hal.Scalar) bool { return value == s.Scalars[scalar.Slot] })
		if sameValues && (!newTable || !n.usesTable) {
			continue
		}
		if err := g.launch.set(&g.primary.blits, n.command, n.part, s); err != nil {
			return err
		}
		if err := f.call(&g.primary.api.graphExecKernelNodeSetParams, in.handle, n.handle, ffi.AddressOf(&g.launch.node)); err != nil {
			return err
		}
		for i, scalar := range scalars {
			values[i] = s.Scalars[scalar.Slot]
		}
	}
	for i := range s.Table {
		in.table = append(in.table, s.Table[i].Address)
	}
	return nil
}

// Close implements [hal.CommandBuffer].
func (g *graph) Close() error {
	a := g.primary.api
	return g.primary.release(func() error {
		var errs []error
		for _, in := range g.instances {
			errs = append(errs, destroy(&a.graphExecDestroy, in.handle))
		}
		return errors.Join(append(errs, destroy(&a.graphDestroy, g.template))...)
	})
}
