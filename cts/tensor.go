package cts

import (
	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
)

var tensorCases = topic("tensor", []testCase{
	{name: "slices", run: tensorSlices},
	{name: "scalar", run: tensorScalar},
	{name: "empty", run: tensorEmpty},
	{name: "narrow-floats", run: tensorNarrowFloats},
})

// invertTensor has a kernel set the bytes of out to the inverse of those of in.
func (c *env) invertTensor(s *device.Stream, out, in *buffer.Tensor) {
	ok(c.encode(s, c.invert(command.Tensor(out), command.Tensor(in), in.Buffer().Len())))
}

func tensorSlices(c *env) {
	s, t := c.newStream(), own(c, must(device.UploadTensor(c.ctx, c.dev, []int16{0, 1, 2, 3, 4, 5, 6, 7, 8}, 3, 3)))
	middle := must(t.Slice(1, 2))
	c.invertTensor(s, middle, must(must(t.Reshape(-1)).Slice(6, 9)))
	same(must(device.ReadTensor[int16](c.ctx, s, middle)), []int16{^6, ^7, ^8})
	same(must(device.ReadTensor[int16](c.ctx, s, t)), []int16{0, 1, 2, ^6, ^7, ^8, 6, 7, 8})
}

func tensorScalar(c *env) {
	s, out := c.newStream(), own(c, must(c.dev.AllocateTensor(c.ctx, hal.Int64)))
	c.invertTensor(s, out, own(c, must(device.UploadTensor(c.ctx, c.dev, []int64{41}))))
	same(must(device.ReadTensor[int64](c.ctx, s, out)), []int64{^41})
}

func tensorEmpty(c *env) {
	s, full := c.newStream(), own(c, must(device.UploadTensor(c.ctx, c.dev, []float32{1, 2}, 1, 2)))
	each([]*buffer.Tensor{
		own(c, must(c.dev.AllocateTensor(c.ctx, hal.BFloat16, 3, 0))),
		own(c, must(device.UploadTensor[float32](c.ctx, c.dev, nil, 0, 2))),
		must(full.Slice(1, 1)),
	}, func(empty *buffer.Tensor) {
		// The kernel runs, and has no bytes to invert.
		ok(c.encode(s, c.launch("invert", single, command.Tensor(empty), command.Tensor(empty), command.Value(uint32(0)))))
		equal("the number of elements read", len(must(device.ReadTensor[float32](c.ctx, s, empty))), 0)
	})
	same(must(device.ReadTensor[float32](c.ctx, s, full)), []float32{1, 2})
}

// Three elements leave half a byte of the 4-bit type unused, and room for a
// fourth of the 6-bit one.
func tensorNarrowFloats(c *env) {
	s, values := c.newStream(), []float32{0.5, -3, 6}
	each([]hal.ElementType{hal.Float16, hal.BFloat16, hal.Float8E4M3FNUZ, hal.Float6E3M2FN, hal.Float4E2M1FN}, func(element hal.ElementType) {
		data := inverted(must(buffer.EncodeFloats(element, values)))
		t := must(buffer.NewTensor(c.holding(data, onDevice), element, len(values)))
		c.invertTensor(s, t, t)
		same(must(device.ReadTensor[float32](c.ctx, s, t)), values)
	})
}
