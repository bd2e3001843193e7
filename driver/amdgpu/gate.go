package amdgpu

import (
	"errors"
	"sync"

	"github.com/gohal/gohal/internal/amd/hsa"
)

// gate is a signal that opens once, by going from 1 to 0, and raises no interrupt.
// Barrier-AND packets and DMA engines can wait only for zero, so not for a [counter].
type gate struct {
	hsa.Signal
	// The pool's mu guards the rest. users counts the queues whose packets or copies may
	// still name the gate: one that was closed again under a waiter would hold it up.
	users int
	// follows is the signal after which it opens, if other queues can look it up.
	follows queueSignal
}

// queueSignal is one of the signals of a queue.
type queueSignal struct {
	epoch *epoch
	value uint64
}

func (g *gate) isOpen() bool { return g.Cell().Load() == 0 }

// gatePool holds the gates of a device.
type gatePool struct {
	mu        sync.Mutex
	all, idle []*gate
	following map[queueSignal]*gate
}

// take returns a closed gate with one user.
func (p *gatePool) take(runtime hsa.Runtime) (*gate, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		signal, err := runtime.NewSignal(1, false)
		if err != nil {
			return nil, err
		}
		g := &gate{Signal: signal}
		p.all, p.idle = append(p.all, g), append(p.idle, g)
	}
	last := len(p.idle) - 1
	g := p.idle[last]
	p.idle, g.users = p.idle[:last], 1
	g.Store(1)
	return g, nil
}

// publish lets other queues find g, for as long as it has a user.
func (p *gatePool) publish(g *gate, follows queueSignal) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.following == nil {
		p.following = make(map[queueSignal]*gate)
	}
	g.follows, p.following[follows] = follows, g
}

// share adds a user to the gate that follows a signal. It returns nil if there is none.
func (p *gatePool) share(signal queueSignal) *gate {
	p.mu.Lock()
	defer p.mu.Unlock()
	g := p.following[signal]
	if g != nil {
		g.users++
	}
	return g
}

// drop takes a user from g, which may be nil.
func (p *gatePool) drop(g *gate) {
	if g == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if g.users--; g.users == 0 {
		delete(p.following, g.follows)
		g.follows, p.idle = queueSignal{}, append(p.idle, g)
	}
}

func (p *gatePool) close() error {
	var errs []error
	for _, g := range p.all {
		errs = append(errs, g.Close())
	}
	return errors.Join(errs...)
}
