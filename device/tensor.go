package device

import (
	"context"
	"errors"
	"fmt"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/export"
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

// ForeignTensor is a tensor that another library owns, such as a *Managed of
// package [github.com/gohal/gohal/export/dlpack]. Others may implement it.
type ForeignTensor interface {
	// Dense describes the tensor, or fails if it is not dense and row-major.
	Dense() (memory export.Descriptor, element hal.ElementType, shape []int, err error)
	// Delete gives the tensor back to its library.
	Delete()
}

// ImportTensor is [Device.Import] for a tensor, which it takes over. It is deleted
// when the result is closed and its last use has ended, or at once if it has no
// elements. After an error it is still the caller's to delete.
func (d *Device) ImportTensor(ctx context.Context, from ForeignTensor) (*buffer.Tensor, error) {
	if d.isNil() {
		return nil, failed("import", errNilDevice)
	}
	if from == nil {
		return nil, fmt.Errorf("import: %w: the tensor is nil", hal.ErrInvalidArgument)
	}
	memory, element, shape, err := from.Dense()
	if err != nil {
		return nil, failed("import", err)
	}
	size, err := element.Size(shape...)
	if err != nil {
		return nil, failed("import", err)
	}
	if memory.Type == export.HostPointer {
		memory.Length = int64(len(memory.Host))
	}
	// Once it is imported, closing the buffer would delete the tensor, so check first.
	if memory.Length != size {
		return nil, fmt.Errorf("import: %w: %v%v takes %d bytes, and its memory has %d", hal.ErrInvalidArgument, element, shape, size, memory.Length)
	}
	if size == 0 {
		t, err := d.AllocateTensor(ctx, element, shape...)
		if err == nil {
			from.Delete()
		}
		return t, err
	}
	b, err := d.Import(ctx, memory, ImportParams{Released: from.Delete})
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
	case wanted == hal.Float32 && stored.IsFloat() && stored.Bits() < wanted.Bits():
		return readWidened[T](ctx, s, t)
	}
	return nil, fmt.Errorf("read: %w: the tensor is %v, and cannot be read as %T", hal.ErrInvalidArgument, t, *new(T))
}

// readWidened reads narrow floats. T is float32, or a type defined as it.
func readWidened[T buffer.Element](ctx context.Context, s *Stream, t *buffer.Tensor) ([]T, error) {
	if t.Len() == 0 {
		return readAll[T](ctx, s, t.Buffer())
	}
	data, err := readAll[byte](ctx, s, t.Buffer())
	if err != nil {
		return nil, err
	}
	wide, err := buffer.DecodeFloats[float32](t.Type(), data)
	if err != nil {
		return nil, failed("read", err)
	}
	// The unused bits of the last byte may have decoded as one more element.
	values, _ := raw.Slice[T](raw.Bytes(wide[:t.Len()]))
	return values, nil
}

func readAll[T buffer.Element](ctx context.Context, s *Stream, source *buffer.Buffer) ([]T, error) {
	if err := s.base().check(); err != nil {
		return nil, failed("read", err)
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
