package buffer

import (
	"fmt"
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/seal"
)

// Tensor is a buffer with an element type and a shape, dense and row-major. A
// shape of no axes has one element, and one with an extent of zero has none.
// A tensor never changes, so it is safe for concurrent use.
type Tensor struct {
	buffer  *Buffer
	element hal.ElementType
	shape   []int
}

// NewTensor describes b, which has exactly the tensor's bytes: pass a subspan
// for a part. Closing the tensor closes b.
func NewTensor(b *Buffer, element hal.ElementType, shape ...int) (*Tensor, error) {
	t := &Tensor{buffer: b, element: element, shape: slices.Clone(shape)}
	size, err := element.Size(t.shape...)
	if err == nil {
		err = seal.Open(b).Check()
	}
	if err != nil {
		return nil, fmt.Errorf("tensor: %w", err)
	}
	if size != b.Len() {
		return nil, fmt.Errorf("tensor: %w: %v takes %d bytes, and the buffer has %d", hal.ErrInvalidArgument, t, size, b.Len())
	}
	return t, nil
}

// Buffer returns the tensor's memory.
func (t *Tensor) Buffer() *Buffer {
	if t == nil {
		return nil
	}
	return t.buffer
}

// Type returns the type of the elements.
func (t *Tensor) Type() hal.ElementType {
	if t == nil {
		return 0
	}
	return t.element
}

// Shape returns the extent of each axis, in a new slice.
func (t *Tensor) Shape() []int {
	if t == nil {
		return nil
	}
	return slices.Clone(t.shape)
}

// Len returns the number of elements.
func (t *Tensor) Len() int {
	if t.Buffer() == nil {
		return 0
	}
	return product(t.shape)
}

func product(shape []int) int {
	n := 1
	for _, extent := range shape {
		n *= extent
	}
	return n
}

// String returns the type and the shape, as in "bf16[2 576]".
func (t *Tensor) String() string {
	if t == nil {
		return "a nil tensor"
	}
	return fmt.Sprintf("%v%v", t.element, t.shape)
}

// Reshape returns a view of the same elements in another shape. One extent may
// be -1, for whatever the others leave. Like a subspan, a view owns nothing.
func (t *Tensor) Reshape(shape ...int) (*Tensor, error) {
	view, err := t.reshape(slices.Clone(shape))
	if err != nil {
		return nil, fmt.Errorf("reshape %v to %v: %w", t, shape, err)
	}
	return view, nil
}

func (t *Tensor) reshape(shape []int) (*Tensor, error) {
	whole, err := t.Buffer().Subspan(0, t.Buffer().Len())
	if err != nil {
		return nil, err
	}
	open := slices.Index(shape, -1)
	if open >= 0 {
		shape[open] = 1
	}
	if len(shape) > 0 && slices.Min(shape) < 0 {
		return nil, fmt.Errorf("%w: one extent may be -1, and no other may be negative", hal.ErrInvalidArgument)
	}
	if _, err := t.element.Size(shape...); err != nil {
		return nil, err
	}
	if open >= 0 {
		if product(shape) == 0 {
			return nil, fmt.Errorf("%w: beside an extent of zero, -1 could be any extent", hal.ErrInvalidArgument)
		}
		shape[open] = t.Len() / product(shape)
	}
	if product(shape) != t.Len() {
		return nil, fmt.Errorf("%w: the shape cannot have %d elements", hal.ErrInvalidArgument, t.Len())
	}
	return &Tensor{buffer: whole, element: t.element, shape: shape}, nil
}

// Slice returns a view of the indices from low up to high along the first axis,
// as t[low:high] would. Elements of under 8 bits can be cut only between bytes.
func (t *Tensor) Slice(low, high int) (*Tensor, error) {
	view, err := t.slice(low, high)
	if err != nil {
		return nil, fmt.Errorf("slice %v from %d to %d: %w", t, low, high, err)
	}
	return view, nil
}

func (t *Tensor) slice(low, high int) (*Tensor, error) {
	switch err := seal.Open(t.Buffer()).Check(); {
	case err != nil:
		return nil, err
	case len(t.shape) == 0:
		return nil, fmt.Errorf("%w: a scalar has no axis", hal.ErrInvalidArgument)
	case low < 0 || low > high || high > t.shape[0]:
		return nil, fmt.Errorf("%w: the first axis has %d indices", hal.ErrOutOfRange, t.shape[0])
	}
	rowBits := int64(product(t.shape[1:])) * int64(t.element.Bits())
	start, end := int64(low)*rowBits, int64(high)*rowBits
	// A byte that two slices shared could not be written through either.
	if start%8 != 0 || end%8 != 0 && high != t.shape[0] {
		return nil, fmt.Errorf("%w: an index has %d bits, so the cut would be inside a byte", hal.ErrInvalidArgument, rowBits)
	}
	part, err := t.buffer.Subspan(start/8, (end+7)/8-start/8)
	if err != nil {
		return nil, err
	}
	return &Tensor{buffer: part, element: t.element, shape: slices.Concat([]int{high - low}, t.shape[1:])}, nil
}

// Close closes the tensor's buffer. It is safe twice.
func (t *Tensor) Close() error { return t.Buffer().Close() }
