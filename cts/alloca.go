package cts

import (
	"errors"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/semaphore"
)

var allocaCases = topic("alloca", []testCase{
	{name: "describes-itself", run: allocaDescribes},
	{name: "memory-comes-with-signal", run: allocaLate},
	{name: "recorded-before-memory", run: allocaRecordedEarly},
	{name: "pipelined", run: allocaPipelined},
	{name: "reuse", run: allocaReuse},
	{name: "reuse-across-queues", run: allocaAcrossQueues},
	{name: "closed-while-inherited", run: allocaClosedEarly},
	{name: "use-after-dealloca", run: allocaUseAfter},
	{name: "failed-wait-frees-nothing", run: allocaFailedWait},
	{name: "dealloca-of-any-buffer", run: allocaOrdinary},
	{name: "budget", run: allocaBudget},
	{name: "budget-overtaken", run: allocaBudgetOvertaken},
	{name: "budget-withdrawn", run: allocaBudgetWithdrawn},
}, inEveryForm([]testCase{
	{name: "commands", run: allocaCommands},
}))

func allocaDescribes(c *env) {
	c.eachMemory(func(params buffer.Params) {
		params.Name = "activations"
		ready := point()
		b := own(c, must(c.queue.Alloca(c.ctx, order(ready), 1000, params)))
		equal("the length", b.Len(), 1000)
		equal("the parameters", b.Params(), params)
		c.wait(c.fill(c.queue, b, 6, ready))
		c.holds(b, repeated(uint32(6), 1000))
		equal("the address modulo the alignment", must(b.Address())%hal.Alignment, 0)
		c.wait(c.dealloca(c.queue, b))
	})
}

func allocaLate(c *env) {
	gate := point()
	b, ready := c.alloca(c.queue, 64, gate)
	c.pending(ready)
	refused(errorOf(b.Address()), hal.ErrState)
	equal("the bytes in use before the wait is met", c.inUse(), 0)
	signal(gate)
	c.wait(ready)
	equal("the bytes in use after the signal", c.inUse(), 64)
	c.wait(c.dealloca(c.queue, b))
	c.eventually(func() { equal("the bytes in use after the dealloca", c.inUse(), 0) })
}

// The buffer is recorded, bound and submitted while it has no address.
func allocaRecordedEarly(c *env) {
	gate, result := point(), c.words(0, 0, 0)
	b, ready := c.alloca(c.queue, 16, gate)
	direct := c.record(command.Options{}, func(r *command.Recorder) { ok(r.Fill(c.ctx, part(b, 4, 4), command.Repeat(uint32(1)))) })
	bound := c.recordSlots(func(e command.Encoder, b buffers) { ok(e.Update(c.ctx, part(b[0], 4, 4), bytesOf[uint32](2))) }, 8)
	written := semaphore.Fence{
		c.execute(c.queue, direct, nil, ready),
		c.execute(c.queue, bound, buffers{part(b, 4, 8)}, ready),
		c.fill(c.queue, part(b, 12, 4), 3, ready),
	}
	freed := c.dealloca(c.queue, b, c.copy(c.queue, result, part(b, 4, 12), written...))
	signal(gate)
	c.wait(freed)
	c.holdsWords(result, 1, 2, 3)
}

func allocaCommands(c *env) {
	const size = 256
	source, data := c.noisy(64, onDevice)
	result := c.allocate(size, onDevice)
	scratch, ready := c.alloca(c.queue, size)
	c.wait(ready)
	c.issue(buffers{scratch, source, result}, func(e command.Encoder, b buffers) {
		ok(e.Fill(c.ctx, b[0], command.Repeat(uint32(0x01020304))))
		ok(e.Barrier(c.ctx))
		ok(e.Fill(c.ctx, part(b[0], 9, 30), command.Repeat(uint8(0xee))))
		ok(e.Update(c.ctx, part(b[0], 64, 64), []byte("transient")))
		ok(e.Copy(c.ctx, part(b[0], 128, 64), b[1]))
		ok(e.Barrier(c.ctx))
		ok(c.encode(e, c.affine(b[0], b[0], 3, 1)))
		ok(e.Barrier(c.ctx))
		ok(e.Copy(c.ctx, b[2], b[0]))
	})
	c.wait(c.dealloca(c.queue, scratch))
	want := repeated(uint32(0x01020304), size)
	copy(want[9:], repeated(uint8(0xee), 30))
	copy(want[64:], "transient")
	copy(want[128:], data)
	c.holds(result, affined(want, 3, 1))
}

