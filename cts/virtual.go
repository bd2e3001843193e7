package cts

import (
	"context"
	"errors"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/export"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/semaphore"
)

var virtualCases = topic("virtual", []testCase{
	{name: "grows-in-place", run: virtualGrows, needs: hal.CapVirtualMemory},
	{name: "partial-unmap", run: virtualPartialUnmap, needs: hal.CapVirtualMemory},
	{name: "protect", run: virtualProtect, needs: hal.CapVirtualMemory},
	{name: "waits-for-work", run: virtualWaitsForWork, needs: hal.CapVirtualMemory},
	{name: "waits-for-transfers", run: virtualWaitsForTransfers, needs: hal.CapVirtualMemory},
	{name: "late-transfer", run: virtualLateTransfer, needs: hal.CapVirtualMemory},
	{name: "all-or-none", run: virtualAllOrNone, needs: hal.CapVirtualMemory},
	{name: "import", run: virtualImport, needs: hal.CapVirtualMemory},
	{name: "errors", run: virtualErrors, needs: hal.CapVirtualMemory},
})

// reserve returns a reservation of at least size bytes, and the size of its pages.
func (c *env) reserve(size int64, gpu int) (r *device.Reservation, page int64) {
	r = own(c, must(c.dev.Reserve(c.ctx, size, device.ReserveParams{GPU: gpu})))
	return r, r.PageSize()
}

// fewPages holds some pages of the default size.
const fewPages = 16 << 20

// A kernel works across the seams between pages.
func virtualGrows(c *env) {
	r, page := c.reserve(1<<30, 0)
	address := must(r.Buffer().Address())
	equal("the bytes in use with nothing mapped", c.inUse(), 0)
	ok(r.Map(c.ctx, 0, page))
	var contents [][]byte
	for i := int64(1); i < 4; i++ {
		ok(r.Map(c.ctx, i*page, page))
		seam, data := part(r.Buffer(), i*page-100, 200), c.noise(200)
		c.wait(c.invertBuffer(seam, c.update(c.queue, seam, data)))
		contents = append(contents, inverted(data))
	}
	for i, want := range contents {
		c.holds(part(r.Buffer(), int64(i+1)*page-100, 200), want)
	}
	equal("the address", must(r.Buffer().Address()), address)
	equal("the bytes in use", c.inUse(), 4*page)
	found, offset, err := c.dev.Lookup(address + uint64(page))
	expect(found == r.Buffer() && offset == page, "the second page was looked up at offset %d, with the error %v", offset, err)
}

func virtualPartialUnmap(c *env) {
	r, page := c.reserve(fewPages, 0)
	word := func(i int64) *buffer.Buffer { return part(r.Buffer(), i*page, 4) }
	ok(r.Map(c.ctx, 0, 3*page))
	c.wait(c.fill(c.queue, word(0), 10), c.fill(c.queue, word(1), 11), c.fill(c.queue, word(2), 12))
	ok(r.Unmap(c.ctx, page, page))
	equal("the bytes in use", c.inUse(), 2*page)
	refused(c.queue.Fill(c.ctx, device.Order{}, part(r.Buffer(), page-4, 8), command.Pattern{}), hal.ErrState)
	ok(r.Map(c.ctx, page, page))
	c.wait(c.fill(c.queue, word(1), 21))
	for i, want := range []uint32{10, 21, 12} {
		c.holdsWords(word(int64(i)), want)
	}
}

