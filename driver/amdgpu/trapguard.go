package amdgpu

import (
	"context"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa"
)

// trapGuard keeps a failed assertion in a cooperative launch from trapping, under a runtime that would then end the process.
// The wave reports the assertion before it traps, and waits for an answer. It gets none, and its launch is stopped instead.
type trapGuard struct {
	stop context.CancelCauseFunc
	// unstoppable is closed if another user keeps the cooperative queue alive. Then the launch must run to its trap.
	unstoppable chan struct{}
	// hasEnded reports whether the launch has. The queue's next kernel may start before the host has seen that.
	hasEnded func() bool
}

func newTrapGuard(ctx context.Context, gate hsa.Signal) (context.Context, *trapGuard) {
	ctx, stop := context.WithCancelCause(ctx)
	return ctx, &trapGuard{stop, make(chan struct{}), func() bool { return gate.Cell().Load() != gateShut }}
}

// intercept is called by the hostcall server before it answers an assertion. The guard may be nil.
func (g *trapGuard) intercept(ctx context.Context) {
	if g == nil || g.hasEnded() {
		return
	}
	g.stop(&hal.FaultError{Kind: hal.FaultTrap, Confined: true})
	select {
	case <-g.unstoppable:
	case <-ctx.Done():
	}
}
