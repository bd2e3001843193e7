package isa

import (
	"context"
	"errors"
)

// Processor executes kernels for one GPU address space. It is safe for
// concurrent use, and holds no goroutine between calls.
type Processor struct {
	target Target
}

// NewProcessor returns a processor for the target.
func NewProcessor(target Target) *Processor { return &Processor{target: target} }

// Run executes a dispatch and returns when all its wavefronts have stopped. The
// error is a [*Fault], or the context's cause if that ended the kernel. Run keeps
// no reference to launch.
func (p *Processor) Run(_ context.Context, _ *Launch) error {
	return &Fault{Kind: FaultLaunch, Err: errors.New("no interpreter for " + p.target.String())}
}

// InvalidateCode forgets the instructions decoded from [addr, addr+size), as an
// instruction cache invalidation does. Until then, code that has changed in
// memory still runs as it was. It is cheap when the range holds no code.
func (p *Processor) InvalidateCode(addr, size uint64) {}
