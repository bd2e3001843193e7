package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"unsafe"

	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/export/dlpack"
)

//go:generate go run ../../internal/devtools/kernelgen -targets all -bundle -o negate.hipfb negate.cl

//go:embed negate.hipfb
var image []byte

// library stands where HIP code or PyTorch would. It never sees the lender's
// buffers, only what C could be given.
type library struct {
	dev    *device.Device
	stream *device.Stream
	kernel *executable.Function
}

func newLibrary(ctx context.Context, dev *device.Device) (*library, error) {
	exe, err := dev.Load(ctx, executable.Bytes(image))
	if err != nil {
		return nil, err
	}
	kernel, err := exe.FunctionContext(ctx, "negate")
	if err != nil {
		return nil, err
	}
	stream, err := dev.NewStream()
	if err != nil {
		return nil, err
	}
	return &library{dev, stream, kernel}, nil
}

// negatePointer negates count int32 at a device address.
func (l *library) negatePointer(ctx context.Context, address uint64, count int) error {
	return l.negate(ctx, command.Pointer(address), count)
}

// negateTensor negates a DLManagedTensorVersioned, and deletes it.
func (l *library) negateTensor(ctx context.Context, pointer unsafe.Pointer) error {
	managed := dlpack.Versioned(pointer)
	tensor, err := managed.Tensor()
	if err == nil && (tensor.Type != dlpack.Int32 || len(tensor.Shape) != 1 || tensor.Strides[0] != 1) {
		err = fmt.Errorf("%v%v is not a contiguous vector of int32", tensor.Type, tensor.Shape)
	}
	if err != nil {
		managed.Delete()
		return err
	}
	values, err := l.dev.Import(ctx, tensor.Memory, device.ImportParams{Released: managed.Delete})
	if err != nil {
		managed.Delete()
		return err
	}
	err = l.negate(ctx, command.Buffer(values), int(tensor.Shape[0]))
	return errors.Join(err, values.Close())
}

// negate waits for its kernel, because neither a pointer nor a tensor orders work.
func (l *library) negate(ctx context.Context, values command.Arg, count int) error {
	if err := l.stream.Dispatch(ctx, l.kernel, command.Groups(count).Size(1), values); err != nil {
		return err
	}
	return l.stream.Sync(ctx)
}
