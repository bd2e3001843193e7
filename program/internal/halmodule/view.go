package halmodule

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/iree/vm"
)

// IREE's encodings of a tensor.
const (
	encodingOpaque = 0
	encodingDense  = 1
)

// bindingAlignment is what IREE's kernels assume of every buffer's address.
const bindingAlignment = 64

// view is a tensor of IREE's.
type view struct {
	vm.Count
	memory   *memory
	element  hal.ElementType
	encoding int32
	shape    []int
}

func (*view) TypeName() string { return "hal.buffer_view" }

func (v *view) Release() {
	if last := v.Drop(); last {
		v.memory.Release()
	}
}

func (v *view) String() string { return fmt.Sprintf("%v%v", v.element, v.shape) }

// Import returns a reference to a caller's tensor, as a buffer view or, with bare, as
// its buffer alone. It keeps the memory open. Errors will call the tensor by name.
func (m *Module) Import(t *buffer.Tensor, name string, bare bool) (vm.Ref, error) {
	alignment, err := t.Buffer().Alignment()
	switch {
	case err != nil && !errors.Is(err, hal.ErrState): // An alloca that is still to come has no address yet.
		return nil, err
	case !m.config.Device.Owns(t.Buffer()):
		return nil, fmt.Errorf("%w: it belongs to another device than the program", hal.ErrInvalidArgument)
	case alignment < bindingAlignment && t.Buffer().Len() > 0:
		return nil, fmt.Errorf("%w: it is not aligned to %d bytes, as IREE's kernels assume; copy it to a new tensor",
			hal.ErrInvalidArgument, bindingAlignment)
	}
	owner, err := t.Buffer().Retain()
	if err != nil {
		return nil, err
	}
	mem := m.own(owner)
	if mem.argument = name; bare {
		return mem, nil
	}
	return &view{memory: mem, element: t.Type(), encoding: encodingDense, shape: t.Shape()}, nil
}

// Export returns a new tensor, for the caller to close, of a buffer view or the bytes of a buffer.
func Export(ref vm.Ref) (*buffer.Tensor, error) {
	switch ref := ref.(type) {
	case *view:
		if ref.encoding != encodingDense && ref.encoding != encodingOpaque {
			return nil, &hal.UnsupportedError{Feature: fmt.Sprintf("a tensor with the encoding %#x", ref.encoding)}
		}
		return ref.memory.export(ref.element, ref.shape...)
	case *memory:
		return ref.export(hal.Uint8, int(ref.buffer.Len()))
	case nil:
		return nil, &hal.UnsupportedError{Feature: "null in place of a tensor"}
	}
	return nil, &hal.UnsupportedError{Feature: "a " + ref.TypeName() + " in place of a tensor"}
}

func (m *memory) export(element hal.ElementType, shape ...int) (*buffer.Tensor, error) {
	size, err := element.Size(shape...)
	if err != nil {
		return nil, err
	}
	span, err := m.span(0, size)
	if err != nil {
		return nil, err
	}
	owner, err := span.Retain()
	if err != nil {
		return nil, err
	}
	t, err := buffer.NewTensor(owner, element, shape...)
	if err != nil {
		return nil, errors.Join(err, owner.Close())
	}
	return t, nil
}

// shape reads a list of extents, and appends them to shape.
func (c *call) shape(shape []int) []int {
	count := c.Count()
	shape = slices.Grow(shape, count)
	for range count {
		shape = append(shape, int(c.I64()))
	}
	return shape
}

func viewCreate(c *call) error {
	mem, offset, length := required[*memory](c), c.I64(), c.I64()
	v := &view{element: hal.ElementType(c.I32()), encoding: c.I32(), shape: c.shape(nil)}
	if c.err == nil {
		v.memory, c.err = mem.subspan(offset, length)
	}
	if c.err == nil {
		c.ReturnRef(v)
	}
	return c.err
}

func viewAssert(c *call) error {
	const usualRank = 8
	v, label, element, encoding := required[*view](c), c.bytes(), hal.ElementType(c.I32()), c.I32()
	shape := c.shape(make([]int, 0, usualRank))
	switch {
	case c.err != nil:
		return c.err
	case !v.element.Matches(element) || !slices.Equal(v.shape, shape):
		return fmt.Errorf("%w: %s is %v, and the function takes %v%v", hal.ErrInvalidArgument, v.memory.name(label), v, element, slices.Clone(shape))
	case v.encoding != encodingOpaque && v.encoding != encoding:
		return fmt.Errorf("%w: %s has the encoding %#x, and the function takes %#x", hal.ErrInvalidArgument, v.memory.name(label), v.encoding, encoding)
	}
	return nil
}

func viewBuffer(c *call) error {
	if v := required[*view](c); c.err == nil {
		v.memory.Retain()
		c.ReturnRef(v.memory)
	}
	return c.err
}

func viewDim(c *call) error {
	v, axis := required[*view](c), int(c.I32())
	switch {
	case c.err != nil:
		return c.err
	case axis < 0 || axis >= len(v.shape):
		// A program reads the dynamic extents first, and only then checks the rank.
		return fmt.Errorf("%w: %s is %v, and the function takes a tensor of %d or more axes",
			hal.ErrInvalidArgument, v.memory.name([]byte("tensor")), v, axis+1)
	}
	c.ReturnI64(int64(v.shape[axis]))
	return nil
}

func viewElementType(c *call) error {
	if v := required[*view](c); c.err == nil {
		c.ReturnI32(int32(v.element))
	}
	return c.err
}

func viewEncodingType(c *call) error {
	if v := required[*view](c); c.err == nil {
		c.ReturnI32(v.encoding)
	}
	return c.err
}

func viewRank(c *call) error {
	if v := required[*view](c); c.err == nil {
		c.ReturnI32(int32(len(v.shape)))
	}
	return c.err
}
