package cts

import (
	"io"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/semaphore"
)

// submission submits a script behind a gate, and does not wait for it. It returns the script's
// end, and the queue, stream or list that it made.
type submission func(c *env, gate semaphore.Point, b buffers, s script) (done semaphore.Fence, made []io.Closer)

// routes are the ways in which work gets to a device. The cases for a queue have no suffix,
// since users' filters select them by their released names.
var routes = []struct {
	suffix string
	submit submission
}{
	{"", func(c *env, gate semaphore.Point, b buffers, s script) (semaphore.Fence, []io.Closer) {
		e := &queueEncoder{queue: c.newQueue(), before: semaphore.Fence{gate}}
		s(e, b)
		return e.issued, []io.Closer{e.queue}
	}},
	{"/stream", func(c *env, gate semaphore.Point, b buffers, s script) (semaphore.Fence, []io.Closer) {
		stream := c.newStream()
		ok(stream.Wait(c.ctx, gate))
		s(stream, b)
		return semaphore.Fence{must(stream.Mark(c.ctx))}, []io.Closer{stream}
	}},
	{"/queue-list", listOnQueue(boundDirectly)},
	{"/queue-slots", listOnQueue(boundBySlots)},
	{"/stream-list", listOnStream(boundDirectly)},
	{"/stream-slots", listOnStream(boundBySlots)},
}

func listOnQueue(record recording) submission {
	return func(c *env, gate semaphore.Point, b buffers, s script) (semaphore.Fence, []io.Closer) {
		list, bindings := record(c, b, s)
		q := c.newQueue()
		return semaphore.Fence{c.execute(q, list, bindings, gate)}, []io.Closer{list, q}
	}
}

func listOnStream(record recording) submission {
	return func(c *env, gate semaphore.Point, b buffers, s script) (semaphore.Fence, []io.Closer) {
		list, bindings := record(c, b, s)
		stream := c.newStream()
		ok(stream.Wait(c.ctx, gate))
		ok(stream.Execute(c.ctx, list, bindings...))
		return semaphore.Fence{must(stream.Mark(c.ctx))}, []io.Closer{list, stream}
	}
}

// closeEarlyCases returns two cases for each route, in which the caller closes all that its work uses.
func closeEarlyCases() (all []testCase) {
	kinds := []buffer.Params{onDevice, shareable, pinned}
	for _, r := range routes {
		parked := func(c *env) {
			each(kinds, func(params buffer.Params) {
				expect(c.closeEarly(r.submit, params, true), "a closed buffer was freed before the work that uses it had started")
			})
		}
		// Running work may end before the Close, which then rightly frees the memory. So it gets many tries.
		running := func(c *env) {
			const tries = 100
			each(kinds, func(params buffer.Params) {
				for range tries {
					if c.closeEarly(r.submit, params, false) {
						return
					}
				}
				failf("in each of %d tries, a buffer that running work used was freed as soon as it was closed", tries)
			})
		}
		all = append(all, testCase{name: "close-while-parked" + r.suffix, run: parked}, testCase{name: "close-while-running" + r.suffix, run: running})
	}
	return all
}

// closeEarly submits three dispatches, closes their buffers, their code and what the submission
// made, and checks their result. It reports whether the memory outlived its buffer's Close.
func (c *env) closeEarly(submit submission, params buffer.Params, parked bool) (kept bool) {
	const scratchBytes = 4096
	holdsScratch := func() bool { return c.inUse()+c.dev.MemoryStats().Host.InUse >= scratchBytes }
	exe, gate := c.load(), point()
	in, scratch, result := c.holding(bytesOf[uint32](6), params), c.allocate(scratchBytes, params), c.words(0)
	if !parked {
		signal(gate)
	}
	// Scratch is left out of the first dispatch, since a stream may treat its later ones differently.
	done, made := submit(c, gate, buffers{in, scratch, result}, func(e command.Encoder, b buffers) {
		in, scratch, result := b[0], b[1], b[2]
		for _, l := range []launch{c.slow(result, in), c.slow(scratch, result), c.slow(result, scratch)} {
			l.function = must(exe.FunctionContext(c.ctx, "stir"))
			ok(c.encode(e, l))
			ok(e.Barrier(c.ctx))
		}
	})
	closeTwice(append(made, in, scratch, exe)...)
	kept = holdsScratch()
	c.churn(4, params)
	if parked {
		signal(gate)
	}
	c.wait(done...)
	c.holdsWords(result, slowly(slowly(slowly(6))))
	closeTwice(result)
	c.eventually(func() { expect(!holdsScratch(), "a closed buffer is still in use after its work has ended") })
	return kept
}