// One list runs on new scratch memory each time: first freed after each
// execution, and then with all of it outstanding at once.
func allocaPipelined(c *env) {
	list, computed := c.pipeline()
	each([]bool{true, false}, func(freeAtOnce bool) {
		var finish []func()
		for range 3 {
			in, data := c.noisy(pipelineBytes, onDevice)
			out := c.allocate(pipelineBytes, onDevice)
			scratch, ready := c.alloca(c.queue, pipelineBytes)
			done := c.execute(c.queue, list, buffers{out, scratch, in}, ready)
			if freeAtOnce {
				done = c.dealloca(c.queue, scratch, done)
			}
			finish = append(finish, func() {
				if !freeAtOnce {
					done = c.dealloca(c.queue, scratch, done)
				}
				c.wait(done)
				c.holds(out, computed(data))
			})
		}
		for _, f := range finish {
			f()
		}
	})
}

// cycle allocates scratch memory behind a wait, passes x slowly through it into
// result, and frees it.
func (c *env) cycle(q *device.Queue, size int64, x uint32, result *buffer.Buffer, waits ...semaphore.Point) semaphore.Point {
	scratch, done := c.alloca(q, size, waits...)
	done = c.fill(q, part(scratch, 0, 4), x, done)
	done = c.dispatch(q, c.slow(result, scratch), done)
	return c.dealloca(q, scratch, done)
}

// The host never waits, and yet one block serves every cycle, unless the device
// asks for no pooling.
func allocaReuse(c *env) {
	const cycles, size = 20, 4 << 20
	results, done := c.allocate(4*cycles, onDevice), c.barrier(c.queue)
	var want []uint32
	for i := range uint32(cycles) {
		done, want = c.cycle(c.queue, size, i, part(results, int64(4*i), 4), done), append(want, slowly(i))
	}
	c.wait(done)
	c.holdsWords(results, want...)
	peak := c.dev.MemoryStats().GPUs[0].PeakInUse
	expect(peak < 3*size || c.info.Unpooled, "%d bytes were in use at once, for one block of %d at a time", peak, size)
}

// No queue gets a block that another's work is still using.
func allocaAcrossQueues(c *env) {
	const cycles = 12
	queues, results := []*device.Queue{c.queue, c.newQueue(), c.newQueue()}, c.allocate(4*cycles, onDevice)
	var all semaphore.Fence
	var want []uint32
	for i := range uint32(cycles) {
		all, want = append(all, c.cycle(queues[int(i)%len(queues)], 4096, i, part(results, int64(4*i), 4))), append(want, slowly(i))
	}
	scratch, ready := c.alloca(queues[1], 4096)
	c.wait(append(all, c.dealloca(queues[2], scratch, c.fill(queues[0], scratch, 0, ready)))...)
	c.holdsWords(results, want...)
}

// Memory that an alloca took over stays taken while earlier work uses it, even if
// that alloca's buffer is closed.
func allocaClosedEarly(c *env) {
	const size = 1 << 20
	s, result := c.newStream(), c.words(0)
	first := must(s.Alloca(c.ctx, size, onDevice))
	ok(s.Fill(c.ctx, part(first, 0, 4), command.Repeat(uint32(3))))
	ok(errors.Join(c.encode(s, c.slow(result, first)), s.Dealloca(c.ctx, first)))
	ok(must(s.Alloca(c.ctx, size-100, onDevice)).Close())
	c.wait(c.fill(c.queue, part(c.allocate(size, onDevice), 0, 4), 9))
	ok(s.Sync(c.ctx))
	c.holdsWords(result, slowly(3))
	c.eventually(func() { equal("the bytes in use", c.inUse(), size+result.Len()) })
}

