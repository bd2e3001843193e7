package halmodule

import (
	"fmt"

	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/iree/vm"
)

// queueAlloca takes the memory at once, from the device's cache, so it needs no work on a stream.
func queueAlloca(c *call) error {
	o, pool, p, size := c.order(), c.I64(), c.placement(), c.I64()
	if pool != 0 {
		c.fail(&hal.UnsupportedError{Feature: fmt.Sprintf("an alloca from pool %d", pool)})
	}
	if c.err != nil {
		return c.err
	}
	mem, err := c.allocate(&o.gpu.allocator, p, size)
	if err != nil {
		return err
	}
	c.ReturnRef(mem)
	return c.submit(o, nil)
}

// queueBarrier is also a dealloca. A buffer is closed when the program lets go of
// it, which it does next, and the device frees it when its work has ended.
func queueBarrier(c *call) error {
	o := c.order()
	if c.err != nil {
		return c.err
	}
	return c.submit(o, nil)
}

// pattern reads a fill's value and its length.
func (c *call) pattern() command.Pattern {
	switch bits, length := c.I64(), c.I32(); length {
	case 1:
		return command.Repeat(uint8(bits))
	case 2:
		return command.Repeat(uint16(bits))
	case 4:
		return command.Repeat(uint32(bits))
	default:
		c.fail(fmt.Errorf("%w: a fill's pattern has 1, 2 or 4 bytes, not %d", hal.ErrInvalidArgument, length))
		return command.Pattern{}
	}
}

func queueFill(c *call) error {
	o, target, pattern := c.order(), c.span(required[*memory](c), c.I64(), c.I64()), c.pattern()
	if c.err != nil {
		return c.err
	}
	return c.submit(o, func(stream *device.Stream) error { return stream.Fill(c.ctx, target, pattern) })
}

func queueUpdate(c *call) error {
	o, source, from := c.order(), required[*vm.Buffer](c), c.I64()
	target := c.span(required[*memory](c), c.I64(), c.I64())
	data := c.contents(source, from, target.Len())
	if c.err != nil {
		return c.err
	}
	return c.submit(o, func(stream *device.Stream) error { return stream.Update(c.ctx, target, data) })
}

func queueCopy(c *call) error {
	o, from, offset := c.order(), required[*memory](c), c.I64()
	target := c.span(required[*memory](c), c.I64(), c.I64())
	source := c.span(from, offset, target.Len())
	if c.err != nil {
		return c.err
	}
	return c.submit(o, func(stream *device.Stream) error { return stream.Copy(c.ctx, target, source) })
}

func queueRead(c *call) error {
	o, source, offset := c.order(), required[*file](c), c.I64()
	target := c.span(required[*memory](c), c.I64(), c.I64())
	if c.err != nil {
		return c.err
	}
	contents, err := section(source.contents, offset, target.Len())
	if err != nil {
		return fmt.Errorf("the constants: %w", err)
	}
	return c.submit(o, func(stream *device.Stream) error { return stream.ReadFile(c.ctx, target, contents, 0) })
}

func queueExecute(c *call) error { return c.execute(c.order(), optional[*commandBuffer](c), nil) }

func queueExecuteIndirect(c *call) error {
	o, commands, _ := c.order(), optional[*commandBuffer](c), c.I64()
	c.table = c.table[:0]
	for range c.Count() {
		c.table = append(c.table, operand{memory: optional[*memory](c), offset: c.I64(), length: c.I64()})
	}
	defer clear(c.table)
	return c.execute(o, commands, c.table)
}

func (c *call) execute(o order, commands *commandBuffer, table []operand) error {
	switch {
	case c.err != nil:
		return c.err
	case commands == nil:
		return c.submit(o, nil)
	case !commands.finalized:
		return fmt.Errorf("%w: the command buffer is not finalized", hal.ErrState)
	}
	return c.submit(o, func(stream *device.Stream) error { return c.replay(stream, commands, table) })
}
