package cts

import (
	"context"
	"math"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/export"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/semaphore"
)

var invalidCases = topic("invalid", []testCase{
	{name: "allocations", run: invalidAllocations},
	{name: "orders", run: invalidOrders},
	{name: "bindings", run: invalidBindings},
	{name: "other-device", run: invalidOtherDevice},
	{name: "missing-barrier", run: invalidMissingBarrier},
	{name: "overlap-through-slots", run: invalidOverlapThroughSlots},
	{name: "aliased-bindings", run: invalidAliasedBindings},
	{name: "indirect-counts", run: invalidIndirectCounts, needs: hal.CapIndirectDispatch},
}, inEveryForm([]testCase{
	{name: "transfers", run: invalidTransfers},
	{name: "arguments", run: invalidArguments},
	{name: "grids", run: invalidGrids},
}))

// refusing runs a script of mistakes on 64 bytes, and then one sound command,
// which must be all that happens.
func (c *env) refusing(mistakes func(e command.Encoder, b *buffer.Buffer)) {
	target, want := c.noisy(64, onDevice)
	c.issue(buffers{target}, func(e command.Encoder, b buffers) {
		mistakes(e, b[0])
		ok(e.Fill(c.ctx, part(b[0], 60, 4), command.Pattern{}))
	})
	clear(want[60:])
	c.holds(target, want)
}

func invalidTransfers(c *env) {
	other, closed := c.allocate(64, onDevice), c.allocate(64, onDevice)
	ok(closed.Close())
	word := command.Repeat(uint32(1))
	c.refusing(func(e command.Encoder, b *buffer.Buffer) {
		refused(e.Fill(c.ctx, nil, word), hal.ErrInvalidArgument)
		refused(e.Fill(c.ctx, closed, word), hal.ErrClosed)
		refused(e.Fill(c.ctx, b.ReadOnly(), word), hal.ErrReadOnly)
		refused(e.Fill(c.ctx, part(b, 2, 8), word), hal.ErrInvalidArgument)
		refused(e.Fill(c.ctx, part(b, 4, 6), word), hal.ErrInvalidArgument)
		refused(e.Update(c.ctx, b, make([]byte, 65)), hal.ErrOutOfRange)
		refused(e.Update(c.ctx, b.ReadOnly(), []byte{1}), hal.ErrReadOnly)
		refused(e.Copy(c.ctx, b, nil), hal.ErrInvalidArgument)
		refused(e.Copy(c.ctx, b, closed), hal.ErrClosed)
		refused(e.Copy(c.ctx, b.ReadOnly(), other), hal.ErrReadOnly)
		refused(e.Copy(c.ctx, b, part(other, 0, 63)), hal.ErrInvalidArgument)
		refused(e.Copy(c.ctx, part(b, 0, 32), part(b, 31, 32)), hal.ErrHazard)
		refused(e.CopyRect(c.ctx, b, other, command.Rect{Width: 8, Rows: 2, TargetPitch: 7, SourcePitch: 8}), hal.ErrInvalidArgument)
		refused(e.CopyRect(c.ctx, b, other, command.Rect{Width: 8, Rows: 5, TargetPitch: 8, SourcePitch: 15}), hal.ErrOutOfRange)
		refused(e.CopyRect(c.ctx, b, other, command.Rect{Width: 1, Rows: 1 << 32, TargetPitch: 1 << 32, SourcePitch: 1 << 32}), hal.ErrOutOfRange)
		refused(e.CopyRect(c.ctx, part(b, 4, 60), b, command.Rect{Width: 8, Rows: 2, TargetPitch: 16, SourcePitch: 16}), hal.ErrHazard)
	})
}

