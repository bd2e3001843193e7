package cts

import (
	"errors"
	"os"

	"github.com/gohal/gohal/export"
	"github.com/gohal/gohal/hal"
)

var shareCases = topic("share", []testCase{
	{name: "ipc-subspans", run: shareIPCSubspans, needs: hal.CapIPC},
	{name: "ipc-sizes", run: shareIPCSizes, needs: hal.CapIPC},
	{name: "ipc-outlives-buffer", run: shareIPCOutlives, needs: hal.CapIPC},
	{name: "ipc-errors", run: shareIPCErrors, needs: hal.CapIPC},
	{name: "dma-buf", run: shareDMABuf, needs: hal.CapDMABuf},
	{name: "dma-buf-outlives-export", run: shareDMABufOutlives, needs: hal.CapDMABuf},
	{name: "dma-buf-errors", run: shareDMABufErrors, needs: hal.CapDMABuf},
	{name: "memory-of-its-own", run: shareOwnMemory},
})

// Views of one allocation each carry their own offset and length.
func shareIPCSubspans(c *env) {
	const views, size = 4, 1 << 20
	whole := c.allocate(views*size, shareable)
	var lent []export.Descriptor
	for i := range int64(views) {
		view := part(whole, i*size, size)
		c.wait(c.fill(c.queue, view, uint32(i+1)))
		lent = append(lent, c.export(view, export.IPC, export.ReadOnly).Descriptor)
	}
	for i, seen := range c.showPeer(lent...) {
		same(seen, repeated(uint32(i+1), size))
	}
}

// Runtimes place allocations differently on either side of 2 MiB. The peer reads and writes all of each.
func shareIPCSizes(c *env) {
	var all buffers
	var contents [][]byte
	var lent []export.Descriptor
	for _, size := range []int64{1, 65, 2097152, 2097275, 2267136} {
		b, data := c.noisy(size, shareable)
		all, contents, lent = append(all, b), append(contents, data), append(lent, c.export(b, export.IPC, 0).Descriptor)
	}
	for i, seen := range c.showPeer(lent...) {
		during(all[i].Len(), func() {
			same(seen, contents[i])
			c.holds(all[i], inverted(contents[i]))
		})
	}
}

func shareIPCOutlives(c *env) {
	b, data := c.noisy(1000, shareable)
	h := c.export(part(b, 7, 900), export.IPC, export.ReadOnly)
	ok(b.Close())
	c.churn(1000, shareable)
	same(c.showPeer(h.Descriptor)[0], data[7:907])
}

func shareIPCErrors(c *env) {
	refused(errorOf(export.Buffer(c.words(0), export.IPC, 0)), hal.ErrMemoryType)
	refused(errorOf(export.Buffer(c.allocate(4, pinned), export.IPC, 0)), hal.ErrMemoryType)
	for _, token := range [][]byte{nil, {1}, c.noise(32), c.noise(64), c.noise(5000)} {
		refused(c.importError(export.Descriptor{Type: export.IPC, Token: token, Length: 1}), hal.ErrInvalidArgument, hal.ErrNotFound)
	}
}

// The descriptor addresses the subspan, never the start of its allocation.
func shareDMABuf(c *env) {
	whole, want := c.noisy(4*pageBytes, shareable)
	each([]span{{pageBytes, 2 * pageBytes}, {0, 4 * pageBytes}, {13, 1}}, func(s span) {
		b := c.imported(c.export(s.of(whole), export.DMABuf, 0).Descriptor)
		c.holds(b, s.in(want))
		c.wait(c.invertBuffer(b))
		copy(s.in(want), inverted(s.in(want)))
		c.holds(whole, want)
	})
}

func shareDMABufOutlives(c *env) {
	original, data := c.noisy(pageBytes, shareable)
	h := c.export(original, export.DMABuf, 0)
	b := c.imported(h.Descriptor)
	ok(errors.Join(h.Release(), original.Close()))
	refused(errorOf(h.File.Stat()), os.ErrClosed)
	c.churn(pageBytes, shareable)
	c.holds(b, data)

	h = c.export(c.allocate(pageBytes, shareable), export.DMABuf, 0)
	ok(errors.Join(h.File.Close(), h.Release()))
}

func shareDMABufErrors(c *env) {
	refused(errorOf(export.Buffer(c.words(0), export.DMABuf, 0)), hal.ErrMemoryType)
	from := c.export(c.allocate(pageBytes, shareable), export.DMABuf, 0).Descriptor
	each([]span{{0, 1 << 40}, {1 << 40, 1}, {-1, 1}}, func(s span) {
		from.Offset, from.Length = s.offset, s.length
		refused(c.importError(from), hal.ErrOutOfRange)
	})
	ordinary := c.diskFile(make([]byte, pageBytes))
	refused(c.importError(export.Descriptor{Type: export.DMABuf, File: ordinary, Length: 1}), hal.ErrInvalidArgument)
}

// What another process may have mapped lies beside nothing, and is never cached.
func shareOwnMemory(c *env) {
	reserved := func() int64 { return c.dev.MemoryStats().GPUs[0].Reserved }
	c.allocate(100, onDevice)
	before := reserved()
	first := c.allocate(100, shareable)
	withOne := reserved()
	second := c.allocate(100, shareable)
	expect(before < withOne && withOne < reserved(), "a shareable buffer took no memory from the driver")
	ok(errors.Join(first.Close(), second.Close()))
	equal("the bytes reserved after closing them", reserved(), before)
}
