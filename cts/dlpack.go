package cts

import (
	"errors"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/export/dlpack"
	"github.com/gohal/gohal/hal"
)

var dlpackCases = topic("dlpack", []testCase{
	{name: "subspans", run: dlpackSubspans},
	{name: "host", run: dlpackHost},
	{name: "round-trip", run: dlpackRoundTrip, needs: hal.CapPinHost},
	{name: "tensors", run: dlpackTensors, needs: hal.CapPinHost},
	{name: "deleter", run: dlpackDeleter},
	{name: "read-only", run: dlpackReadOnly, needs: hal.CapPinHost},
	{name: "errors", run: dlpackErrors},
})

func byteTensor(shape ...int64) dlpack.Layout { return dlpack.Layout{Type: dlpack.Uint8, Shape: shape} }

// lend exports all of b's bytes, and returns the tensor as a consumer gets it: by its C pointer.
func (c *env) lend(b *buffer.Buffer, params dlpack.Params) (*dlpack.Managed, dlpack.Tensor) {
	exported := must(dlpack.Export(b, byteTensor(b.Len()), params))
	c.cleanup(func() error { exported.Delete(); return nil })
	wrap := dlpack.Versioned
	if params.Unversioned {
		wrap = dlpack.Unversioned
	}
	consumed := wrap(exported.Pointer())
	tensor := must(consumed.Tensor())
	equal("the tensor's bytes", tensor.Memory.Length, b.Len())
	return consumed, tensor
}

func dlpackSubspans(c *env) {
	each([]dlpack.Params{{}, {Unversioned: true}}, func(params dlpack.Params) {
		whole, want := c.noisy(1000, onDevice)
		_, tensor := c.lend(part(part(whole, 256, 600), 37, 101), params)
		c.invertAt(tensor.Memory.Address, 101)
		copy(want[293:], inverted(want[293:394]))
		c.holds(whole, want)
	})
}

func dlpackHost(c *env) {
	each(c.mappable(), func(params buffer.Params) {
		whole, want := c.noisy(1000, params)
		_, tensor := c.lend(part(whole, 256, 101), dlpack.Params{Device: dlpack.Device{Type: dlpack.CPU}})
		same(tensor.Memory.Host, want[256:357])
		c.aliases(part(whole, 256, 101), tensor.Memory.Host)
	})
}

func dlpackRoundTrip(c *env) {
	c.eachMemory(func(params buffer.Params) {
		whole, want := c.noisy(1000, params)
		_, tensor := c.lend(part(whole, 256, 101), dlpack.Params{})
		c.wait(c.invertBuffer(c.imported(tensor.Memory)))
		copy(want[256:], inverted(want[256:357]))
		c.holds(whole, want)
	})
}

func dlpackTensors(c *env) {
	c.eachMemory(func(params buffer.Params) {
		whole, want := c.noisy(60, params)
		rows := must(must(buffer.NewTensor(whole, hal.BFloat16, 5, 2, 3)).Slice(1, 3))
		exported := must(dlpack.ExportTensor(rows, dlpack.Params{}))
		imported := own(c, must(c.dev.ImportTensor(c.ctx, dlpack.Versioned(exported.Pointer()))))
		equal("the imported tensor", imported.String(), "bf16[2 2 3]")
		c.wait(c.invertBuffer(imported.Buffer()))
		copy(want[12:], inverted(want[12:36]))
		c.holds(whole, want)
		ok(errors.Join(imported.Close(), whole.Close()))
		c.eventually(func() { expect(exported.Pointer() == nil, "closing the import must call the deleter") })
	})
}

func dlpackDeleter(c *env) {
	const size = 512
	b, data := c.noisy(size, onDevice)
	managed, tensor := c.lend(b, dlpack.Params{})
	ok(b.Close())
	c.churn(size, onDevice)
	result := c.allocate(size, pinned)
	c.wait(c.dispatch(c.queue, c.invert(command.Buffer(result), command.Pointer(tensor.Memory.Address), size)))
	c.holds(result, inverted(data))
	c.eventually(func() { equal("the bytes in use before the deleter", c.inUse(), size) })
	managed.Delete()
	c.eventually(func() { equal("the bytes in use after the deleter", c.inUse(), 0) })
}

func dlpackReadOnly(c *env) {
	b := c.words(1, 2).ReadOnly()
	_, tensor := c.lend(b, dlpack.Params{})
	imported := c.imported(tensor.Memory)
	refused(c.queue.Fill(c.ctx, device.Order{}, imported, command.Pattern{}), hal.ErrReadOnly)
	c.holdsWords(imported, 1, 2)
	refused(errorOf(dlpack.Export(b, byteTensor(8), dlpack.Params{Unversioned: true})), hal.ErrReadOnly)
}

func dlpackErrors(c *env) {
	exporting := func(b *buffer.Buffer, shape ...int64) error {
		return errorOf(dlpack.Export(b, byteTensor(shape...), dlpack.Params{}))
	}
	b := c.words(1, 2, 3)
	refused(exporting(part(b, 0, 8), 3, 3), hal.ErrOutOfRange)
	refused(exporting(b, 1<<32, 1<<32), hal.ErrOutOfRange)
	refused(exporting(nil, 1), hal.ErrInvalidArgument)
	ok(b.Close())
	refused(exporting(b, 0), hal.ErrClosed)
	c.eventually(func() { equal("the bytes in use after refused exports", c.inUse(), 0) })
}