func invalidArguments(c *env) {
	c.refusing(func(e command.Encoder, b *buffer.Buffer) {
		whole, count := command.Buffer(b), command.Value(uint32(1))
		invert := func(args ...command.Arg) error { return c.encode(e, c.launch("invert", single, args...)) }
		refused(e.Dispatch(c.ctx, nil, single), hal.ErrInvalidArgument)
		refused(invert(whole, whole), hal.ErrInvalidArgument)
		refused(invert(whole, whole, count, count), hal.ErrInvalidArgument)
		refused(invert(whole, whole, whole), hal.ErrInvalidArgument)
		refused(invert(whole, count, count), hal.ErrInvalidArgument)
		refused(invert(whole, whole, command.Value(uint64(1))), hal.ErrInvalidArgument)
		refused(invert(whole, whole, command.Bytes([]byte{1})), hal.ErrInvalidArgument)
		refused(invert(whole, command.Shared(4), count), hal.ErrInvalidArgument)
		refused(invert(whole, command.Arg{}, count), hal.ErrInvalidArgument)
		refused(invert(whole, command.Buffer(nil), count), hal.ErrInvalidArgument)
		refused(invert(command.Block([]byte{1})), hal.ErrInvalidArgument)
		refused(invert(whole, command.BufferRange(b, 60, 5), count), hal.ErrOutOfRange)
		if absolute := c.launch("absolute", single, whole, whole); absolute.function.Info().Params[1].Restrict {
			refused(c.encode(e, absolute), hal.ErrHazard)
		}
	})
}

func invalidGrids(c *env) {
	limits := c.info.Limits
	c.refusing(func(e command.Encoder, b *buffer.Buffer) {
		tally := func(grid command.Grid) error { return c.encode(e, c.tally(b, grid)) }
		mirror := func(grid command.Grid) error {
			return c.encode(e, c.launch("mirror", grid, command.Buffer(b), command.Buffer(b), command.Value(uint32(0))))
		}
		refused(tally(command.Grid{}), hal.ErrInvalidArgument)
		refused(tally(command.Groups(1)), hal.ErrInvalidArgument)
		refused(tally(command.Groups(-1).Size(1)), hal.ErrInvalidArgument)
		refused(tally(command.Groups(1, 1, 1, 1).Size(1)), hal.ErrInvalidArgument)
		refused(tally(command.Groups(1).Size(1, 0)), hal.ErrInvalidArgument)
		refused(tally(command.Groups(1).Size(int(limits.GroupItems)+1)), hal.ErrOutOfRange)
		refused(tally(command.Groups(1).Size(int(limits.GroupSize[0]), int(limits.GroupItems/limits.GroupSize[0])+1)), hal.ErrOutOfRange)
		refused(tally(command.Groups(1, int(limits.Groups[1])+1).Size(1)), hal.ErrOutOfRange, hal.ErrInvalidArgument)
		refused(tally(command.Groups(int(limits.GridItems[0]/groupSize)+1).Size(groupSize)), hal.ErrOutOfRange, hal.ErrInvalidArgument)
		if c.kernel("mirror").Info().GroupSize[0] != 0 {
			refused(mirror(command.Groups(1).Size(groupSize/2)), hal.ErrInvalidArgument)
		}
		// The launch's part alone would fit, but not with the kernel's own.
		refused(mirror(over(groupSize).Shared(int(limits.SharedBytes)-4*groupSize+1)), hal.ErrOutOfRange)
	})
}

func invalidAllocations(c *env) {
	type request struct {
		size   int64
		params buffer.Params
		want   error
	}
	each([]request{
		{-1, onDevice, hal.ErrInvalidArgument},
		{math.MaxInt64, onDevice, hal.ErrOutOfMemory},
		{1, buffer.Params{Type: 99}, hal.ErrMemoryType},
		{1, buffer.Params{Flags: 1 << 9}, hal.ErrFlags},
		{1, buffer.Params{Type: hal.HostVisible, Flags: hal.Uncached}, hal.ErrMemoryType},
		{1, buffer.Params{Type: hal.HostPinned, Flags: hal.Shareable}, hal.ErrMemoryType},
		{1, buffer.Params{GPU: -1}, hal.ErrOutOfRange},
		{1, buffer.Params{GPU: len(c.info.GPUs)}, hal.ErrOutOfRange},
	}, func(r request) {
		refused(errorOf(c.dev.Allocate(c.ctx, r.size, r.params)), r.want)
		refused(errorOf(c.queue.Alloca(c.ctx, device.Order{}, r.size, r.params)), r.want)
	})
	refused(errorOf(c.queue.Alloca(c.ctx, device.Order{}, 0, onDevice)), hal.ErrInvalidArgument)
	refused(errorOf(c.dev.NewQueue(device.OnGPU(len(c.info.GPUs)))), hal.ErrOutOfRange)
	refused(errorOf(c.dev.NewStream(device.WithPriority(9))), hal.ErrOutOfRange)
}

