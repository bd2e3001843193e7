package cts

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/semaphore"
)

var queueCases = topic("queue", []testCase{
	{name: "signal", run: queueSignal},
	{name: "signal-follows-work", run: queueSignalFollowsWork},
	{name: "wait-before-signal", run: queueWaitBeforeSignal},
	{name: "parked-work-holds-up-nothing", run: queueParked, options: oneHardwareQueue},
	{name: "several-waits-and-signals", run: queueSeveral},
	{name: "skipped-values", run: queueSkippedValues},
	{name: "host-and-device-points", run: queueHostAndDevice},
	{name: "chain", run: func(c *env) { queueChain(c, c.queue) }},
	{name: "chain-across-queues", run: func(c *env) { queueChain(c, c.queue, c.newQueue(), c.newQueue()) }},
	{name: "fan-out-and-in", run: queueFanOutAndIn},
	{name: "many-waits", run: queueManyWaits, options: []device.Option{device.WithHardwareQueues(8)}},
	{name: "across-devices", run: queueAcrossDevices},
	{name: "failure-spreads", run: queueFailureSpreads},
	{name: "kernel-failure", run: queueKernelFailure, goKernels: true},
	{name: "failure-stops-every-operation", run: queueFailureStopsAll},
	{name: "arguments-are-captured", run: queueCaptures},
	{name: "host-writes-are-seen", run: queueSeesHostWrites},
	{name: "priority", run: queuePriority, needs: hal.CapPriority},
	{name: "compute-units", run: queueComputeUnits, needs: hal.CapComputeUnitMask},
})

var oneHardwareQueue = []device.Option{device.WithHardwareQueues(1)}

func queueSignal(c *env) {
	ok(c.queue.Barrier(c.ctx, device.Order{}))
	done := semaphore.New(0).At(5)
	ok(c.queue.Barrier(c.ctx, order(done)))
	c.wait(done)
	equal("the value", must(done.Semaphore.Value()), 5)
}

// The host looks at pinned memory the moment that it sees the signal.
func queueSignalFollowsWork(c *env) {
	out := c.holding(bytesOf[uint32](0), pinned)
	view := c.mapped(out)
	for x := range uint32(8) {
		c.wait(c.dispatch(c.queue, c.slow(out, c.words(x))))
		same(view, bytesOf(slowly(x)))
	}
}

func queueWaitBeforeSignal(c *env) {
	operations, touched := c.everyOperation()
	gates := semaphore.New(0)
	var all semaphore.Fence
	for i, o := range operations {
		all = append(all, o.submit(gates.At(uint64(i+1))))
	}
	c.pending(all...)
	expect(!touched(), "an operation ran before its wait was met")
	for i, done := range all {
		signal(gates.At(uint64(i + 1)))
		c.wait(done)
	}
	expect(touched(), "no operation wrote anything")
}

// What is submitted last signals what was submitted first.
func queueParked(c *env) {
	for _, later := range []*device.Queue{c.queue, c.newQueue()} {
		first, second, ready := c.words(0), c.words(0), point()
		copied := c.dispatch(c.queue, c.affine(second, first, 1, 0), ready)
		ok(later.Fill(c.ctx, order(ready), first, command.Repeat(uint32(9))))
		c.wait(copied)
		c.holdsWords(second, 9)
	}
}

func queueSeveral(c *env) {
	gate, signals := point(), semaphore.Fence{point(), semaphore.New(100).At(101)}
	earlier := c.barrier(c.queue)
	ok(c.queue.Barrier(c.ctx, device.Order{Wait: semaphore.Fence{earlier, gate}, Signal: signals}))
	c.wait(earlier)
	c.pending(signals...)
	signal(gate)
	c.wait(signals...)
}

func queueSkippedValues(c *env) {
	gate, s := point(), semaphore.New(0)
	one, two, four := c.barrier(c.queue, s.At(1)), c.barrier(c.newQueue(), s.At(2)), c.barrier(c.queue, s.At(4))
	ok(c.queue.Barrier(c.ctx, order(s.At(3), gate)))
	c.pending(one, two, four)
	signal(gate)
	c.wait(one, two, c.barrier(c.queue, s.At(2)))
	c.pending(four)
	signal(s.At(9))
	c.wait(four, c.barrier(c.queue, s.At(5)))
}

func queueHostAndDevice(c *env) {
	each([]int{0, 1}, func(first int) {
		gates := semaphore.Fence{point(), point()}
		hostAndDevice := semaphore.Fence{gates[0], c.barrier(c.queue, gates[1])}
		both := hostAndDevice.Done(c.ctx)
		signal(gates[first])
		equal("the index of the reached point", must(hostAndDevice.WaitAny(c.ctx)), first)
		c.blocked(both)
		signal(gates[1-first])
		ok(receive(c, both))
	})
}

