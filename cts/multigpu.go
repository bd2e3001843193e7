package cts

import (
	"errors"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/export"
	"github.com/gohal/gohal/hal"
)

// These hold with and without peer access. Where the two differ, a case checks
// whichever the device says it has.
var multiGPUCases = topic("multi-gpu", []testCase{
	{name: "placement", run: multiPlacement, twoGPUs: true},
	{name: "copy", run: multiCopy, twoGPUs: true},
	{name: "copy-mapped-range", run: multiCopyMapped, twoGPUs: true, needs: hal.CapVirtualMemory},
	{name: "peer-access", run: multiPeerAccess, twoGPUs: true},
	{name: "import", run: multiImport, twoGPUs: true, needs: hal.CapDMABuf},
	{name: "pipeline", run: multiPipeline, twoGPUs: true},
	{name: "one-list", run: multiOneList, twoGPUs: true},
})

// canAccess reports whether one GPU's kernels can use another's memory.
func (c *env) canAccess(gpu, owner int) bool {
	return gpu == owner || c.info.GPUs[owner].Peers&(1<<gpu) != 0
}

func multiPlacement(c *env) {
	for gpu := range c.info.GPUs {
		size := int64(400 * (gpu + 1))
		b, data := c.noisy(size, buffer.Params{GPU: gpu})
		equal("the buffer's GPU", b.Params().GPU, gpu)
		equal("the bytes in use on that GPU", c.dev.MemoryStats().GPUs[gpu].InUse, size)
		c.wait(c.dispatch(c.newQueue(device.OnGPU(gpu)), c.affine(b, b, 3, uint32(gpu))))
		c.holds(b, affined(data, 3, uint32(gpu)))
	}
}

// The queue is on the source's GPU, and then on the target's.
func multiCopy(c *env) {
	const size = 2*stagingSlotBytes + 3
	each([]int{0, 1}, func(gpu int) {
		source, data := c.noisy(size+11, buffer.Params{GPU: 0})
		target, want := c.noisy(size+20, buffer.Params{GPU: 1})
		c.wait(c.copy(c.newQueue(device.OnGPU(gpu)), part(target, 7, size), part(source, 11, size)))
		copy(want[7:], data[11:])
		c.holds(target, want)
	})
}

func multiCopyMapped(c *env) {
	r, page := c.reserve(fewPages, 1)
	ok(r.Map(c.ctx, page, 2*page))
	source, data := c.noisy(1000, onDevice)
	seam, back := part(r.Buffer(), 2*page-500, 1000), c.allocate(1000, onDevice)
	done := c.copy(c.queue, seam, source)
	done = c.dispatch(c.newQueue(device.OnGPU(1)), c.affine(seam, seam, 3, 1), done)
	c.wait(c.copy(c.queue, back, seam, done))
	c.holds(back, affined(data, 3, 1))
}

func multiPeerAccess(c *env) {
	far, data := c.noisy(256, buffer.Params{GPU: 1})
	l := c.affine(far, far, 3, 1)
	list := c.recordSlots(func(e command.Encoder, b buffers) { ok(c.encode(e, c.affine(b[0], b[0], 1, 1))) }, 256)
	if c.canAccess(0, 1) {
		c.wait(c.execute(c.queue, list, buffers{far}, c.dispatch(c.queue, l)))
		c.holds(far, affined(data, 3, 2))
		return
	}
	c.note("the GPUs are no peers, so access was refused")
	refused(c.encode(c.newStream(), l), hal.ErrMemoryType)
	refused(c.queue.Execute(c.ctx, device.Order{}, list, far), hal.ErrMemoryType)
	refused(c.queue.Execute(c.ctx, device.Order{}, c.record(command.Options{}, func(r *command.Recorder) { ok(c.encode(r, l)) })), hal.ErrMemoryType)
	c.holds(far, data)

	// Bytes from the host need no peer: they go by way of the GPU that has the memory.
	s, update := c.newStream(), c.noise(256)
	ok(s.Update(c.ctx, far, update))
	ok(s.Sync(c.ctx))
	c.holds(far, update)
}

// A result goes back and forth, by copies and through pinned memory, with no host wait.
func multiPipeline(c *env) {
	queues := []*device.Queue{c.queue, c.newQueue(device.OnGPU(1))}
	values := buffers{c.words(1), c.allocate(4, buffer.Params{GPU: 1})}
	shared, done, want := c.allocate(4, pinned), c.barrier(c.queue), uint32(1)
	for range 2 {
		done = c.dispatch(queues[0], c.slow(values[0], values[0]), done)
		done = c.copy(queues[1], values[1], values[0], done)
		done = c.dispatch(queues[1], c.slow(shared, values[1]), done)
		done = c.dispatch(queues[0], c.affine(values[0], shared, 1, 1), done)
		want = slowly(slowly(want)) + 1
	}
	c.wait(done)
	c.holdsWords(values[0], want)
}

func multiOneList(c *env) {
	list, computed := c.pipeline()
	in, data := c.noisy(pipelineBytes, pinned)
	for gpu := range c.info.GPUs {
		c.spawn(func() {
			s, here := c.newStream(device.OnGPU(gpu)), buffer.Params{GPU: gpu}
			out, scratch := c.allocate(pipelineBytes, here), must(s.Alloca(c.ctx, pipelineBytes, here))
			ok(errors.Join(s.Execute(c.ctx, list, out, scratch, in), s.Dealloca(c.ctx, scratch), s.Sync(c.ctx)))
			c.holds(out, computed(data))
		})
	}
}

// Shared memory is imported on the GPU that holds it, which need not be the first.
func multiImport(c *env) {
	for gpu := range c.info.GPUs {
		original, data := c.noisy(400, buffer.Params{GPU: gpu, Flags: hal.Shareable})
		b := c.imported(c.export(original, export.DMABuf, 0).Descriptor)
		equal("the import's GPU", b.Params().GPU, gpu)
		c.wait(c.dispatch(c.newQueue(device.OnGPU(gpu)), c.affine(b, b, 3, 1)))
		c.holds(original, affined(data, 3, 1))
	}
}