// A refused call touches no semaphore.
func invalidOrders(c *env) {
	s, done, target := semaphore.New(5), point(), c.words(1)
	fill := func(ctx context.Context, wait semaphore.Fence, signal ...semaphore.Point) error {
		return c.queue.Fill(ctx, device.Order{Wait: wait, Signal: append(signal, done)}, target, command.Pattern{})
	}
	cancelled, cancel := context.WithCancel(c.ctx)
	cancel()
	refused(fill(c.ctx, semaphore.Fence{{}}), hal.ErrInvalidArgument)
	refused(fill(c.ctx, nil, semaphore.Point{}), hal.ErrInvalidArgument)
	refused(fill(c.ctx, nil, s.At(5)), hal.ErrInvalidArgument)
	refused(fill(c.ctx, semaphore.Fence{s.At(7)}, s.At(7)), hal.ErrInvalidArgument)
	refused(fill(cancelled, nil), context.Canceled)
	refused(c.queue.ReadFile(c.ctx, order(done), target, nil, 0), hal.ErrInvalidArgument)
	refused(c.queue.WriteFile(c.ctx, order(done), memoryFile{}, -1, target), hal.ErrOutOfRange)
	refused(c.queue.Execute(c.ctx, order(done), nil), hal.ErrInvalidArgument)
	c.pending(done, s.At(6))
	c.holdsWords(target, 1)
}

func invalidBindings(c *env) {
	var slot *buffer.Buffer
	list := c.recordSlots(func(e command.Encoder, b buffers) {
		slot = b[0]
		ok(e.Fill(c.ctx, slot, command.Repeat(uint32(1))))
	}, 8)
	target, closed := c.words(0, 0, 0), c.words(0, 0)
	ok(closed.Close())
	execute := func(table ...*buffer.Buffer) error { return c.queue.Execute(c.ctx, device.Order{}, list, table...) }
	refused(execute(), hal.ErrOutOfRange)
	refused(execute(target, target), hal.ErrOutOfRange)
	refused(execute(nil), hal.ErrInvalidArgument)
	refused(execute(closed), hal.ErrClosed)
	refused(execute(part(target, 0, 7)), hal.ErrOutOfRange)
	refused(execute(part(target, 2, 8)), hal.ErrInvalidArgument)
	refused(execute(target.ReadOnly()), hal.ErrReadOnly)
	refused(execute(slot), hal.ErrInvalidArgument)
	refused(c.queue.Fill(c.ctx, device.Order{}, slot, command.Pattern{}), hal.ErrInvalidArgument)
	other := c.recorder(command.Options{})
	refused(other.Fill(c.ctx, slot, command.Pattern{}), hal.ErrInvalidArgument)
	refused(errorOf(other.Slot(0)), hal.ErrInvalidArgument)
	c.holdsWords(target, 0, 0, 0)
}

func invalidOtherDevice(c *env) {
	other := own(c, c.open())
	s, theirs, ours := must(other.NewStream()), must(other.Allocate(c.ctx, 4, onDevice)), c.words(0)
	refused(s.Copy(c.ctx, theirs, ours), hal.ErrInvalidArgument)
	refused(c.encode(s, c.tally(theirs, single)), hal.ErrInvalidArgument)
	refused(s.Execute(c.ctx, c.record(command.Options{}, func(*command.Recorder) {})), hal.ErrInvalidArgument)
	refused(errorOf(device.Download[byte](c.ctx, other, ours)), hal.ErrInvalidArgument)
}

// hazard checks that commands cannot be recorded with no barrier between them.
func (c *env) hazard(commands ...func(command.Encoder) error) {
	r := c.recorder(command.Options{})
	for _, issue := range commands {
		ok(issue(r))
	}
	refused(errorOf(r.Finish()), hal.ErrHazard)
}

