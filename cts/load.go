package cts

import (
	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/semaphore"
)

// A ring has room for up to 16,384 commands, and an argument ring for some
// megabytes. These cases submit more than that.
var loadCases = topic("load", []testCase{
	{name: "full-ring", run: loadFullRing},
	{name: "full-ring-of-updates", run: loadUpdates},
	{name: "parked-chain", run: loadParkedChain},
	{name: "long-list", run: loadLongList},
	{name: "burst", run: loadBurst},
	{name: "one-shot-lists", run: loadOneShots},
	{name: "many-goroutines", run: loadGoroutines},
})

const pastAnyRing = 20_000

// steps issues dispatches whose result shows if one is lost, repeated or moved,
// and returns what they compute.
func (c *env) steps(value *buffer.Buffer, count uint32, issue func(launch)) (apply func(uint32) uint32) {
	for i := range count {
		issue(c.launch("affine", single, command.Buffer(value), command.Buffer(value), command.Value(uint32(3)), command.Value(i), command.Value(uint32(1))))
	}
	return func(x uint32) uint32 {
		for i := range count {
			x = x*3 + i
		}
		return x
	}
}

func loadFullRing(c *env) {
	s, value := c.newStream(), c.words(1)
	ok(c.encode(s, c.slow(value, value)))
	apply := c.steps(value, pastAnyRing, func(l launch) { ok(c.encode(s, l)) })
	ok(s.Sync(c.ctx))
	c.holdsWords(value, apply(slowly(1)))
}

func loadUpdates(c *env) {
	const updates, size = 100, hal.MaxUpdateBytes - 4
	s, scratch, ends := c.newStream(), c.allocate(size, onDevice), c.allocate(8*updates, onDevice)
	var want []byte
	for i := range int64(updates) {
		data := c.noise(size)
		ok(s.Update(c.ctx, scratch, data))
		ok(s.CopyRect(c.ctx, part(ends, 8*i, 8), scratch, command.Rect{Width: 4, Rows: 2, TargetPitch: 4, SourcePitch: size - 4}))
		want = append(append(want, data[:4]...), data[size-4:]...)
	}
	ok(s.Sync(c.ctx))
	c.holds(ends, want)
}

// One signal sets all of them going at once.
func loadParkedChain(c *env) {
	value, timeline, submitted := c.words(1), semaphore.New(0), uint64(1)
	apply := c.steps(value, pastAnyRing/8, func(l launch) {
		ok(c.queue.Dispatch(c.ctx, order(timeline.At(submitted+1), timeline.At(submitted)), l.function, l.grid, l.args...))
		submitted++
	})
	signal(timeline.At(1))
	c.wait(timeline.At(submitted))
	c.holdsWords(value, apply(1))
}

func loadLongList(c *env) {
	var apply func(uint32) uint32
	list := c.record(command.Options{InOrder: true}, func(r *command.Recorder) {
		apply = c.steps(must(r.Slot(4)), pastAnyRing, func(l launch) { ok(c.encode(r, l)) })
	})
	value := c.holding(bytesOf[uint32](2), pinned)
	view := c.mapped(value)
	c.wait(c.execute(c.queue, list, buffers{value}))
	same(view, bytesOf(apply(2)))
}

// Nothing orders the copies among themselves.
func loadBurst(c *env) {
	const copies, size = 300, 48
	source, data := c.noisy(copies*size, pinned)
	target := c.allocate(copies*size, onDevice)
	var all semaphore.Fence
	for i := range int64(copies) {
		all = append(all, c.copy(c.queue, part(target, i*size, size), part(source, i*size, size)))
	}
	c.wait(all...)
	c.holds(target, data)
}

func loadOneShots(c *env) {
	const lists = 200
	filled, copied := c.allocate(4*lists, onDevice), c.allocate(4*lists, onDevice)
	var all semaphore.Fence
	var want []uint32
	for i := range int64(lists) {
		want = append(want, uint32(i*i))
		all = append(all, c.execute(c.queue, c.record(command.Options{OneShot: true, InOrder: true}, func(r *command.Recorder) {
			ok(r.Fill(c.ctx, part(filled, 4*i, 4), command.Repeat(want[i])))
			ok(r.Copy(c.ctx, part(copied, 4*i, 4), part(filled, 4*i, 4)))
		}), nil))
	}
	c.wait(all...)
	c.holdsWords(copied, want...)
}

// Each goroutine has a stream of its own, and all share one more.
func loadGoroutines(c *env) {
	const goroutines, rounds = 8, 10
	shared, counter := c.newStream(), c.words(0)
	for range goroutines {
		c.spawn(func() {
			s := c.newStream()
			for range rounds {
				data := c.noise(256)
				b := must(device.Upload(c.ctx, c.dev, data))
				ok(c.encode(s, c.affine(b, b, 7, 1)))
				ok(c.encode(shared, c.affine(counter, counter, 1, 1)))
				got := make([]byte, len(data))
				ok(device.Read(c.ctx, s, b, got))
				ok(b.Close())
				same(got, affined(data, 7, 1))
			}
		})
	}
	c.spawned.Wait()
	ok(shared.Sync(c.ctx))
	c.holdsWords(counter, goroutines*rounds)
}
