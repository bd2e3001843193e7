package cts

import (
	"context"
	"strings"

	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/semaphore"
)

var hostCallCases = topic("call", []testCase{
	{name: "between-kernels", run: callBetweenKernels},
	{name: "blocks-only-its-waiters", run: callBlocks, options: oneHardwareQueue},
	{name: "submits-work", run: callSubmits},
	{name: "error", run: callError},
	{name: "panic", run: callPanic},
})

func (c *env) call(f func(context.Context) error, waits ...semaphore.Point) semaphore.Point {
	return after(func(o device.Order) error { return c.queue.Call(c.ctx, o, f) }, waits...)
}

func callBetweenKernels(c *env) {
	shared, result := c.holding(bytesOf[uint32](0), pinned), c.words(0)
	view := c.mapped(shared)
	done := c.dispatch(c.queue, c.slow(shared, c.words(4)))
	done = c.call(func(context.Context) error {
		copy(view, inverted(view))
		return nil
	}, done)
	c.wait(c.dispatch(c.queue, c.affine(result, shared, 1, 1), done))
	c.holdsWords(result, ^slowly(4)+1)
}

func callBlocks(c *env) {
	started, release, target := point(), point(), c.words(0)
	done := c.call(func(ctx context.Context) error {
		signal(started)
		return release.Wait(ctx)
	})
	follower := c.barrier(c.queue, done)
	c.wait(started, c.fill(c.queue, target, 1), c.call(func(context.Context) error { return nil }))
	c.pending(done, follower)
	signal(release)
	c.wait(follower)
}

func callSubmits(c *env) {
	target, filled := c.words(0), point()
	c.wait(c.call(func(ctx context.Context) error {
		if err := c.queue.Fill(ctx, order(filled), target, command.Repeat(uint32(8))); err != nil {
			return err
		}
		return filled.Wait(ctx)
	}))
	c.holdsWords(target, 8)
}

func callError(c *env) {
	gate, fail := point(), func(context.Context) error { return errBroken }
	prompt, late := c.call(fail), c.call(fail, gate)
	refused(prompt.Wait(c.ctx), errBroken)
	c.pending(late)
	signal(gate)
	refused(late.Wait(c.ctx), errBroken)
}

func callPanic(c *env) {
	err := c.call(func(context.Context) error { panic(errBroken) }).Wait(c.ctx)
	expect(err != nil && strings.Contains(err.Error(), errBroken.Error()), "got the error %v, want one with the panic's value", err)
	c.wait(c.barrier(c.queue))
}
