package cts

import (
	"errors"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
)

const sharesPages = hal.CapVirtualMemory | hal.CapSharedPages

var pageCases = topic("pages", []testCase{
	{name: "in-stream-order", run: pagesInStreamOrder, needs: hal.CapVirtualMemory},
	{name: "in-queue-order", run: pagesInQueueOrder, needs: hal.CapVirtualMemory},
	{name: "failures-in-order", run: pagesFailInOrder, needs: hal.CapVirtualMemory},
	{name: "shared-prefix", run: pagesSharedPrefix, needs: sharesPages},
	{name: "shared-protection", run: pagesSharedProtection, needs: sharesPages},
	{name: "sharing-errors", run: pagesSharingErrors, needs: sharesPages},
})

// One page is mapped, used and unmapped twice, and all is submitted before any of it runs.
func pagesInStreamOrder(c *env) {
	r, page := c.reserve(fewPages, 0)
	s, gate, word, results := c.newStream(), point(), part(r.Buffer(), page, 4), c.words(0, 0)
	ok(s.Wait(c.ctx, gate))
	for i := range int64(2) {
		ok(errors.Join(s.Map(c.ctx, r, page, page), s.Fill(c.ctx, word, command.Repeat(uint32(i+1))),
			c.encode(s, c.slow(part(results, 4*i, 4), word)), s.Unmap(c.ctx, r, page, page)))
	}
	equal("the bytes in use before the stream runs", c.inUse(), results.Len())
	signal(gate)
	ok(s.Sync(c.ctx))
	c.holdsWords(results, slowly(1), slowly(2))
	equal("the bytes in use", c.inUse(), results.Len())
	refused(s.Fill(c.ctx, word, command.Pattern{}), hal.ErrState)
}

// The unmap is submitted first, and waits for what comes after it.
func pagesInQueueOrder(c *env) {
	r, page := c.reserve(fewPages, 0)
	q, gate, read, word, result := c.queue, point(), point(), part(r.Buffer(), 0, 4), c.words(0)
	unmapped := after(func(o device.Order) error { return q.Unmap(c.ctx, o, r, 0, page) }, read)
	mapped := after(func(o device.Order) error { return q.Map(c.ctx, o, r, 0, page) }, gate)
	ok(q.Copy(c.ctx, order(read, c.fill(q, word, 8, mapped)), result, word))
	ok(r.Close())
	signal(gate)
	c.wait(unmapped)
	c.holdsWords(result, 8)
}

func pagesFailInOrder(c *env) {
	r, page := c.reserve(fewPages, 0)
	word := part(r.Buffer(), 0, 4)
	refused(c.newStream().Map(c.ctx, r, 1, page), hal.ErrInvalidArgument)
	refused(must(own(c, c.open()).NewStream()).Unmap(c.ctx, r, 0, page), hal.ErrInvalidArgument)

	// A map that never runs lets no transfer through, before or after it fails.
	s, gate := c.newStream(), point()
	ok(errors.Join(s.Wait(c.ctx, gate), s.Map(c.ctx, r, 0, page)))
	refused(c.queue.Fill(c.ctx, device.Order{}, word, command.Pattern{}), hal.ErrState)
	gate.Semaphore.Fail(errBroken)
	refused(s.Sync(c.ctx), errBroken)
	c.eventually(func() {
		refused(c.queue.Fill(c.ctx, order(point(), gate), word, command.Pattern{}), hal.ErrState)
	})

	// Neither a second map, nor a transfer after an unmap, faults the device.
	ok(r.Map(c.ctx, 0, page))
	s = c.newStream()
	ok(s.Map(c.ctx, r, 0, page))
	refused(s.Sync(c.ctx), hal.ErrState)
	s, gate = c.newStream(), point()
	ok(errors.Join(s.Wait(c.ctx, gate), s.Unmap(c.ctx, r, 0, page), s.Fill(c.ctx, word, command.Pattern{})))
	signal(gate)
	refused(s.Sync(c.ctx), hal.ErrState)
}

// Two requests start with the same two pages, which outlast the reservation that mapped them.
func pagesSharedPrefix(c *env) {
	prefix, page := c.reserve(fewPages, 0)
	ok(prefix.Map(c.ctx, page, 2*page))
	seam := func(r *device.Reservation, offset int64) *buffer.Buffer { return part(r.Buffer(), offset-100, 200) }
	data := c.noise(200)
	c.write(seam(prefix, 2*page), data)

	first, _ := c.reserve(fewPages, 0)
	second, _ := c.reserve(fewPages, 0)
	ok(errors.Join(first.Share(c.ctx, 0, prefix, page, 2*page), second.Share(c.ctx, 0, first, 0, 2*page), first.Map(c.ctx, 2*page, page)))
	equal("the bytes in use", c.inUse(), 3*page)
	ok(prefix.Close())
	c.wait(c.invertBuffer(seam(first, page)))
	c.holds(seam(second, page), inverted(data))

	ok(first.Close())
	equal("the bytes in use with one request left", c.inUse(), 2*page)
	c.holds(seam(second, page), inverted(data))
	ok(second.Unmap(c.ctx, 0, 2*page))
	equal("the bytes in use with none", c.inUse(), 0)
}

func pagesSharedProtection(c *env) {
	r, page := c.reserve(fewPages, 0)
	original, twin := part(r.Buffer(), 0, 4), part(r.Buffer(), page, 4)
	ok(errors.Join(r.Map(c.ctx, 0, page), r.Share(c.ctx, page, r, 0, page)))
	c.wait(c.fill(c.queue, original, 5))
	ok(r.Protect(c.ctx, 0, page, hal.NoAccess))
	c.wait(c.dispatch(c.queue, c.affine(twin, twin, 2, 0)))
	ok(errors.Join(r.Unmap(c.ctx, page, page), r.Protect(c.ctx, 0, page, hal.ReadWrite)))
	c.holdsWords(original, 10)
}

func pagesSharingErrors(c *env) {
	r, page := c.reserve(fewPages, 0)
	source, _ := c.reserve(fewPages, 0)
	ok(errors.Join(source.Map(c.ctx, 0, page), r.Map(c.ctx, 2*page, page)))
	refused(r.Share(c.ctx, 0, source, 0, 2*page), hal.ErrState)
	refused(r.Share(c.ctx, 2*page, source, 0, page), hal.ErrState)
	refused(r.Share(c.ctx, 0, source, 1, page), hal.ErrInvalidArgument)
	refused(r.Share(c.ctx, 0, source, fewPages, page), hal.ErrOutOfRange)
	refused(r.Share(c.ctx, 0, nil, 0, page), hal.ErrInvalidArgument)
	larger := own(c, must(c.dev.Reserve(c.ctx, fewPages, device.ReserveParams{PageSize: 2 * page})))
	refused(larger.Share(c.ctx, 0, source, 0, 2*page), hal.ErrInvalidArgument)
	foreign := must(own(c, c.open()).Reserve(c.ctx, fewPages, device.ReserveParams{}))
	refused(foreign.Share(c.ctx, 0, source, 0, page), hal.ErrInvalidArgument)
	ok(source.Close())
	refused(r.Share(c.ctx, 0, source, 0, page), hal.ErrClosed)
	ok(r.Map(c.ctx, 0, page))
}
