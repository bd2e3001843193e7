package halmodule

import (
	"fmt"
	"io"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/hostmem"
	"github.com/gohal/gohal/internal/iree/vm"
)

// file is constants of the program, to be streamed to a device.
type file struct {
	uncounted
	contents *io.SectionReader
}

func (*file) TypeName() string { return "hal.file" }

func fileFromMemory(c *call) error {
	const accessRead = 1
	_, _, access := required[*gpu](c), c.I64(), c.I32()
	contents := c.section(required[*vm.Buffer](c), c.I64(), c.I64())
	if access&^accessRead != 0 {
		c.fail(refuseFileWrite(c))
	}
	if c.err == nil {
		c.ReturnRef(&file{contents: contents})
	}
	return c.err
}

// refuseFileWrite does as IREE's runtime does, in which a program can open no file for writing.
func refuseFileWrite(*call) error { return fmt.Errorf("a program's files are %w", hal.ErrReadOnly) }

// section returns a part of an argument, to be streamed.
func (c *call) section(b *vm.Buffer, offset, length int64) (part *io.SectionReader) {
	if c.err == nil {
		part, c.err = b.Reader(c.ctx)
	}
	if c.err == nil {
		part, c.err = section(part, offset, length)
	}
	return part
}

func section(r *io.SectionReader, offset, length int64) (*io.SectionReader, error) {
	if length == wholeBuffer {
		length = r.Size() - offset
	}
	if offset < 0 || length < 0 || length > r.Size()-offset {
		return nil, fmt.Errorf("%w: it has %d bytes, and the program needs %d at offset %d", hal.ErrOutOfRange, r.Size(), length, offset)
	}
	return io.NewSectionReader(r, offset, length), nil
}

// contents returns a copy of a part of an argument.
func (c *call) contents(b *vm.Buffer, offset, length int64) []byte {
	part := c.section(b, offset, length)
	if c.err != nil {
		return nil
	}
	var data []byte
	if data, c.err = hostmem.Make[byte](part.Size()); c.err == nil {
		_, c.err = io.ReadFull(part, data)
	}
	return data
}
