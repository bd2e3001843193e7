package cts

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/device/profile"
	"github.com/gohal/gohal/hal"
)

var profileCases = topic("profile", []testCase{
	{name: "start-and-stop", run: profileStartAndStop, needs: hal.CapTimestamps},
	{name: "streams-and-waits", run: profileStreams, needs: hal.CapTimestamps},
	{name: "stream-in-order", run: profileInOrder, needs: hal.CapStamps | hal.CapTimestamps},
	{name: "groups", run: profileGroups, needs: hal.CapTimestamps},
}, inEveryForm([]testCase{
	{name: "commands", run: profileCommands, needs: hal.CapTimestamps},
	{name: "indirect", run: profileIndirect, needs: hal.CapTimestamps | hal.CapIndirectDispatch},
}))

// profiled returns the events of some work, which must lie within its time by
// the host's clock.
func (c *env) profiled(work func()) []profile.Event {
	const clockError = 100 * time.Millisecond
	earliest := time.Now().Add(-clockError)
	ok(c.dev.StartProfile())
	work()
	events := must(c.dev.StopProfile(c.ctx)).Events
	latest := time.Now().Add(clockError)
	for _, e := range events {
		expect(e.Start.After(earliest) && !e.End.Before(e.Start) && e.End.Before(latest), "%+v does not lie between %v and %v", e, earliest, latest)
	}
	return events
}

// labelled checks the events' kinds, groups and names. A coarse clock may give
// two events one start, so their order does not count.
func labelled(events []profile.Event, want ...string) {
	var got []string
	for _, e := range events {
		got = append(got, e.Kind+":"+path.Join(e.Group, e.Name))
	}
	equal("the events", slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
}

func profileStartAndStop(c *env) {
	refused(errorOf(c.dev.StopProfile(c.ctx)), hal.ErrState)
	counter := c.words(0)
	for range 2 {
		c.wait(c.fill(c.queue, counter, 0))
		labelled(c.profiled(func() {
			refused(c.dev.StartProfile(), hal.ErrState)
			c.wait(c.call(func(context.Context) error { return nil }, c.dispatch(c.queue, c.tally(counter, single))))
		}), "dispatch:tally", "host:host call")
	}
	c.holdsWords(counter, 1)
}

// The list was recorded before the profile began, and the stream's group encloses its own.
func profileGroups(c *env) {
	s, value := c.newStream(), c.words(0)
	list := c.record(command.Options{InOrder: true}, func(r *command.Recorder) {
		ok(c.encode(r, c.tally(value, single)))
		ok(r.PushGroup("attention"))
		ok(c.encode(r, c.affine(value, value, 5, 0)))
		ok(r.PopGroup())
	})
	labelled(c.profiled(func() {
		ok(errors.Join(s.PushGroup("layer"), s.Execute(c.ctx, list), s.PopGroup(), s.Execute(c.ctx, list), s.Sync(c.ctx)))
	}), "dispatch:layer/tally", "dispatch:layer/attention/affine", "dispatch:tally", "dispatch:attention/affine")
	c.holdsWords(value, 30)
}

func profileStreams(c *env) {
	producer, consumer := c.newStream(device.WithName("producer")), c.newStream(device.WithName("consumer"))
	q, a, b, consumed := c.newQueue(device.WithName("queue")), c.words(0, 0, 0), c.words(0, 0), point()
	ok(c.dev.StartProfile())
	ok(errors.Join(producer.Fill(c.ctx, a, command.Pattern{}), c.encode(producer, c.slow(a, a))))
	ok(errors.Join(consumer.Wait(c.ctx, must(producer.Mark(c.ctx))), c.encode(consumer, c.tally(a, command.Groups(3, 2).Size(4))), consumer.Signal(c.ctx, consumed)))
	c.wait(c.copy(q, b, part(a, 0, 8), consumed))
	p := must(c.dev.StopProfile(c.ctx))

	var events, waits []string
	for _, e := range p.Events {
		events = append(events, fmt.Sprint(e.Stream, " ", e.Name, " ", e.Groups, e.Size, e.Bytes))
	}
	for _, w := range p.Waits {
		waits = append(waits, p.Events[w.From].Name+" > "+p.Events[w.To].Name)
	}
	equal("the events", slices.Sorted(slices.Values(events)), []string{
		"consumer tally [3 2 1] [4 1 1] 0", "producer fill [0 0 0] [0 0 0] 12", "producer stir [1 1 1] [1 1 1] 0", "queue copy [0 0 0] [0 0 0] 8",
	})
	equal("the waits", slices.Sorted(slices.Values(waits)), []string{"stir > tally", "tally > copy"})
}

// A driver that has stamps keeps one clock, so no command starts before the one before it has ended.
func profileInOrder(c *env) {
	s, word := c.newStream(), c.words(0)
	events := c.profiled(func() {
		for range 500 {
			ok(s.Fill(c.ctx, word, command.Pattern{}))
		}
		ok(s.Sync(c.ctx))
	})
	for i, e := range events[1:] {
		expect(!e.Start.Before(events[i].End), "fill %d starts %v before the one before it ends", i+1, events[i].End.Sub(e.Start))
	}
}

func profileCommands(c *env) {
	a, result := c.words(0, 0), c.words(0, 0)
	events := c.profiled(func() {
		c.issue(buffers{a, result}, func(e command.Encoder, b buffers) {
			ok(e.Fill(c.ctx, part(b[0], 0, 4), command.Repeat(uint32(3))))
			ok(e.Update(c.ctx, part(b[0], 4, 4), bytesOf[uint32](4)))
			ok(e.Barrier(c.ctx))
			ok(c.encode(e, c.slow(b[0], b[0])))
			ok(e.Barrier(c.ctx))
			ok(e.Copy(c.ctx, b[1], b[0]))
		})
	})
	c.holdsWords(result, slowly(3), 4)
	labelled(events, "fill:fill", "update:update", "dispatch:stir", "copy:copy")
	find := func(name string) profile.Event {
		return events[slices.IndexFunc(events, func(e profile.Event) bool { return e.Name == name })]
	}
	// A driver may set its clock anew for each submission.
	const drift = time.Millisecond
	kernel, copied := find("stir"), find("copy")
	expect(copied.Start.Add(drift).After(kernel.End), "%+v starts before %+v ends", copied, kernel)
}

// Whatever the driver runs to read the counts is no event of its own.
func profileIndirect(c *env) {
	counts, counter := c.words(1, 1, 1), c.words(0)
	labelled(c.profiled(func() {
		c.issue(buffers{counts, counter}, func(e command.Encoder, b buffers) {
			ok(e.Fill(c.ctx, b[0], command.Repeat(uint32(2))))
			ok(e.Barrier(c.ctx))
			ok(c.encode(e, c.tally(b[1], command.GroupsFrom(b[0]).Size(1))))
		})
	}), "fill:fill", "dispatch:tally")
	c.holdsWords(counter, 8)
}