// A runtime may be unable to make a page read-only, and then says so.
func virtualProtect(c *env) {
	r, page := c.reserve(fewPages, 0)
	ok(r.Map(c.ctx, 0, 2*page))
	first, second, result := part(r.Buffer(), 0, 4), part(r.Buffer(), page, 4), c.words(0)
	c.wait(c.fill(c.queue, first, 5))
	err := r.Protect(c.ctx, 0, page, hal.ReadOnly)
	if !c.dev.Supports(hal.CapReadOnlyPages) {
		refused(err, hal.ErrUnsupported)
	} else {
		ok(err)
		refused(c.queue.Fill(c.ctx, device.Order{}, first, command.Pattern{}), hal.ErrReadOnly)
	}
	c.wait(c.dispatch(c.queue, c.affine(result, first, 2, 0)))
	c.holdsWords(result, 10)

	ok(r.Protect(c.ctx, 0, page, hal.NoAccess))
	refused(c.queue.Copy(c.ctx, device.Order{}, result, first), hal.ErrState)
	c.wait(c.fill(c.queue, second, 6))
	ok(r.Protect(c.ctx, 0, 2*page, hal.ReadWrite))
	c.wait(c.dispatch(c.queue, c.affine(first, first, 3, 0)))
	c.holdsWords(first, 15)
	c.holdsWords(second, 6)
}

func virtualWaitsForWork(c *env) {
	r, page := c.reserve(fewPages, 0)
	for _, takeAway := range []func() error{func() error { return r.Unmap(c.ctx, 0, page) }, r.Close} {
		ok(r.Map(c.ctx, 0, page))
		word, result := part(r.Buffer(), 0, 4), c.words(0)
		c.wait(c.fill(c.queue, word, 3))
		s := c.newStream()
		ok(c.encode(s, c.slow(result, word)))
		ok(takeAway())
		ok(s.Sync(c.ctx))
		c.holdsWords(result, slowly(3))
	}
}

// haltingFile stops in its second slot, between two signals.
type haltingFile struct {
	memoryFile
	c              *env
	halted, resume semaphore.Point
}

func (f haltingFile) halt(offset int64) {
	if offset == stagingSlotBytes {
		signal(f.halted)
		f.c.wait(f.resume)
	}
}

func (f haltingFile) ReadAt(p []byte, offset int64) (int, error) {
	f.halt(offset)
	return f.memoryFile.ReadAt(p, offset)
}

func (f haltingFile) WriteAt(p []byte, offset int64) (int, error) {
	f.halt(offset)
	return f.memoryFile.WriteAt(p, offset)
}

// A transfer that is half done keeps its own pages, and holds up no others.
func virtualWaitsForTransfers(c *env) {
	const size = 2 * stagingBytes
	r, page := c.reserve(fewPages, 0)
	ok(r.Map(c.ctx, page, page))
	b, word := part(r.Buffer(), page, size), part(r.Buffer(), 0, 4)
	interrupt := func(f haltingFile, done semaphore.Point, takeAway func(context.Context) error) {
		c.wait(f.halted)
		refused(takeAway(c.briefly()), context.DeadlineExceeded)
		taken := make(chan error, 1)
		c.spawn(func() { taken <- takeAway(c.ctx) })
		c.blocked(taken)
		ok(r.Map(c.ctx, 0, page))
		c.write(word, bytesOf[uint32](7))
		c.holdsWords(word, 7)
		ok(r.Unmap(c.ctx, 0, page))
		signal(f.resume)
		ok(receive(c, taken))
		c.wait(done)
	}
	in, out := haltingFile{c.noise(size), c, point(), point()}, haltingFile{make([]byte, size), c, point(), point()}
	interrupt(in, c.readFile(b, in, 0), func(ctx context.Context) error { return r.Protect(ctx, page, page, hal.NoAccess) })
	ok(r.Protect(c.ctx, page, page, hal.ReadWrite))
	interrupt(out, c.writeFile(out, 0, b), func(ctx context.Context) error { return r.Unmap(ctx, page, page) })
	same(out.memoryFile, in.memoryFile)
}

// A file's transfer whose pages go while it waits fails, and the device lives.
func virtualLateTransfer(c *env) {
	r, page := c.reserve(fewPages, 0)
	ok(r.Map(c.ctx, 0, page))
	word, gate := part(r.Buffer(), 0, 4), point()
	read, written := c.readFile(word, memoryFile{1, 2, 3, 4}, 0, gate), c.writeFile(make(memoryFile, 4), 0, word, gate)
	ok(r.Unmap(c.ctx, 0, page))
	signal(gate)
	refused(read.Wait(c.ctx), hal.ErrState)
	refused(written.Wait(c.ctx), hal.ErrState)
	c.holdsWords(c.words(5), 5)
}

