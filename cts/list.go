package cts

import (
	"errors"

	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/semaphore"
)

var listCases = topic("list", []testCase{
	{name: "empty", run: listEmpty},
	{name: "recorder-states", run: listRecorderStates},
	{name: "one-shot", run: listOneShot},
	{name: "replay", run: listReplay},
	{name: "rebind", run: listRebind},
	{name: "in-flight-many-times", run: listInFlight},
	{name: "fixed-and-bound", run: listFixedAndBound},
	{name: "many-slots", run: listManySlots},
	{name: "barrier-orders-all-before", run: listBarrier},
	{name: "events", run: listEvents},
	{name: "capture", run: listCapture},
	{name: "stops-at-a-failure", run: listStopsAtAFailure, goKernels: true},
	{name: "chained", run: listChained},
	{name: "indirect-replay", run: listIndirectReplay, needs: hal.CapIndirectDispatch},
	{name: "scalar-sizes", run: scalarSizes, needs: hal.CapScalarSlots},
	{name: "scalar-in-flight", run: scalarInFlight, needs: hal.CapScalarSlots},
	{name: "scalar-long-list", run: scalarLongList, needs: hal.CapScalarSlots},
	{name: "scalar-indirect", run: scalarIndirect, needs: hal.CapScalarSlots | hal.CapIndirectDispatch},
	{name: "scalar-profiled", run: scalarProfiled, needs: hal.CapScalarSlots | hal.CapTimestamps},
	{name: "scalar-refusals", run: scalarRefusals, needs: hal.CapScalarSlots},
})

func listEmpty(c *env) {
	for _, commands := range []func(*command.Recorder){func(*command.Recorder) {}, func(r *command.Recorder) { ok(r.Barrier(c.ctx)) }} {
		list, gate := c.record(command.Options{}, commands), point()
		equal("the number of slots", list.Slots(), 0)
		c.wait(c.execute(c.queue, list, nil))
		done := c.execute(c.queue, list, nil, gate)
		c.pending(done)
		signal(gate)
		c.wait(done)
	}
}

func listRecorderStates(c *env) {
	r, target := c.recorder(command.Options{}), c.words(0)
	refused(r.PopGroup(), hal.ErrState)
	ok(r.PushGroup("open"))
	ok(r.Fill(c.ctx, target, command.Repeat(uint32(1))))
	refused(r.Fill(c.ctx, nil, command.Pattern{}), hal.ErrInvalidArgument)
	refused(errorOf(r.Finish()), hal.ErrState)
	ok(r.PopGroup())
	list := own(c, must(r.Finish()))
	refused(r.Fill(c.ctx, target, command.Repeat(uint32(2))), hal.ErrState)
	refused(errorOf(r.Finish()), hal.ErrState)
	ok(r.Close())
	c.holdsWords(target, 0)
	c.wait(c.execute(c.queue, list, nil))
	c.holdsWords(target, 1)
}

func listOneShot(c *env) {
	counter, gate := c.words(0), point()
	// It closes itself, or else the case leaks.
	list := must(c.dev.Record(command.Options{OneShot: true}, func(r *command.Recorder) error { return c.encode(r, c.tally(counter, single)) }))
	refused(c.queue.Execute(c.ctx, device.Order{}, list, counter), hal.ErrOutOfRange)
	done := c.execute(c.queue, list, nil, gate)
	refused(c.queue.Execute(c.ctx, device.Order{}, list), hal.ErrState)
	signal(gate)
	c.wait(done)
	c.holdsWords(counter, 1)
}

func listReplay(c *env) {
	value, scratch, want := c.words(1), c.words(0), uint32(1)
	list := c.record(command.Options{InOrder: true}, func(r *command.Recorder) {
		ok(r.Update(c.ctx, scratch, bytesOf[uint32](4)))
		ok(c.encode(r, c.affine(scratch, scratch, 1, 1)))
		for offset := range uint32(5) {
			ok(c.encode(r, c.affine(value, value, 3, offset)))
		}
	})
	for range 4 {
		c.wait(c.execute(c.queue, list, nil))
		for offset := range uint32(5) {
			want = want*3 + offset
		}
		c.holdsWords(value, want)
		c.holdsWords(scratch, 5)
	}
}

