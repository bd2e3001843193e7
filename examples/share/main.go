// Share lends single rows of a matrix on a GPU to other code, without copying:
// one as a bare device pointer, and one as a DLPack tensor.
//
// It uses the device that GOHAL_DEVICE names, or else a virtual GPU.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/device"
	_ "github.com/gohal/gohal/driver/amdgpu"
	_ "github.com/gohal/gohal/driver/vgpu"
	"github.com/gohal/gohal/export"
	"github.com/gohal/gohal/export/dlpack"
)

const (
	columns  = 3
	rowBytes = 4 * columns
)

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "share:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer) (err error) {
	dev, err := device.Open(ctx, cmp.Or(os.Getenv("GOHAL_DEVICE"), "vgpu://gfx942"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dev.Close()) }()
	other, err := newLibrary(ctx, dev)
	if err != nil {
		return err
	}

	matrix, err := device.Upload(ctx, dev, []int32{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12})
	if err != nil {
		return err
	}
	if err := lendPointer(ctx, other, matrix, 1); err != nil {
		return err
	}
	if err := lendTensor(ctx, other, matrix, 3); err != nil {
		return err
	}
	values, err := device.Download[int32](ctx, dev, matrix)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "%v\nOther code negated rows 1 and 3 in place:\n", dev)
	for row := range slices.Chunk(values, columns) {
		fmt.Fprintln(out, row)
	}
	return nil
}

// lendPointer keeps the memory alive with a handle, which the lender releases.
func lendPointer(ctx context.Context, other *library, matrix *buffer.Buffer, index int64) error {
	row, err := matrix.Subspan(index*rowBytes, rowBytes)
	if err != nil {
		return err
	}
	handle, err := export.Buffer(row, export.DevicePointer, 0)
	if err != nil {
		return err
	}
	err = other.negatePointer(ctx, handle.Address, columns)
	return errors.Join(err, handle.Release())
}

// lendTensor keeps the memory alive with a tensor, which the borrower deletes.
func lendTensor(ctx context.Context, other *library, matrix *buffer.Buffer, index int64) error {
	row, err := matrix.Subspan(index*rowBytes, rowBytes)
	if err != nil {
		return err
	}
	tensor, err := dlpack.Export(row, dlpack.Layout{Type: dlpack.Int32, Shape: []int64{columns}}, dlpack.Params{})
	if err != nil {
		return err
	}
	return other.negateTensor(ctx, tensor.Pointer())
}
