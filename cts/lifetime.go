package cts

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/export"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/semaphore"
)

var lifetimeCases = topic("lifetime", closeEarlyCases(), []testCase{
	{name: "list-keeps-its-resources", run: lifetimeList},
	{name: "unsignalled-work-ends", run: lifetimeUnsignalled},
	{name: "use-after-close", run: lifetimeUseAfterClose},
	{name: "leaks-are-listed", run: lifetimeLeaks},
	{name: "device-closes-all", run: lifetimeDeviceCloses},
	{name: "device-fails-parked-work", run: lifetimeDeviceFailsWork},
	{name: "loans-outlive-device", run: lifetimeLoans},
})

func closeTwice(objects ...io.Closer) {
	for _, object := range objects {
		ok(errors.Join(object.Close(), object.Close()))
	}
}

func lifetimeList(c *env) {
	in, result := c.holding(bytesOf[uint32](1, 2), shareable), c.words(0, 0)
	list := c.record(command.Options{}, func(r *command.Recorder) { ok(c.encode(r, c.affine(result, in, 3, 0))) })
	closeTwice(in, c.kernels())
	c.churn(8, shareable)
	c.wait(c.execute(c.queue, list, nil))
	c.holdsWords(result, 3, 6)
	c.eventually(func() { equal("the bytes in use with the list open", c.inUse(), 16) })
	closeTwice(list)
	c.eventually(func() { equal("the bytes in use with the list closed", c.inUse(), 8) })
}

// Work runs, and lets go of its memory, although nobody ever asks about it.
func lifetimeUnsignalled(c *env) {
	s, b := c.newStream(), c.words(1)
	ok(c.encode(s, c.slow(b, b)))
	closeTwice(s, b)
	c.eventually(func() { equal("the bytes in use", c.inUse(), 0) })
}

func lifetimeUseAfterClose(c *env) {
	b, open, q, s := c.allocate(4, pinned), c.words(0), c.newQueue(), c.newStream()
	list, tally := c.record(command.Options{}, func(*command.Recorder) {}), c.tally(open, single)
	closeTwice(b, q, s, list, c.kernels())
	for _, err := range []error{
		errorOf(b.Map()),
		errorOf(b.Subspan(0, 1)),
		errorOf(device.Download[byte](c.ctx, c.dev, b)),
		q.Barrier(c.ctx, device.Order{}),
		s.Sync(c.ctx),
		c.queue.Execute(c.ctx, device.Order{}, list),
		errorOf(c.kernels().Function("tally")),
		c.encode(c.newStream(), tally),
	} {
		refused(err, hal.ErrClosed)
	}
}

func lifetimeLeaks(c *env) {
	before := len(c.dev.Leaks())
	b := c.allocate(4, buffer.Params{Type: hal.HostPinned, Name: "forgotten"})
	objects := []io.Closer{b, own(c, must(b.Map())), c.load(), c.newStream(), c.record(command.Options{}, func(*command.Recorder) {})}
	leaks := c.dev.Leaks()[before:]
	equal("the number of open objects", len(leaks), len(objects))
	expect(strings.Contains(leaks[0].Object, "forgotten") && strings.Contains(leaks[0].Stack, "lifetimeLeaks"),
		"the leak does not say what it is and where it was made: %+v", leaks[0])
	closeTwice(objects...)
	equal("the number of open objects", len(c.dev.Leaks()), before)
}

func lifetimeDeviceCloses(c *env) {
	b, s := c.words(1), c.newStream()
	ok(c.encode(s, c.slow(b, b)))
	c.record(command.Options{}, func(r *command.Recorder) { ok(c.encode(r, c.slow(b, b))) })
	c.closeDevice()
	equal("the open objects", c.dev.Leaks(), nil)
	for _, err := range []error{
		c.dev.Err(),
		errorOf(b.Address()),
		s.Sync(c.ctx),
		errorOf(c.kernels().Names()),
		errorOf(c.dev.Allocate(c.ctx, 1, onDevice)),
		errorOf(c.dev.NewQueue()),
		errorOf(c.dev.NewRecorder(command.Options{})),
		errorOf(c.dev.Query("hal.device::memory.free")),
	} {
		refused(err, hal.ErrClosed)
	}
}

// closeDevice closes the case's device, which must have been working.
func (c *env) closeDevice() {
	ok(c.dev.Err())
	closeTwice(c.dev)
}

func lifetimeDeviceFailsWork(c *env) {
	operations, _ := c.everyOperation()
	never, started, cancelled := point(), point(), make(chan struct{})
	all := semaphore.Fence{c.call(func(ctx context.Context) error {
		signal(started)
		<-ctx.Done()
		close(cancelled)
		return ctx.Err()
	})}
	for _, o := range operations {
		all = append(all, o.submit(never))
	}
	c.wait(started)
	c.closeDevice()
	for _, p := range all {
		refused(p.Wait(c.ctx), hal.ErrClosed)
	}
	receive(c, cancelled)
}

func lifetimeLoans(c *env) {
	mappedBuffer, first := c.noisy(pageBytes, pinned)
	exportedBuffer, second := c.noisy(pageBytes, pinned)
	view, h := c.mapped(mappedBuffer), c.export(exportedBuffer, export.HostPointer, 0)
	c.closeDevice()
	same(view, first)
	same(h.Host, second)
	equal("the number of open objects", len(c.dev.Leaks()), 2)
}
