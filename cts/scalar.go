package cts

import (
	"math"
	"slices"

	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/semaphore"
)

// executeArgs runs a list on q behind waits, and returns the point that it signals.
func (c *env) executeArgs(q *device.Queue, list *command.List, args []command.Arg, waits ...semaphore.Point) semaphore.Point {
	return after(func(o device.Order) error { return q.ExecuteArgs(c.ctx, o, list, args...) }, waits...)
}

// step sets a word to itself times three, plus offset.
func (c *env) step(grid command.Grid, word, offset command.Arg) launch {
	return c.launch("affine", grid, word, word, command.Value(uint32(3)), offset, command.Value(uint32(1)))
}

// Values of every size lie among fixed arguments, which they must leave alone.
func scalarSizes(c *env) {
	list := c.record(command.Options{}, func(r *command.Recorder) {
		float, short, out := must(command.Scalar[float32](r)), must(command.Scalar[int16](r)), must(r.Slot(64))
		must(r.Slot(4))
		long, char := must(command.Scalar[uint64](r)), must(command.Scalar[int8](r))
		ok(c.encode(r, c.launch("echo", single, char, long, short, command.Buffer(out), float, command.Bytes(bytesOf[uint32](7, 8, 9)), command.Null())))
	})
	equal("the number of slots", list.Slots(), 6)
	s, out := c.newStream(), c.allocate(128, onDevice)
	for i := range 3 {
		float, short, long, char := -1.5*float32(i), int16(-300*i), 0x8877665544332211*uint64(i), int8(-i)
		ok(s.ExecuteArgs(c.ctx, list, command.Value(float), command.Value(short), command.BufferRange(out, 32, 96),
			command.Null(), command.Value(long), command.Value(char)))
		ok(s.Sync(c.ctx))
		c.holds(part(out, 32, 64), bytesOf(uint64(uint8(char)), long, uint64(uint16(short)), uint64(math.Float32bits(float)), 7, 8, 9, 0))
	}
}

// Executions on one queue and on several overlap, each with its own values.
func scalarInFlight(c *env) {
	const executions = 12
	list := c.record(command.Options{InOrder: true}, func(r *command.Recorder) {
		word, offset := must(r.Slot(4)), must(command.Scalar[uint32](r))
		ok(c.encode(r, c.slow(word, word)))
		ok(c.encode(r, c.step(single, command.Buffer(word), offset)))
	})
	queues, args := []*device.Queue{c.queue, c.newQueue(), c.newQueue()}, make([]command.Arg, 2)
	for _, gate := range []semaphore.Fence{nil, {point()}} {
		words, want := c.words(make([]uint32, executions)...), make([]uint32, executions)
		var all semaphore.Fence
		for i := range uint32(executions) {
			args[0], args[1], want[i] = command.BufferRange(words, 4*int64(i), 4), command.Value(100+i), slowly(0)*3+100+i
			all = append(all, c.executeArgs(queues[int(i)%len(queues)], list, args, gate...))
		}
		clear(args)
		signal(gate...)
		c.wait(all...)
		c.holdsWords(words, want...)
	}
}

// The list is longer than a command buffer, and has no slot for a buffer. Some
// values stay as they were, and one goes back to an earlier one.
func scalarLongList(c *env) {
	const commands, slots = hal.MaxCommands + 6, 5
	word, want := c.words(1), uint32(1)
	list := c.record(command.Options{InOrder: true}, func(r *command.Recorder) {
		var offsets []command.Arg
		for range slots {
			offsets = append(offsets, must(command.Scalar[uint32](r)))
		}
		for i := range commands {
			ok(c.encode(r, c.step(single, command.Buffer(word), offsets[i%slots])))
		}
	})
	s := c.newStream()
	for _, offsets := range [][slots]uint32{{1, 2, 3, 4, 5}, {1, 0, 3, 4, 9}, {1, 2, 3, 4, 9}} {
		var args []command.Arg
		for _, offset := range offsets {
			args = append(args, command.Value(offset))
		}
		ok(s.ExecuteArgs(c.ctx, list, args...))
		for i := range commands {
			want = want*3 + offsets[i%slots]
		}
	}
	ok(s.Sync(c.ctx))
	c.holdsWords(word, want)
}