func invalidMissingBarrier(c *env) {
	a, b := c.words(0, 0), c.words(0, 0)
	fill := func(e command.Encoder) error { return e.Fill(c.ctx, part(a, 4, 4), command.Pattern{}) }
	copyOut := func(e command.Encoder) error { return e.Copy(c.ctx, b, a) }
	compute := func(e command.Encoder) error { return c.encode(e, c.tally(a, single)) }
	c.hazard(fill, fill)
	c.hazard(fill, copyOut)
	c.hazard(copyOut, fill)
	c.hazard(compute, copyOut)
	c.hazard(fill, compute)
	copyRows := func(e command.Encoder) error {
		return e.CopyRect(c.ctx, b, a, command.Rect{Width: 4, Rows: 2, TargetPitch: 4, SourcePitch: 4})
	}
	c.hazard(compute, copyRows)
	c.hazard(copyRows, copyRows)
}

func invalidOverlapThroughSlots(c *env) {
	fixed := c.words(1, 2, 3, 4)
	both := c.recordSlots(func(e command.Encoder, b buffers) { ok(e.Copy(c.ctx, b[0], b[1])) }, 8, 8)
	mixed := c.recordSlots(func(e command.Encoder, b buffers) { ok(e.Copy(c.ctx, b[0], part(fixed, 0, 8))) }, 8)
	refused(c.queue.Execute(c.ctx, device.Order{}, both, part(fixed, 4, 8), fixed), hal.ErrHazard)
	refused(c.queue.Execute(c.ctx, device.Order{}, mixed, part(fixed, 4, 8)), hal.ErrHazard)
	// An import is other memory to the host, and the same to the device.
	alias := c.imported(c.export(fixed, export.DevicePointer, 0).Descriptor)
	refused(c.queue.Execute(c.ctx, device.Order{}, both, alias, fixed), hal.ErrHazard)
	refused(c.queue.Execute(c.ctx, device.Order{}, mixed, alias), hal.ErrHazard)
	fromAlias := c.recordSlots(func(e command.Encoder, b buffers) { ok(e.Copy(c.ctx, b[0], part(alias, 0, 8))) }, 8)
	refused(c.queue.Execute(c.ctx, device.Order{}, fromAlias, fixed), hal.ErrHazard)
	c.wait(c.execute(c.queue, both, buffers{part(fixed, 8, 8), fixed}))
	c.holdsWords(fixed, 1, 2, 1, 2)
}

// Aliasing is refused only where commands then conflict.
func invalidAliasedBindings(c *env) {
	a, out := c.words(1), c.words(0, 0)
	writes := c.recordSlots(func(e command.Encoder, b buffers) {
		ok(e.Fill(c.ctx, b[0], command.Pattern{}))
		ok(c.encode(e, c.tally(b[1], single)))
	}, 4, 4)
	refused(c.queue.Execute(c.ctx, device.Order{}, writes, a, a), hal.ErrHazard)
	reads := c.recordSlots(func(e command.Encoder, b buffers) {
		ok(e.Copy(c.ctx, part(out, 0, 4), b[0]))
		ok(e.Copy(c.ctx, part(out, 4, 4), b[1]))
		ok(e.Barrier(c.ctx))
		ok(e.Fill(c.ctx, b[1], command.Repeat(uint32(2))))
	}, 4, 4)
	c.wait(c.execute(c.queue, reads, buffers{a, a}))
	c.holdsWords(out, 1, 1)
	c.holdsWords(a, 2)
}

func invalidIndirectCounts(c *env) {
	counts, counter, s := c.words(1, 1, 1, 1), c.words(0), c.newStream()
	from := func(b *buffer.Buffer) launch { return c.tally(counter, command.GroupsFrom(b).Size(1)) }
	refused(c.encode(s, from(nil)), hal.ErrInvalidArgument)
	refused(c.encode(s, from(part(counts, 8, 8))), hal.ErrOutOfRange)
	refused(c.encode(s, from(part(counts, 2, 12))), hal.ErrInvalidArgument)
	list := c.recordSlots(func(e command.Encoder, b buffers) { ok(c.encode(e, from(b[0]))) }, 12)
	refused(s.Execute(c.ctx, list, part(counts, 2, 12)), hal.ErrInvalidArgument)
	c.hazard(
		func(e command.Encoder) error { return e.Update(c.ctx, counts, []byte{2}) },
		func(e command.Encoder) error { return c.encode(e, from(counts)) })
	ok(s.Sync(c.ctx))
	c.holdsWords(counter, 0)
}
