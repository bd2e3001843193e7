package device

import (
	"context"
	"errors"
	"fmt"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/raw"
	"github.com/gohal/gohal/internal/front/seal"
)

// AllocateTensor returns a tensor on the first GPU, with undefined contents. For
// other [buffer.Params], use [Device.Allocate] and [buffer.NewTensor].
func (d *Device) AllocateTensor(ctx context.Context, element hal.ElementType, shape ...int) (*buffer.Tensor, error) {
	size, err := element.Size(shape...)
	if err != nil {
		return nil, failed("allocate", err)
	}
	b, err := d.Allocate(ctx, size, buffer.Params{})
	if err != nil {
		return nil, err
	}
	return tensorOver(b, element, shape)
}

// UploadTensor is [Upload] for a tensor of T's type. With no shape it is a scalar.
func UploadTensor[T buffer.Element](ctx context.Context, d *Device, values []T, shape ...int) (*buffer.Tensor, error) {
	element := buffer.TypeOf[T]()
	size, err := element.Size(shape...)
	if err != nil {
		return nil, failed("upload", err)
	}
	if count := size / int64(raw.Size[T]()); count != int64(len(values)) {
		return nil, fmt.Errorf("upload: %w: the shape %v has %d elements, and there are %d values", hal.ErrInvalidArgument, shape, count, len(values))
	}
	b, err := Upload(ctx, d, values)
	if err != nil {
		return nil, err
	}
	return tensorOver(b, element, shape)
}

// tensorOver gives a new buffer to a tensor, or closes it.
func tensorOver(b *buffer.Buffer, element hal.ElementType, shape []int) (*buffer.Tensor, error) {
	t, err := buffer.NewTensor(b, element, shape...)
	if err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return t, nil
}

// ReadTensor waits for the stream's work, and returns the elements of t. T is the
// Go type that matches t's, or float32 for any narrower float, which is widened
// exactly. Bool, and types of 8 bits or less, can also be read as their bytes.
func ReadTensor[T buffer.Element](ctx context.Context, s *Stream, t *buffer.Tensor) ([]T, error) {
	stored, wanted := t.Type(), buffer.TypeOf[T]()
	switch err := seal.Open(t.Buffer()).Check(); {
	case err != nil:
		return nil, failed("read", err)
	case stored.Matches(wanted), wanted == hal.Uint8 && stored.Bits() <= 8:
		return readAll[T](ctx, s, t.Buffer())
	}
	return nil, fmt.Errorf("read: %w: the tensor is %v, and cannot be read as %T", hal.ErrInvalidArgument, t, *new(T))
}

func readAll[T buffer.Element](ctx context.Context, s *Stream, source *buffer.Buffer) ([]T, error) {
	if s == nil {
		return nil, failed("read", errNilStream)
	}
	values, err := sliceFor[T](s.submitter.device, source)
	if err != nil {
		return nil, failed("read", err)
	}
	if err := Read(ctx, s, source, values); err != nil {
		return nil, err
	}
	return values, nil
}