func allocaUseAfter(c *env) {
	b, ready := c.alloca(c.queue, 64)
	list, gate := c.record(command.Options{}, func(r *command.Recorder) { ok(r.Fill(c.ctx, b, command.Pattern{})) }), point()
	late := c.fill(c.queue, b, 1, gate)
	c.wait(c.dealloca(c.queue, b, ready))
	refused(c.queue.Fill(c.ctx, device.Order{}, b, command.Pattern{}), hal.ErrClosed)
	refused(c.queue.Execute(c.ctx, device.Order{}, list), hal.ErrClosed)
	refused(c.queue.Dealloca(c.ctx, device.Order{}, b), hal.ErrClosed)
	signal(gate)
	refused(late.Wait(c.ctx), hal.ErrClosed)
}

func allocaFailedWait(c *env) {
	b, ready := c.alloca(c.queue, 4)
	gate := point()
	freed := c.dealloca(c.queue, b, ready, gate)
	gate.Semaphore.Fail(errBroken)
	refused(freed.Wait(c.ctx), errBroken)
	c.wait(c.fill(c.queue, b, 5, ready))
	c.holdsWords(b, 5)
	c.wait(c.dealloca(c.queue, b))
}

func allocaOrdinary(c *env) {
	b, result, gate := c.words(3), c.words(0), point()
	refused(c.queue.Dealloca(c.ctx, device.Order{}, part(b, 0, 4)), hal.ErrInvalidArgument)
	freed := c.dealloca(c.queue, b, c.dispatch(c.queue, c.slow(result, b), gate))
	c.holdsWords(b, 3)
	signal(gate)
	c.wait(freed)
	refused(errorOf(b.Address()), hal.ErrClosed)
	c.holdsWords(result, slowly(3))
}

// Two queues share a budget that has room for one block.
func allocaBudget(c *env) {
	const size = 4096
	budget := device.NewBudget(size)
	first, second := c.newQueue(device.WithBudget(budget)), c.newQueue(device.WithBudget(budget))
	refused(errorOf(first.Alloca(c.ctx, device.Order{}, size+1, onDevice)), hal.ErrOutOfMemory)

	held, ready := c.alloca(first, size)
	c.wait(ready)
	results := c.words(0, 0, 0, 0)
	var all semaphore.Fence
	for i, q := range []*device.Queue{second, first, second, first} {
		all = append(all, c.cycle(q, size, uint32(i), part(results, int64(4*i), 4)))
	}
	c.wait(c.barrier(second))
	c.pending(all...)
	c.wait(append(all, c.dealloca(first, held))...)
	c.holdsWords(results, slowly(0), slowly(1), slowly(2), slowly(3))
	equal("the most bytes in use", c.dev.MemoryStats().GPUs[0].PeakInUse, size+results.Len())
}

// Allocas that stop waiting, because their device closes, make no room.
func allocaBudgetWithdrawn(c *env) {
	const size = 4096
	budget, other := device.WithBudget(device.NewBudget(2*size)), own(c, c.open())
	ours, theirs := c.newQueue(budget), must(other.NewQueue(budget))
	held, ready := c.alloca(ours, size)
	c.wait(ready)

	_, large := c.alloca(theirs, 2*size)
	_, fitting := c.alloca(ours, size)
	c.wait(fitting)
	_, excess := c.alloca(ours, size)
	c.alloca(theirs, 2*size)
	c.pending(large, excess)
	ok(other.Close())
	refused(large.Wait(c.ctx), hal.ErrClosed)
	c.pending(excess)
	c.wait(c.dealloca(ours, held), excess)
	equal("the most bytes in use", c.dev.MemoryStats().GPUs[0].PeakInUse, 2*size)
}

// The first stream can free its memory only after an alloca that comes later than the second's.
func allocaBudgetOvertaken(c *env) {
	const unit = 4096
	budget := device.WithBudget(device.NewBudget(4 * unit))
	first, second := c.newStream(budget), c.newStream(budget)
	alloca := func(s *device.Stream, size int64) *buffer.Buffer {
		return own(c, must(s.Alloca(c.ctx, size, onDevice)))
	}
	held := alloca(first, 2*unit)
	ok(first.Sync(c.ctx))
	large, small := alloca(second, 3*unit), alloca(first, unit)
	ok(errors.Join(first.Dealloca(c.ctx, small), first.Dealloca(c.ctx, held), second.Dealloca(c.ctx, large)))
	ok(errors.Join(first.Sync(c.ctx), second.Sync(c.ctx)))
	expect(c.dev.MemoryStats().GPUs[0].PeakInUse <= 4*unit, "the budget was exceeded: %+v", c.dev.MemoryStats())
}
