package cts

import (
	"errors"
	"slices"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/export"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/raw"
)

var exportCases = topic("export", []testCase{
	{name: "host-pointer", run: exportHostPointer},
	{name: "device-pointer", run: exportDevicePointer},
	{name: "subspans", run: exportSubspans},
	{name: "errors", run: exportErrors},
	{name: "read-only", run: exportReadOnly},
	{name: "keeps-memory-alive", run: exportKeepsAlive},
	{name: "asked-beforehand", run: exportAskedBeforehand},
	{name: "alloca", run: exportAlloca},
})

func (c *env) export(b *buffer.Buffer, t export.Type, flags export.Flags) *export.Handle {
	h := must(export.Buffer(b, t, flags))
	c.cleanup(h.Release)
	equal("the handle's type", h.Type, t)
	equal("the handle's length", h.Length, b.Len())
	return h
}

// pointer exports b, and returns the address at which kernels find it.
func (c *env) pointer(b *buffer.Buffer) uint64 {
	if b.Params().Type != hal.HostPinned {
		return c.export(b, export.DevicePointer, 0).Address
	}
	c.export(b, export.HostPointer, 0)
	return must(b.Address())
}

// invertAt has a kernel read and write count bytes through a bare address.
func (c *env) invertAt(address uint64, count int64) {
	c.wait(c.dispatch(c.queue, c.invert(command.Pointer(address), command.Pointer(address), count)))
}

func exportHostPointer(c *env) {
	each(c.mappable(), func(params buffer.Params) {
		each([]int64{1, 2, 65, 4096, 2<<20 + 123}, func(size int64) {
			b := c.allocate(size, params)
			h := c.export(b, export.HostPointer, 0)
			equal("the length of the host's memory", int64(len(h.Host)), size)
			equal("the address", h.Address, raw.Address(h.Host))
			data := c.noise(min(size, 200))
			tail := size - int64(len(data))
			copy(h.Host[tail:], data)
			c.invertAt(must(b.Address())+uint64(tail), int64(len(data)))
			same(h.Host[tail:], inverted(data))
		})
	})
}

func exportDevicePointer(c *env) {
	each([]buffer.Params{onDevice, shareable}, func(params buffer.Params) {
		each([]int64{1, 1000}, func(size int64) {
			b, data := c.noisy(size, params)
			h := c.export(b, export.DevicePointer, 0)
			equal("the address", h.Address, must(b.Address()))
			c.invertAt(h.Address, size)
			c.holds(b, inverted(data))
		})
	})
}

func exportSubspans(c *env) {
	c.eachMemory(func(params buffer.Params) {
		whole, want := c.noisy(1000, params)
		outer := part(whole, 256, 600)
		for offset, view := range map[int64]*buffer.Buffer{256: outer, 293: part(outer, 37, 101), 999: part(whole, 999, 1)} {
			s := span{offset, view.Len()}
			address := c.pointer(view)
			equal("the distance from the allocation", address-must(whole.Address()), uint64(offset))
			c.invertAt(address, s.length)
			copy(s.in(want), inverted(s.in(want)))
			c.holds(whole, want)
			if params.Type != hal.DeviceLocal {
				h := c.export(view, export.HostPointer, 0)
				equal("the host's distance from the allocation", h.Address-c.export(whole, export.HostPointer, 0).Address, uint64(offset))
				same(h.Host, s.in(want))
			}
		}
	})
}

// Each mistake has an error of its own, which is none of the others.
func exportErrors(c *env) {
	onGPU, onHost, closed := c.words(0), c.allocate(4, pinned), c.words(0)
	ok(closed.Close())
	mistakes := []struct{ got, want error }{
		{errorOf(export.Buffer(onGPU, export.HostPointer, 0)), hal.ErrMemoryType},
		{errorOf(export.Buffer(onHost, export.DevicePointer, 0)), hal.ErrMemoryType},
		{errorOf(export.Buffer(onGPU, "win32", 0)), hal.ErrHandleType},
		{errorOf(export.Buffer(onGPU, export.DevicePointer, 1<<9)), hal.ErrFlags},
		{errorOf(export.Buffer(closed, export.DevicePointer, 0)), hal.ErrClosed},
		{errorOf(export.Buffer(nil, export.DevicePointer, 0)), hal.ErrInvalidArgument},
		{errorOf(export.Buffer(part(onGPU, 4, 0), export.DevicePointer, 0)), hal.ErrInvalidArgument},
	}
	for _, mistake := range mistakes {
		for _, other := range mistakes {
			expect(errors.Is(mistake.got, other.want) == errors.Is(mistake.want, other.want),
				"got the error %v, want one that matches %q and no other", mistake.got, mistake.want)
		}
	}
}

func exportReadOnly(c *env) {
	b := c.words(1, 2)
	for _, h := range []*export.Handle{c.export(b, export.DevicePointer, export.ReadOnly), c.export(part(b.ReadOnly(), 0, 8), export.DevicePointer, 0)} {
		imported := c.imported(h.Descriptor)
		expect(h.ReadOnly && imported.IsReadOnly(), "a read-only export, or its import, can be written")
		refused(c.queue.Fill(c.ctx, device.Order{}, imported, command.Pattern{}), hal.ErrReadOnly)
		c.holdsWords(imported, 1, 2)
	}
}

// churn gives the memory of anything that was freed too soon to another owner.
func (c *env) churn(size int64, params buffer.Params) {
	ok(c.dev.Trim())
	for range 3 {
		b, _ := c.noisy(size, params)
		defer func() { ok(b.Close()) }()
	}
}

func exportKeepsAlive(c *env) {
	const size = 512
	each([]buffer.Params{onDevice, shareable}, func(params buffer.Params) {
		b, data := c.noisy(size, params)
		h, result := c.export(part(b, 12, 500), export.DevicePointer, 0), c.allocate(500, pinned)
		ok(b.Close())
		c.churn(size, params)
		c.wait(c.dispatch(c.queue, c.invert(command.Buffer(result), command.Pointer(h.Address), 500)))
		c.holds(result, inverted(data[12:]))
		c.eventually(func() { equal("the bytes in use while exported", c.inUse(), size) })
		ok(errors.Join(h.Release(), h.Release()))
		c.eventually(func() { equal("the bytes in use after the release", c.inUse(), 0) })
	})
}

func exportAskedBeforehand(c *env) {
	each(append(c.mappable(), onDevice, shareable), func(params buffer.Params) {
		promised, b := must(c.dev.Exportable(params)), c.allocate(64, params)
		expect(len(promised) > 0, "the memory cannot be exported at all")
		for _, t := range export.Types() {
			h, err := export.Buffer(b, t, 0)
			ok(h.Release())
			expect(slices.Contains(promised, t) == (err == nil), "the types %v were promised, and %v gave the error %v", promised, t, err)
		}
	})
	refused(errorOf(c.dev.Exportable(buffer.Params{Type: 99})), hal.ErrMemoryType)
}

// An exported block is not handed to the next alloca.
func exportAlloca(c *env) {
	gate, result := point(), c.words(0)
	b, ready := c.alloca(c.queue, 256, gate)
	refused(errorOf(export.Buffer(b, export.DevicePointer, 0)), hal.ErrState)
	signal(gate)
	c.wait(c.fill(c.queue, b, 0xf0f0f0f0, ready))
	address := c.pointer(b)
	next, ready := c.alloca(c.queue, 256, c.dealloca(c.queue, b))
	c.wait(c.dispatch(c.queue, c.invert(command.Buffer(result), command.Pointer(address), 4), c.fill(c.queue, next, 0, ready)))
	c.holdsWords(result, 0x0f0f0f0f)
}
