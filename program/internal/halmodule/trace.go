package halmodule

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/hostmem"
)

// textPerByte is about the most memory that printing takes for each byte of a tensor.
const textPerByte = 32

// viewTrace prints a line for each tensor: the key, the type and the elements.
func viewTrace(c *call) error {
	key := c.bytes()
	var text []byte
	for range c.Count() {
		v := required[*view](c)
		if c.err != nil {
			return c.err
		}
		data, err := hostmem.Make[byte](v.memory.buffer.Len())
		if err == nil {
			err = hostmem.Check(textPerByte * int64(len(data)))
		}
		if err != nil {
			return fmt.Errorf("tracing %v: %w", v, err)
		}
		err = c.onHost(v.memory, func(stream *device.Stream) error { return device.Read(c.ctx, stream, v.memory.buffer, data) })
		if err != nil {
			return err
		}
		text = fmt.Appendf(text, "%s: %v = %s\n", key, v, formatElements(v.element, data))
	}
	if c.err != nil {
		return c.err
	}
	select {
	case c.module.tracing <- struct{}{}:
	case <-c.ctx.Done():
		return c.ctx.Err()
	}
	defer func() { <-c.module.tracing }()
	_, err := c.module.config.Trace.Write(text)
	return err
}

// formatElements gives real numbers in decimal, and anything else as its bytes.
func formatElements(element hal.ElementType, data []byte) string {
	size := element.Bits() / 8
	if element == hal.Float64 {
		if values, err := buffer.DecodeFloats[float64](element, data); err == nil {
			return fmt.Sprint(values)
		}
	} else if values, err := buffer.DecodeFloats[float32](element, data); err == nil {
		return fmt.Sprint(values)
	}
	if size == 0 || size > 8 || !element.IsInteger() && element != hal.Bool {
		return fmt.Sprintf("%#x", data)
	}
	var values []string
	for bytes := range slices.Chunk(data, size) {
		var word [8]byte
		copy(word[:], bytes)
		if bits, unused := binary.LittleEndian.Uint64(word[:]), 64-8*size; element.IsUnsigned() {
			values = append(values, strconv.FormatUint(bits, 10))
		} else {
			values = append(values, strconv.FormatInt(int64(bits<<unused)>>unused, 10))
		}
	}
	return fmt.Sprint(values)
}
