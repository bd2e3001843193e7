package cts

import (
	"context"
	"slices"
	"time"

	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
)

var timestampCases = topic("timestamp", []testCase{
	{name: "around-work", run: timestampsAroundWork, needs: hal.CapStamps | hal.CapConcurrentQueues},
	{name: "many-at-once", run: timestampsAtOnce, needs: hal.CapStamps, options: oneHardwareQueue},
	{name: "failure", run: timestampsAndFailure, needs: hal.CapStamps},
})

func timestampsAroundWork(c *env) {
	const clockError = 100 * time.Millisecond
	s, earliest := c.newStream(), time.Now()
	before := must(s.Timestamp(c.ctx))
	release := c.hold(s)
	running := time.Now()
	after := must(s.Timestamp(c.ctx))
	start := must(before.Time(c.ctx))
	refused(errorOf(after.Time(c.briefly())), context.DeadlineExceeded)
	least := time.Since(running)
	release()
	took := must(after.Since(c.ctx, before))
	expect(took >= least && took <= time.Since(earliest)+clockError, "the kernel took %v by its timestamps, and at least %v by the host's clock", took, least)
	expect(start.After(earliest.Add(-clockError)) && start.Before(running.Add(clockError)), "%v does not lie between %v and %v", start, earliest, running)
}

// Streams share a hardware queue, a profile is running, and the times are read backwards.
func timestampsAtOnce(c *env) {
	if c.dev.Supports(hal.CapTimestamps) {
		ok(c.dev.StartProfile())
	}
	for range 4 {
		s, word := c.newStream(), c.words(0)
		c.spawn(func() {
			var stamps []*device.Timestamp
			for range 100 {
				ok(s.Fill(c.ctx, word, command.Pattern{}))
				stamps = append(stamps, must(s.Timestamp(c.ctx)))
			}
			ok(s.Close())
			for i, later := range slices.Backward(stamps[1:]) {
				gap := must(later.Since(c.ctx, stamps[i]))
				expect(gap >= 0, "timestamp %d is %v before the one before it", i+1, -gap)
			}
			expect(must(stamps[len(stamps)-1].Since(c.ctx, stamps[0])) > 0, "no time passed")
		})
	}
}

func timestampsAndFailure(c *env) {
	s, gate := c.newStream(), point()
	before := must(s.Timestamp(c.ctx))
	ok(s.Wait(c.ctx, gate))
	after := must(s.Timestamp(c.ctx))
	gate.Semaphore.Fail(errBroken)
	refused(errorOf(after.Time(c.ctx)), errBroken)
	refused(errorOf(after.Since(c.ctx, before)), errBroken)
	refused(errorOf(s.Timestamp(c.ctx)), errBroken)
	must(before.Time(c.ctx))
}