const pipelineBytes = 4 * 100 * groupSize

// pipeline records two kernels over the slots result, scratch and input.
func (c *env) pipeline() (list *command.List, computed func(input []byte) []byte) {
	return c.recordSlots(func(e command.Encoder, b buffers) {
			ok(c.encode(e, c.affine(b[1], b[2], 2, 1)))
			ok(e.Barrier(c.ctx))
			ok(c.encode(e, c.affine(b[0], b[1], 5, 3)))
		}, pipelineBytes, pipelineBytes, pipelineBytes),
		func(input []byte) []byte { return affined(input, 10, 8) }
}

func listRebind(c *env) {
	list, computed := c.pipeline()
	equal("the number of slots", list.Slots(), 3)
	scratch := c.allocate(pipelineBytes, onDevice)
	var checks []func()
	for range 3 {
		in, data := c.noisy(pipelineBytes, onDevice)
		out := c.allocate(pipelineBytes, onDevice)
		c.wait(c.execute(c.queue, list, buffers{out, scratch, in}))
		checks = append(checks, func() { c.holds(out, computed(data)) })
	}
	for _, check := range checks {
		check()
	}
}

// Executions on one queue and on several overlap, each with its own table.
func listInFlight(c *env) {
	const executions = 12
	list := c.recordSlots(func(e command.Encoder, b buffers) {
		ok(c.encode(e, c.slow(b[1], b[1])))
		ok(e.Barrier(c.ctx))
		ok(e.Copy(c.ctx, b[0], b[1]))
	}, 4, 4)
	var seeds, want []uint32
	for x := range uint32(executions) {
		seeds, want = append(seeds, x), append(want, slowly(x))
	}
	in, out, gate := c.words(seeds...), c.allocate(4*executions, onDevice), point()
	queues := []*device.Queue{c.queue, c.newQueue(), c.newQueue()}
	var all semaphore.Fence
	table := make(buffers, 2)
	for i := range int64(executions) {
		table[0], table[1] = part(out, 4*i, 4), part(in, 4*i, 4)
		all = append(all, c.execute(queues[int(i)%len(queues)], list, table, gate))
	}
	clear(table)
	signal(gate)
	c.wait(all...)
	c.holdsWords(out, want...)
}

// A binding may be longer than its slot, and an unused slot needs none.
func listFixedAndBound(c *env) {
	fixed := c.words(1, 2)
	list := c.recordSlots(func(e command.Encoder, b buffers) { ok(c.encode(e, c.affine(b[1], fixed, 10, 0))) }, 4, 8)
	for range 2 {
		out := c.words(7, 7, 7)
		c.wait(c.execute(c.queue, list, buffers{nil, out}))
		c.holdsWords(out, 10, 20, 7)
	}
}

func listManySlots(c *env) {
	const slots = 300
	out, want := c.allocate(4*slots, onDevice), make([]uint32, slots)
	var table buffers
	list := c.record(command.Options{}, func(r *command.Recorder) {
		for i := range int64(slots) {
			ok(r.Fill(c.ctx, must(r.Slot(4)), command.Repeat(uint32(i))))
			table, want[slots-1-i] = append(table, part(out, 4*(slots-1-i), 4)), uint32(i)
		}
	})
	c.wait(c.execute(c.queue, list, table))
	c.holdsWords(out, want...)
}

