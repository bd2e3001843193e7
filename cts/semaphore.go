package cts

import (
	"context"
	"errors"
	"math"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/semaphore"
)

var semaphoreCases = topic("semaphore", []testCase{
	{name: "signal", run: semaphoreSignal},
	{name: "wait", run: semaphoreWait},
	{name: "wait-all", run: semaphoreWaitAll},
	{name: "wait-any", run: semaphoreWaitAny},
	{name: "failure", run: semaphoreFailure},
	{name: "failure-wakes-waiters", run: semaphoreFailureWakes},
	{name: "many-waiters", run: semaphoreManyWaiters},
	{name: "ping-pong", run: semaphorePingPong},
	{name: "join", run: semaphoreJoin},
	{name: "all-64-bits", run: semaphoreAllBits},
	{name: "polling", run: semaphorePolling},
})

// blocked checks that a wait is still going on after a moment.
func (c *env) blocked(done <-chan error) {
	select {
	case err := <-done:
		failf("a wait ended too soon, with the error %v", err)
	case <-c.briefly().Done():
	}
}

func semaphoreSignal(*env) {
	s := semaphore.New(2)
	equal("the initial value", must(s.Value()), 2)
	for _, value := range []uint64{3, 40} {
		ok(s.Signal(value))
		equal("the value", must(s.Value()), value)
	}
	refused(s.Signal(40), hal.ErrInvalidArgument)
	refused(s.Signal(39), hal.ErrInvalidArgument)
	equal("the value after refused signals", must(s.Value()), 40)
}

func semaphoreWait(c *env) {
	s := semaphore.New(2)
	for _, value := range []uint64{0, 2, 2} {
		ok(s.Wait(c.ctx, value))
	}
	refused(s.Wait(c.briefly(), 3), context.DeadlineExceeded)
	cancelled, cancel := context.WithCancel(c.ctx)
	abandoned, done := s.At(3).Done(cancelled), s.At(3).Done(c.ctx)
	cancel()
	refused(receive(c, abandoned), context.Canceled)
	c.blocked(done)
	ok(s.Signal(10))
	ok(receive(c, done))
	equal("the value after waits", must(s.Value()), 10)
}

func semaphoreWaitAll(c *env) {
	c.wait()
	both := semaphore.Fence{point(), point()}
	signal(both[0])
	refused(both.Wait(c.briefly()), context.DeadlineExceeded)
	equal("whether the fence is reached", must(both.Reached()), false)
	signal(both[1])
	c.wait(both...)
	equal("whether the fence is reached", must(both.Reached()), true)
}

func semaphoreWaitAny(c *env) {
	equal("the index in an empty fence", must(semaphore.Fence{}.WaitAny(c.ctx)), -1)
	either := semaphore.Fence{point(), point(), point()}
	c.spawn(func() { equal("the index that woke the waiter", must(either.WaitAny(c.ctx)), 1) })
	c.pending(either...)
	signal(either[1])
	equal("the index of the reached point", must(either.WaitAny(c.ctx)), 1)
}

func semaphoreFailure(c *env) {
	s := semaphore.New(5)
	s.Fail(errBroken)
	s.Fail(errors.New("a later cause"))
	refused(errorOf(s.Value()), errBroken)
	refused(s.Wait(c.ctx, 6), errBroken)
	refused(s.Wait(c.ctx, 5), errBroken)
	refused(s.Signal(7), errBroken)
	refused(errorOf(semaphore.Fence{s.At(1)}.Reached()), errBroken)
}

func semaphoreFailureWakes(c *env) {
	fence := semaphore.Fence{point(), point()}
	one, all := fence[1].Done(c.ctx), fence.Done(c.ctx)
	c.spawn(func() {
		index, err := fence.WaitAny(c.ctx)
		refused(err, errBroken)
		equal("the index of the failed point", index, 1)
	})
	c.blocked(all)
	fence[1].Semaphore.Fail(errBroken)
	refused(receive(c, one), errBroken)
	refused(receive(c, all), errBroken)
}

func semaphoreManyWaiters(c *env) {
	const waiters = 100
	host, queue := semaphore.New(0), semaphore.New(0)
	for i := range uint64(waiters) {
		c.spawn(func() { c.wait(host.At(1+i), queue.At(waiters-i)) })
	}
	ok(c.queue.Barrier(c.ctx, order(queue.At(waiters), host.At(waiters))))
	c.pending(queue.At(1))
	signal(host.At(waiters))
}

// Two goroutines and a queue hand one turn round.
func semaphorePingPong(c *env) {
	const laps = 50
	turn := semaphore.New(0)
	c.spawn(func() {
		for lap := range uint64(laps) {
			c.wait(turn.At(3*lap + 1))
			signal(turn.At(3*lap + 2))
		}
	})
	for lap := range uint64(laps) {
		ok(c.queue.Barrier(c.ctx, order(turn.At(3*lap+3), turn.At(3*lap+2))))
		signal(turn.At(3*lap + 1))
		c.wait(turn.At(3*lap + 3))
	}
}

func semaphoreJoin(c *env) {
	a, b := semaphore.New(0), semaphore.New(0)
	joined := semaphore.Join(semaphore.Fence{a.At(1), b.At(7)}, nil, semaphore.Fence{a.At(3), b.At(2)})
	equal("the number of points", len(joined), 2)
	done := c.barrier(c.queue, joined...)
	signal(a.At(2), b.At(7))
	c.pending(done)
	signal(a.At(3))
	c.wait(done)
}

func semaphoreAllBits(c *env) {
	s := semaphore.New(0)
	values := []uint64{1 << 31, 1 << 32, 1 << 63, math.MaxUint64}
	for i, value := range values[1:] {
		ok(c.queue.Barrier(c.ctx, order(s.At(value), s.At(values[i]))))
	}
	signal(s.At(values[0] - 1))
	c.pending(s.At(values[0]))
	signal(s.At(values[0]))
	c.wait(s.At(math.MaxUint64))
}

// A host that never blocks still sees work end, and what that wrote.
func semaphorePolling(c *env) {
	out := c.holding(bytesOf[uint32](0), pinned)
	view := c.mapped(out)
	done := c.dispatch(c.queue, c.slow(out, c.words(7)))
	c.eventually(func() { equal("the value", must(done.Semaphore.Value()), 1) })
	same(view, bytesOf(slowly(7)))
}
