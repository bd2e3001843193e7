package program

import (
	"context"
	"fmt"

	"github.com/gohal/gohal/semaphore"
)

// takeTurn orders a call of a program with state after the one before it. With an
// error too, the call may have the turn.
func (c *invocation) takeTurn(ctx context.Context) error {
	select {
	case c.latest = <-c.program.turn:
		c.mode.HasState = true
	case <-ctx.Done():
		return ctx.Err()
	}
	if !c.mode.Async {
		// Work that was queued behind the earlier calls could not be taken back if ctx ended.
		_ = c.latest.Wait(ctx) // Reached tells the reasons apart.
	}
	switch reached, err := c.latest.Reached(); {
	case err != nil:
		return fmt.Errorf("the program's state was lost in an earlier call: %w", err)
	case !reached:
		c.mode.After = semaphore.Join(c.latest, c.mode.After)
	}
	return ctx.Err()
}

// runUnstoppably returns when ctx ends, but lets the function run on. The compiler
// updates some globals in place, and stores others only once that work has ended,
// so a function that stopped in between would leave them at odds.
func runUnstoppably(ctx context.Context, c invocation) outcome {
	c.mode.After = semaphore.Join(c.mode.After) // a copy, since the caller may reuse its fence
	ended := make(chan outcome)
	go func() {
		o := c.run(context.WithoutCancel(ctx))
		select {
		case ended <- o:
		case <-ctx.Done():
			_ = o.results.Close() // Nobody is left to tell.
		}
	}()
	select {
	case o := <-ended:
		return o
	case <-ctx.Done():
		return outcome{err: ctx.Err()}
	}
}
