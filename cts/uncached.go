package cts

import (
	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/export"
	"github.com/gohal/gohal/hal"
)

var uncachedCases = topic("uncached", []testCase{
	{name: "allocate", run: uncachedAllocate, needs: hal.CapUncachedDevice},
	{name: "share", run: uncachedShare, needs: hal.CapUncachedDevice | hal.CapDMABuf},
	{name: "flag-between-queues", run: uncachedBetweenQueues, needs: hal.CapUncachedDevice | hal.CapConcurrentQueues},
	{name: "flag-between-gpus", run: uncachedBetweenGPUs, needs: hal.CapUncachedDevice | hal.CapConcurrentQueues, twoGPUs: true},
})

var uncachedOnDevice = buffer.Params{Flags: hal.Uncached}

func uncachedAllocate(c *env) {
	each([]int64{4, 4100, 3<<20 + 4}, func(size int64) {
		b := c.allocate(size, uncachedOnDevice)
		equal("the parameters", b.Params(), uncachedOnDevice)
		refused(errorOf(b.Map()), hal.ErrMemoryType)
		last, data := part(b, size-4, 4), c.noise(4)
		c.wait(c.dispatch(c.queue, c.affine(last, last, 3, 1), c.update(c.queue, last, data)))
		c.holds(last, affined(data, 3, 1))
	})

	// Caching is a property of a page, so the two kinds of memory never share one.
	const page = 4096
	pageOf := func(params buffer.Params) uint64 { return must(c.allocate(4, params).Address()) / page }
	expect(pageOf(onDevice) != pageOf(uncachedOnDevice), "cached and uncached buffers lie in one page")
}

func uncachedShare(c *env) {
	original, data := c.noisy(400, buffer.Params{Flags: hal.Uncached | hal.Shareable})
	b := c.imported(c.export(original, export.DMABuf, 0).Descriptor)
	c.wait(c.dispatch(c.queue, c.affine(b, b, 3, 1)))
	c.holds(original, affined(data, 3, 1))
}

func uncachedBetweenQueues(c *env) {
	c.shakeHands(c.newQueue(device.Dedicated()), c.newQueue(device.Dedicated()), uncachedOnDevice)
}

// The flags are on one GPU and then on the other, so each kernel polls both near and far memory.
func uncachedBetweenGPUs(c *env) {
	first, second := c.newQueue(device.Dedicated()), c.newQueue(device.Dedicated(), device.OnGPU(1))
	each([]int{0, 1}, func(gpu int) {
		params := buffer.Params{GPU: gpu, Flags: hal.Uncached}
		if other := 1 - gpu; !c.canAccess(other, gpu) {
			c.note("the GPUs are no peers, so access was refused")
			refused(c.encode(c.newStream(device.OnGPU(other)), c.tally(c.allocate(4, params), single)), hal.ErrMemoryType)
			return
		}
		c.shakeHands(first, second, params)
	})
}

// shakeHands runs a kernel on each queue that ends only if it sees a write from the other queue.
// The answerer has been polling for a while when the caller sets its flag, and the caller is still
// running then, so no fence at a kernel's start or end can carry either flag.
func (c *env) shakeHands(caller, answerer *device.Queue, params buffer.Params) {
	flags := c.holding(bytesOf[uint32](0, 0, 0), params)
	hold := func(gate int64) launch { return c.launch("hold", single, command.Buffer(part(flags, 4*gate, 8))) }
	called := c.dispatch(answerer, hold(1))
	c.pending(called)
	answered := c.dispatch(caller, hold(0))
	c.wait(called)
	c.pending(answered)
	c.wait(c.dispatch(answerer, c.tally(part(flags, 0, 4), single)), answered)
	c.holdsWords(flags, 1, 1, 1)
}