// A map that fails shows neither in the statistics nor in its own error's sizes.
func virtualAllOrNone(c *env) {
	total := c.info.GPUs[0].Memory
	r, page := c.reserve(min(total, mostToExhaust), 0)
	cancelled, cancel := context.WithCancel(c.ctx)
	cancel()
	refused(r.Map(cancelled, 0, page), context.Canceled)
	ok(r.Map(c.ctx, 0, page))
	if total > mostToExhaust {
		c.note("the GPU has more than 1 GiB, so its memory was not filled")
		return
	}
	c.allocate(2*page, onDevice)
	err := r.Map(c.ctx, page, r.Buffer().Len()-page)
	sizes, typed := errors.AsType[*hal.OutOfMemoryError](err)
	expect(typed && sizes.InUse == 3*page && sizes.Free > 0, "got the error %v, with %d bytes in use", err, 3*page)
	equal("the most bytes in use", c.dev.MemoryStats().GPUs[0].PeakInUse, 3*page)
	ok(r.Map(c.ctx, page, page))
}

// A library hands back a view of the cache, which still knows its pages.
func virtualImport(c *env) {
	r, page := c.reserve(fewPages, 0)
	ok(r.Map(c.ctx, page, page))
	view := part(r.Buffer(), 2*page-4, 8)
	b := c.imported(c.export(view, export.DevicePointer, 0).Descriptor)
	refused(c.queue.Fill(c.ctx, device.Order{}, b, command.Pattern{}), hal.ErrState)
	c.write(b, bytesOf[uint32](6))
	c.holdsWords(part(view, 0, 4), 6)
}

func virtualErrors(c *env) {
	refused(errorOf(c.dev.Reserve(c.ctx, 0, device.ReserveParams{})), hal.ErrOutOfRange)
	refused(errorOf(c.dev.Reserve(c.ctx, 1, device.ReserveParams{PageSize: 1000})), hal.ErrInvalidArgument)
	r, page := c.reserve(fewPages-1, 0)
	equal("the length modulo the page size", r.Buffer().Len()%page, 0)
	ok(r.Map(c.ctx, page, page))
	refused(r.Map(c.ctx, 0, 2*page), hal.ErrState)
	refused(r.Unmap(c.ctx, 0, 2*page), hal.ErrState)
	refused(r.Protect(c.ctx, 0, page, hal.NoAccess), hal.ErrState)
	refused(r.Protect(c.ctx, page, page, 99), hal.ErrInvalidArgument)
	refused(r.Map(c.ctx, 1, page), hal.ErrInvalidArgument)
	refused(r.Map(c.ctx, r.Buffer().Len(), page), hal.ErrOutOfRange)
	equal("the bytes in use", c.inUse(), page)
	rows := command.Rect{Width: 4, Rows: 2, TargetPitch: 4, SourcePitch: 4}
	for _, transfer := range []func(e command.Encoder, target, source *buffer.Buffer) error{
		func(e command.Encoder, target, source *buffer.Buffer) error { return e.Copy(c.ctx, target, source) },
		func(e command.Encoder, target, source *buffer.Buffer) error {
			return e.CopyRect(c.ctx, target, source, rows)
		},
	} {
		s, halfMapped, other := c.newStream(), part(r.Buffer(), 2*page-4, 8), c.words(0, 0)
		list := c.recordSlots(func(e command.Encoder, b buffers) { ok(transfer(e, b[0], b[1])) }, 8, 8)
		refused(transfer(s, halfMapped, other), hal.ErrState)
		refused(s.Execute(c.ctx, list, halfMapped, other), hal.ErrState)
		refused(s.Execute(c.ctx, list, other, halfMapped), hal.ErrState)
	}
	ok(r.Close())
	refused(r.Map(c.ctx, 0, page), hal.ErrClosed)
}
