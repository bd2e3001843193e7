package cts

import (
	"slices"
	"strconv"
	"strings"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/semaphore"
)

var cooperativeCases = topic("cooperative", slices.Concat(
	inEveryForm([]testCase{
		{name: "in-order", run: cooperativeInOrder, needs: hal.CapCooperative},
	}),
	[]testCase{
		{name: "largest-grid", run: cooperativeLargest, needs: hal.CapCooperative},
		{name: "too-large", run: cooperativeTooLarge, needs: hal.CapCooperative},
		{name: "scratch", run: cooperativeScratch, needs: hal.CapCooperative},
		{name: "two-at-once", run: cooperativeTwoAtOnce, needs: hal.CapCooperative},
		{name: "passes-a-held-queue", run: cooperativePasses, needs: hal.CapCooperative | hal.CapConcurrentQueues},
		{name: "profiled", run: cooperativeProfiled, needs: hal.CapCooperative | hal.CapTimestamps},
	},
))

// meetings is how often the workgroups of meet wait for each other.
const meetings = 3

// meet has each workgroup add the numbers of the meetings that it took part in to its word of out.
// The counter starts at zero.
func (c *env) meet(grid command.Grid, counter, out *buffer.Buffer) launch {
	return c.launch("meet", grid.Cooperative(), command.Buffer(counter), command.Buffer(out), command.Value(uint32(meetings)))
}

// met is what meet leaves of zeros, after so many launches.
func met(groups, launches int) []byte {
	return repeated(uint32(launches*meetings*(meetings+1)/2), 4*int64(groups))
}

func (c *env) zeros(words int) *buffer.Buffer { return c.words(make([]uint32, words)...) }

// fewLargeGroups returns the largest grid of workgroups that each take all the shared memory that one may.
func (c *env) fewLargeGroups() (grid command.Grid, groups int) {
	shared := int(c.info.Limits.SharedBytes)
	groups = must(c.kernel("meet").MaxCooperativeGroups(groupSize, shared))
	return command.Groups(groups).Size(groupSize).Shared(shared), groups
}

// The commands before and after a cooperative launch are ordered as around any other.
func cooperativeInOrder(c *env) {
	const groups = 2 * 3 * 2
	counter, _ := c.noisy(4, onDevice)
	out, _ := c.noisy(4*groups, onDevice)
	doubled := c.zeros(groups)
	c.issue(buffers{counter, out, doubled}, func(e command.Encoder, b buffers) {
		ok(e.Fill(c.ctx, b[1], command.Repeat(uint32(0))))
		for range 2 {
			ok(e.Fill(c.ctx, b[0], command.Repeat(uint32(0))))
			ok(e.Barrier(c.ctx))
			ok(c.encode(e, c.meet(command.Groups(2, 3, 2).Size(groupSize), b[0], b[1])))
			ok(e.Barrier(c.ctx))
		}
		ok(c.encode(e, c.affine(b[2], b[1], 2, 0)))
	})
	c.holds(doubled, met(groups, 4))
}

func cooperativeLargest(c *env) {
	const size = 4 * groupSize
	groups := must(c.kernel("meet").MaxCooperativeGroups(size, 0))
	_, greedy := c.fewLargeGroups()
	expect(greedy >= c.info.GPUs[0].ComputeUnits/2 && greedy < groups, "%d workgroups fit, and %d with all the shared memory", groups, greedy)
	out := c.zeros(groups)
	c.wait(c.dispatch(c.queue, c.meet(command.Groups(groups).Size(size), c.words(0), out)))
	c.holds(out, met(groups, 1))
}

func cooperativeTooLarge(c *env) {
	_, most := c.fewLargeGroups()
	each([]command.Grid{command.Groups(most + 1), command.Groups(most/2+1, 1, 2)}, func(grid command.Grid) {
		grid = grid.Size(groupSize).Shared(int(c.info.Limits.SharedBytes))
		err := c.encode(c.newStream(), c.meet(grid, c.words(0), c.zeros(most+2)))
		refused(err, hal.ErrOutOfRange)
		expect(strings.Contains(err.Error(), " "+strconv.Itoa(most)+" "), "the error does not say that %d fit: %v", most, err)
	})
	refused(errorOf(c.kernel("meet").MaxCooperativeGroups(0, 0)), hal.ErrOutOfRange)
}

func cooperativeScratch(c *env) {
	const items = 4 * groupSize
	in, data := c.noisy(4*items, onDevice)
	out := c.zeros(items)
	c.wait(c.dispatch(c.queue, c.launch("spill", over(items).Cooperative(), command.Buffer(in), command.Buffer(out))))
	c.holds(out, mapWords(data, func(x uint32) uint32 { return x * (x % 32) }))
}

// Each of the launches needs the whole GPU, so any two that got a part each would never end.
func cooperativeTwoAtOnce(c *env) {
	const launches = 3
	grid, groups := c.fewLargeGroups()
	start, outs := point(), []*buffer.Buffer{c.zeros(groups), c.zeros(groups)}
	var ends []semaphore.Point
	for _, out := range outs {
		q, end := c.newQueue(c.apart()...), start
		for range launches {
			end = c.dispatch(q, c.meet(grid, c.words(0), out), end)
		}
		ends = append(ends, end)
	}
	signal(start)
	c.wait(ends...)
	each(outs, func(out *buffer.Buffer) { c.holds(out, met(groups, launches)) })
}

// apart returns the options for a queue that shares no hardware queue, if the device has such.
func (c *env) apart() []device.QueueOption {
	if c.dev.Supports(hal.CapConcurrentQueues) {
		return []device.QueueOption{device.Dedicated()}
	}
	return nil
}

// A cooperative launch that waits behind a long kernel does not hold up that of another queue.
func cooperativePasses(c *env) {
	const groups = 4
	grid, held, free := command.Groups(groups).Size(groupSize), c.newStream(device.Dedicated()), c.newStream(device.Dedicated())
	late, early := c.zeros(groups), c.zeros(groups)
	first, second := c.meet(grid, c.words(0), late), c.meet(grid, c.words(0), early)
	release := c.hold(held)
	ok(c.encode(held, first))
	ended := must(held.Mark(c.ctx))
	ok(c.encode(free, second))
	ok(free.Sync(c.ctx))
	c.holds(early, met(groups, 1))
	c.pending(ended)
	release()
	c.wait(ended)
	c.holds(late, met(groups, 1))
}

func cooperativeProfiled(c *env) {
	counter, out := c.words(0), c.zeros(2)
	list := c.record(command.Options{InOrder: true}, func(r *command.Recorder) {
		ok(c.encode(r, c.meet(command.Groups(2).Size(groupSize), counter, out)))
		ok(c.encode(r, c.tally(counter, single)))
	})
	labelled(c.profiled(func() { c.wait(c.execute(c.queue, list, nil)) }), "dispatch:meet", "dispatch:tally")
	c.holds(out, met(2, 1))
}