// Neither the slow command nor the one that reads its result is next to the barrier.
func listBarrier(c *env) {
	value, result, other := c.words(2), c.words(0), c.words(0, 0)
	c.wait(c.execute(c.queue, c.record(command.Options{}, func(r *command.Recorder) {
		ok(c.encode(r, c.slow(value, value)))
		ok(r.Fill(c.ctx, part(other, 0, 4), command.Repeat(uint32(1))))
		ok(r.Barrier(c.ctx))
		ok(r.Fill(c.ctx, part(other, 4, 4), command.Repeat(uint32(2))))
		ok(r.Copy(c.ctx, result, value))
	}), nil))
	c.holdsWords(result, slowly(2))
	c.holdsWords(other, 1, 2)
}

func listEvents(c *env) {
	value, result := c.words(2), c.words(0, 0)
	foreign := c.recorder(command.Options{}).Event()
	c.wait(c.execute(c.queue, c.record(command.Options{}, func(r *command.Recorder) {
		ok(r.WaitEvent(r.Event()))
		ok(c.encode(r, c.slow(value, value)))
		computed := r.Event()
		refused(r.WaitEvent(foreign), hal.ErrInvalidArgument)
		for i := range int64(2) {
			ok(r.WaitEvent(computed))
			ok(r.Copy(c.ctx, part(result, 4*i, 4), value))
		}
	}), nil))
	c.holdsWords(result, slowly(2), slowly(2))
}

// Code with no barriers computes the same on a stream and from a captured list.
func listCapture(c *env) {
	value, result := c.words(2), c.words(0)
	issue := func(e command.Encoder) error {
		return errors.Join(c.encode(e, c.slow(value, value)), c.encode(e, c.affine(value, value, 3, 1)), e.Copy(c.ctx, result, value))
	}
	s, once := c.newStream(), slowly(2)*3+1
	ok(issue(s))
	ok(s.Sync(c.ctx))
	c.holdsWords(result, once)
	c.wait(c.execute(c.queue, own(c, must(c.dev.Capture(func(r *command.Recorder) error { return issue(r) }))), nil))
	c.holdsWords(result, slowly(once)*3+1)
}

// Nothing behind a barrier runs after a kernel's panic, even in a list that takes
// several command buffers.
func listStopsAtAFailure(c *env) {
	fail := c.panicking()
	for _, before := range []uint32{0, 3, hal.MaxCommands - 1, hal.MaxCommands + 3} {
		counter := c.words(0)
		list := c.record(command.Options{InOrder: true}, func(r *command.Recorder) {
			for i := range uint32(3 * hal.MaxCommands) {
				if i == before {
					ok(c.encode(r, fail))
				}
				ok(c.encode(r, c.tally(counter, single)))
			}
		})
		if c.lostTo(c.execute(c.queue, list, nil).Wait(c.ctx)) {
			return
		}
		c.holdsWords(counter, before)
	}
}

// The signal of a list covers all of its commands, not only the last.
func listChained(c *env) {
	value, other, result := c.words(8), c.words(0), c.words(0)
	produce := c.record(command.Options{}, func(r *command.Recorder) {
		ok(c.encode(r, c.slow(value, value)))
		ok(r.Fill(c.ctx, other, command.Pattern{}))
	})
	consume := c.record(command.Options{}, func(r *command.Recorder) { ok(r.Copy(c.ctx, result, value)) })
	want := uint32(8)
	for _, q := range []*device.Queue{c.queue, c.newQueue()} {
		c.wait(c.execute(q, consume, nil, c.execute(c.queue, produce, nil)))
		want = slowly(want)
		c.holdsWords(result, want)
	}
}

// The counts are read at each execution, after the queue update before it.
func listIndirectReplay(c *env) {
	counts, counter := c.words(0, 0, 0), c.words(0)
	list := c.record(command.Options{}, func(r *command.Recorder) { ok(c.encode(r, c.tally(counter, command.GroupsFrom(counts).Size(1)))) })
	gate := point()
	done := gate
	for _, x := range []uint32{100, 0, 20, 3} {
		done = c.execute(c.queue, list, nil, c.update(c.queue, counts, bytesOf(x, 1, 1), done))
	}
	signal(gate)
	c.wait(done)
	c.holdsWords(counter, 123)
}
