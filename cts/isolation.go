package cts

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
)

// These run beside a kernel that does not end, and so show what waits for what.
var isolationCases = topic("isolation", []testCase{
	{name: "transfers", run: isolatedTransfers, needs: hal.CapConcurrentQueues, options: oneHardwareQueue},
	{name: "blocked-files", run: isolatedFromFiles},
	{name: "streams", run: isolatedStreams, needs: hal.CapConcurrentQueues},
	{name: "dedicated", run: isolatedDedicated, needs: hal.CapConcurrentQueues, options: oneHardwareQueue},
	{name: "trap", run: isolatedTrap, needs: hal.CapConcurrentQueues | hal.CapConfinedFaults},
	{name: "random-calls", run: isolatedRandomCalls, needs: hal.CapConcurrentQueues},
})

// hold starts a kernel on s that runs until release is called, or the case ends.
func (c *env) hold(s *device.Stream) (release func()) {
	b := c.holding(bytesOf[uint32](0, 0), pinned)
	gate := must(buffer.View[uint32](own(c, must(b.Map()))))
	release = func() { atomic.StoreUint32(&gate[0], 1) }
	c.cleanup(func() error { release(); return nil })
	ok(c.encode(s, c.launch("hold", single, command.Buffer(b))))
	c.eventually(func() { expect(atomic.LoadUint32(&gate[1]) == 1, "the kernel has not started") })
	// Until the front has seen that the kernel is a long one, a wait for it may block a hardware
	// queue. A wait that can be cancelled shows that it has.
	end := must(s.Mark(c.ctx))
	c.eventually(func() {
		c.pending(end)
		probe := c.newStream(device.Dedicated())
		ok(probe.Wait(c.ctx, end))
		probe.Cancel(errBroken)
		refused(errors.Join(probe.Sync(c.briefly()), probe.Close()), errBroken)
	})
	return release
}

// computes checks that s runs a kernel between two transfers.
func (c *env) computes(s *device.Stream, words int64) {
	b, data := must(c.dev.Allocate(c.ctx, 4*words, onDevice)), c.noise(4*words)
	defer func() { ok(b.Close()) }()
	head, got := part(b, 0, 4*min(words, groupSize)), make([]byte, len(data))
	ok(errors.Join(device.Write(c.ctx, s, b, data), c.encode(s, c.affine(head, head, 3, 1)), device.Read(c.ctx, s, b, got)))
	copy(data, affined(data[:head.Len()], 3, 1))
	same(got, data)
}

// The kernel has the only hardware queue that streams may use.
func isolatedTransfers(c *env) {
	c.hold(c.newStream())
	each([]int64{4, 2 * stagingBytes}, func(size int64) {
		data := c.noise(size)
		c.holds(own(c, must(device.Upload(c.ctx, c.dev, data))), data)
	})
}

// Files that never answer do not use up the staging memory.
func isolatedFromFiles(c *env) {
	const size = 2 * stagingBytes
	resume := point()
	defer signal(resume)
	first := haltingFile{make([]byte, size), c, point(), resume}
	c.readFile(c.allocate(size, onDevice), first, 0)
	c.wait(first.halted)
	for range stagingSlots {
		c.pending(c.readFile(c.allocate(size, onDevice), haltingFile{make([]byte, size), c, point(), resume}, 0))
	}
	c.holdsWords(c.words(7), 7)
}

// There are more streams than hardware queues, some older than the kernel and some newer.
func isolatedStreams(c *env) {
	const streams = 6
	stuck := c.newStream()
	var all []*device.Stream
	for range streams {
		all = append(all, c.newStream())
		c.computes(all[len(all)-1], 1)
	}
	release := c.hold(stuck)
	ended := must(stuck.Mark(c.ctx))
	ok(stuck.Close())
	for range streams {
		ok(c.newStream().Wait(c.ctx, ended))
		all = append(all, c.newStream())
	}
	for _, s := range all {
		c.computes(s, 1)
	}
	c.pending(ended)
	release()
	c.wait(ended)
}

// A kernel waits for one on another stream, which would otherwise come behind it.
func isolatedDedicated(c *env) {
	shared := c.newStream()
	for _, pair := range [][2]*device.Stream{{shared, c.newStream(device.Dedicated())}, {c.newStream(device.Dedicated()), shared}} {
		waiting, setting := pair[0], pair[1]
		// The second kernel's gate is open, and the word that it sets is the first one's gate.
		gates := c.holding(bytesOf[uint32](1, 0, 0), pinned)
		ok(c.encode(waiting, c.launch("hold", single, command.Buffer(part(gates, 4, 8)))))
		c.pending(must(waiting.Mark(c.ctx)))
		ok(c.encode(setting, c.launch("hold", single, command.Buffer(part(gates, 0, 8)))))
		ok(errors.Join(setting.Sync(c.ctx), waiting.Sync(c.ctx)))
	}
}

// The weights survive, and so does a kernel that was running.
func isolatedTrap(c *env) {
	weights, bystander := c.words(5), c.newStream()
	release := c.hold(bystander)
	for range 3 {
		s, waiter, target := c.newStream(device.Dedicated()), c.newStream(), c.words(0)
		c.computes(s, 1)
		gate, after := point(), point()
		ok(errors.Join(s.Wait(c.ctx, gate), c.encode(s, c.launch("trap", single)), s.Copy(c.ctx, target, weights), s.Signal(c.ctx, after)))
		ok(errors.Join(waiter.Wait(c.ctx, after), waiter.Copy(c.ctx, target, weights)))
		signal(gate)
		cause := s.Sync(c.ctx)
		expect(cause != nil && !errors.Is(cause, hal.ErrDeviceLost) && !errors.Is(cause, context.DeadlineExceeded), "the trap gave the error %v", cause)
		refused(waiter.Sync(c.ctx), cause)
		refused(s.Barrier(c.ctx), cause)
		c.holdsWords(target, 0)
	}
	release()
	ok(errors.Join(c.encode(bystander, c.affine(weights, weights, 2, 0)), bystander.Sync(c.ctx)))
	c.holdsWords(weights, 10)
}