func scalarIndirect(c *env) {
	word, counts, s := c.words(1), c.words(1, 1, 1), c.newStream()
	list := c.record(command.Options{InOrder: true}, func(r *command.Recorder) {
		for _, grid := range []command.Grid{command.GroupsFrom(counts).Size(1), single} {
			ok(c.encode(r, c.step(grid, command.Buffer(word), must(command.Scalar[uint32](r)))))
		}
	})
	ok(s.ExecuteArgs(c.ctx, list, command.Value(uint32(2)), command.Value(uint32(5))))
	ok(s.ExecuteArgs(c.ctx, list, command.Value(uint32(7)), command.Value(uint32(11))))
	ok(s.Sync(c.ctx))
	c.holdsWords(word, (((1*3+2)*3+5)*3+7)*3+11)
}

// A profile may have a driver run a list in another way.
func scalarProfiled(c *env) {
	word := c.words(1)
	list := c.record(command.Options{}, func(r *command.Recorder) {
		ok(c.encode(r, c.step(single, command.Buffer(word), must(command.Scalar[uint32](r)))))
	})
	ok(c.dev.StartProfile())
	c.wait(c.executeArgs(c.queue, list, []command.Arg{command.Value(uint32(4))}))
	must(c.dev.StopProfile(c.ctx))
	c.holdsWords(word, 7)
}

func scalarRefusals(c *env) {
	word, s := c.words(1), c.newStream()
	var offset command.Arg
	list := c.record(command.Options{}, func(r *command.Recorder) {
		slot := command.Buffer(must(r.Slot(4)))
		offset = must(command.Scalar[uint32](r))
		refused(errorOf(command.Scalar[complex128](r)), hal.ErrInvalidArgument)
		refused(c.encode(r, c.step(single, offset, offset)), hal.ErrInvalidArgument)
		ok(c.encode(r, c.step(single, slot, offset)))
	})
	other := c.recorder(command.Options{})
	wide := must(command.Scalar[uint64](other))
	refused(c.encode(other, c.step(single, command.Buffer(word), wide)), hal.ErrInvalidArgument)
	for _, e := range []command.Encoder{other, s} {
		refused(c.encode(e, c.step(single, command.Buffer(word), offset)), hal.ErrInvalidArgument)
	}

	good := []command.Arg{command.Buffer(word), command.Value(uint32(4))}
	for slot, bad := range [][]command.Arg{
		{{}, good[1], command.Null(), command.Buffer(nil), command.Pointer(4096), command.Shared(4)},
		{{}, good[0], command.Null(), offset, command.Value(uint64(4)), command.Value(float32(4)), command.Bytes(bytesOf[uint32](4))},
	} {
		for _, arg := range bad {
			args := slices.Clone(good)
			args[slot] = arg
			refused(s.ExecuteArgs(c.ctx, list, args...), hal.ErrInvalidArgument)
		}
	}
	refused(s.ExecuteArgs(c.ctx, list, good[0]), hal.ErrOutOfRange)
	refused(s.ExecuteArgs(c.ctx, list, command.BufferRange(word, 0, 2), good[1]), hal.ErrOutOfRange)
	refused(s.ExecuteArgs(c.ctx, list, command.BufferRange(word, 4, 4), good[1]), hal.ErrOutOfRange)
	refused(s.Execute(c.ctx, list, word), hal.ErrInvalidArgument)
	refused(s.Execute(c.ctx, list, word, nil), hal.ErrInvalidArgument)
	ok(s.ExecuteArgs(c.ctx, list, good...))
	ok(s.Sync(c.ctx))
	c.holdsWords(word, 7)
}