// queueChain passes a slow result through each kind of command, going round the
// queues. The host waits only at the end, and runs it both parked and not.
func queueChain(c *env, queues ...*device.Queue) {
	step := 0
	next := func() *device.Queue {
		step++
		return queues[step%len(queues)]
	}
	each([]bool{false, true, false}, func(parked bool) {
		seed, a, b, result := c.words(0), c.words(0), c.words(0), c.words(0, 0)
		x, gate := uint32(step+1), point()
		if !parked {
			signal(gate)
		}
		done := c.update(next(), seed, bytesOf(x), gate)
		done = c.dispatch(next(), c.slow(a, seed), done)
		done = c.barrier(next(), done)
		done = c.copy(next(), b, a, done)
		done = c.fill(next(), a, 5, done)
		done = c.dispatch(next(), c.slow(part(result, 0, 4), b), done)
		done = c.fill(next(), b, 0, done)
		done = c.copy(next(), part(result, 4, 4), a, done)
		if parked {
			signal(gate)
		}
		c.wait(done)
		c.holdsWords(result, slowly(slowly(x)), 5)
	})
}

func queueFanOutAndIn(c *env) {
	root, branches, result := c.words(0), c.words(0, 0, 0), c.words(0, 0, 0)
	queues, seed := []*device.Queue{c.newQueue(), c.newQueue(), c.newQueue()}, c.words(3)
	start := c.dispatch(c.queue, c.slow(root, seed))
	var ends semaphore.Fence
	for i, q := range queues {
		ends = append(ends, c.dispatch(q, c.slow(part(branches, int64(4*i), 4), root), start))
	}
	joined := c.copy(c.queue, result, branches, ends...)
	c.wait(start)
	c.holdsWords(root, slowly(3))
	c.wait(joined)
	c.holdsWords(result, slices.Repeat([]uint32{slowly(slowly(3))}, len(queues))...)
}

// One operation waits for more busy queues than one hardware packet can name, and
// the last of them has the most to do.
func queueManyWaits(c *env) {
	const others = 7
	var queues []*device.Queue
	for range others {
		queues = append(queues, c.newQueue())
	}
	want := []uint32{1, 2, 3, 4, 5, 6, 7}
	parts, result := c.words(want...), c.allocate(4*others, onDevice)
	for range 3 {
		ends := make(semaphore.Fence, others)
		for i, q := range queues {
			word := part(parts, int64(4*i), 4)
			ends[i], want[i] = c.dispatch(q, c.slow(word, word)), slowly(want[i])
			if i == others-1 {
				ends[i], want[i] = c.dispatch(q, c.slow(word, word), ends[i]), slowly(want[i])
			}
		}
		c.wait(c.copy(c.queue, result, parts, ends...))
		c.holdsWords(result, want...)
	}
}

// The other device is this one's driver again, and then another driver.
func queueAcrossDevices(c *env) {
	for _, other := range []*device.Device{c.open(), must(device.Open(c.ctx, "local"))} {
		far := must(own(c, other).NewQueue())
		out := c.holding(bytesOf[uint32](0), pinned)
		view, farCopy, result := c.mapped(out), must(other.Allocate(c.ctx, 4, pinned)), c.words(0)
		farView := c.mapped(farCopy)

		done := c.dispatch(c.queue, c.slow(out, c.words(11)))
		done = after(func(o device.Order) error { return far.ReadFile(c.ctx, o, farCopy, memoryFile(view), 0) }, done)
		done = c.barrier(far, done)
		c.wait(after(func(o device.Order) error { return c.queue.ReadFile(c.ctx, o, result, memoryFile(farView), 0) }, done))
		c.holdsWords(result, slowly(11))

		gate := point()
		done = c.barrier(c.queue, c.barrier(far, gate))
		gate.Semaphore.Fail(errBroken)
		refused(done.Wait(c.ctx), errBroken)
	}
}

// A fails, B waits for A, and the host waits for B. A is a host call, and on a
// device that runs Go also a kernel.
func queueFailureSpreads(c *env) { c.spreads(c.call(func(context.Context) error { return errBroken })) }

func queueKernelFailure(c *env) {
	failed := c.dispatch(c.queue, c.panicking())
	if !c.lostTo(failed.Wait(c.ctx)) {
		c.spreads(failed)
	}
}

