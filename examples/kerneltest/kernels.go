// Package kerneltest shows how to test a kernel with go test, on a machine that
// has no GPU. This file is the code under test; kernels_test.go is the example.
package kerneltest

import (
	"context"
	_ "embed"
	"errors"

	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/executable"
)

//go:generate go run ../../internal/devtools/kernelgen -targets gfx90a,gfx942,gfx950,gfx1030,gfx1100,gfx1151,gfx1201 -bundle -o kernels.hipfb kernels.cl -gline-tables-only -fdebug-compilation-dir=. -mllvm -amdgpu-internalize-symbols

//go:embed kernels.hipfb
var image []byte

const groupSize = 128

// Apply returns what the named kernel of kernels.cl makes of values.
func Apply(ctx context.Context, dev *device.Device, name string, values []float32) (_ []float32, err error) {
	exe, err := dev.Load(ctx, executable.Bytes(image))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, exe.Close()) }()
	kernel, err := exe.FunctionContext(ctx, name)
	if err != nil {
		return nil, err
	}
	buf, err := device.Upload(ctx, dev, values)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, buf.Close()) }()
	stream, err := dev.NewStream()
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, stream.Close()) }()

	grid := command.Groups((len(values) + groupSize - 1) / groupSize).Size(groupSize)
	if err := stream.Dispatch(ctx, kernel, grid, command.Buffer(buf), command.Value(uint32(len(values)))); err != nil {
		return nil, err
	}
	results := make([]float32, len(values))
	return results, device.Read(ctx, stream, buf, results)
}