func (c *env) panicking() launch {
	exe := own(c, must(c.dev.Load(c.ctx, executable.Go(hal.GoKernel{Name: "fail", Run: func(*hal.Workgroup) { panic(errBroken) }}))))
	return launch{function: must(exe.Function("fail")), grid: single}
}

// lostTo takes the error of a panicking kernel, and reports whether the driver has
// treated that as a fault, which it may.
func (c *env) lostTo(failure error) bool {
	if !errors.Is(failure, hal.ErrDeviceLost) {
		refused(failure, errBroken)
		return false
	}
	refused(c.dev.Err(), hal.ErrDeviceLost)
	c.note("the driver treats a kernel's failure as a fault")
	c.lost = true
	return true
}

// spreads checks that a failure fails what waits for it, and nothing else.
func (c *env) spreads(failure semaphore.Point) {
	target, never := c.words(1), point()
	b := c.fill(c.newQueue(), target, 2, failure)
	refused(b.Wait(c.ctx), errBroken)
	// Neither a wait that is still unmet nor coming late hides the failure.
	signals := semaphore.Fence{point(), point()}
	ok(c.queue.Barrier(c.ctx, device.Order{Wait: semaphore.Fence{never, b}, Signal: signals}))
	for _, p := range signals {
		refused(p.Wait(c.ctx), errBroken)
	}
	c.holdsWords(target, 1)
	c.wait(c.fill(c.queue, target, 3))
	c.holdsWords(target, 3)
}

func queueFailureStopsAll(c *env) {
	operations, touched := c.everyOperation()
	each(operations, func(o operation) {
		gate := point()
		done := o.submit(gate)
		gate.Semaphore.Fail(errBroken)
		refused(done.Wait(c.ctx), errBroken)
		refused(o.submit(gate).Wait(c.ctx), errBroken)
	})
	expect(!touched(), "an operation ran although its wait had failed")
}

func queueCaptures(c *env) {
	gate := point()
	for _, size := range []int64{16, 2*hal.MaxUpdateBytes + 1} {
		target, data := c.allocate(size, onDevice), c.noise(size)
		want := slices.Clone(data)
		waits := semaphore.Fence{gate}
		done := c.update(c.queue, target, data, waits...)
		clear(data)
		clear(waits)
		c.spawn(func() {
			c.wait(done)
			c.holds(target, want)
		})
	}
	out, triple := c.allocate(64, onDevice), bytesOf[uint32](5, 6, 7)
	echo := c.echo(out, triple, command.Null())
	done := c.dispatch(c.queue, echo, gate)
	clear(triple)
	clear(echo.args)
	signal(gate)
	c.wait(done)
	c.holds(out, echoed(0))
}

// A cache that kept the first contents must not serve them again.
func queueSeesHostWrites(c *env) {
	each(c.mappable(), func(params buffer.Params) {
		in, out := c.allocate(256, params), c.allocate(256, params)
		from, to := c.mapped(in), c.mapped(out)
		for round := range 4 {
			data, gate := c.noise(256), point()
			if round%2 == 0 {
				copy(from, data)
				signal(gate)
			}
			done := c.dispatch(c.queue, c.affine(out, in, 3, 1), gate)
			if round%2 == 1 {
				copy(from, data)
				signal(gate)
			}
			c.wait(done)
			same(to, affined(data, 3, 1))
		}
	})
}

func queuePriority(c *env) {
	queueChain(c, c.newQueue(device.WithPriority(hal.PriorityLow)), c.newQueue(device.WithPriority(hal.PriorityHigh)), c.queue)
}

func queueComputeUnits(c *env) {
	// Some chips take their units in pairs, so no list splits one. A chip of several dies needs a
	// unit on each, which it is for the driver to add.
	units := c.info.GPUs[0].ComputeUnits
	each([]string{"0-1", fmt.Sprintf("0-%d", units-1), fmt.Sprintf(" 0, 1 ,%d-%d,", units-2, units-1)}, func(list string) {
		counter := c.words(0)
		c.wait(c.dispatch(c.newQueue(device.WithComputeUnits(list)), c.tally(counter, command.Groups(100).Size(groupSize))))
		c.holdsWords(counter, 100)
	})
	for _, list := range []string{strconv.Itoa(units), "0-18446744073709551615"} {
		refused(errorOf(c.dev.NewQueue(device.WithComputeUnits(list))), hal.ErrOutOfRange)
	}
	for _, list := range []string{"", "3-1", "-1", "all"} {
		refused(errorOf(c.dev.NewStream(device.WithComputeUnits(list))), hal.ErrInvalidArgument)
	}
}
