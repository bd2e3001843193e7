// Saxpy computes y = a*x + y on a GPU, and checks the result.
//
// It uses the device that GOHAL_DEVICE names, or else the machine's AMD GPU. On
// a machine that has none at all, it says so and takes a virtual one.
package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/driver/amdgpu"
	_ "github.com/gohal/gohal/driver/vgpu"
	"github.com/gohal/gohal/executable"
)

//go:generate go run ../../internal/devtools/kernelgen -targets all -bundle -o saxpy.hipfb saxpy.cl

// image is saxpy.cl, compiled by clang for every AMD GPU.
//
//go:embed saxpy.hipfb
var image []byte

const (
	groups, groupSize = 16, 256
	a                 = float32(2)
)

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "saxpy:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer) (err error) {
	dev, err := open(ctx, out)
	if err != nil {
		return err
	}
	// Closing the device closes everything that it made.
	defer func() { err = errors.Join(err, dev.Close()) }()

	xs, ys := make([]float32, groups*groupSize), make([]float32, groups*groupSize)
	for i := range xs {
		xs[i], ys[i] = float32(i), 1
	}
	if err := saxpy(ctx, dev, xs, ys); err != nil {
		return err
	}
	for i, y := range ys {
		if want := a*xs[i] + 1; y != want {
			return fmt.Errorf("y[%d] is %v, not %v", i, y, want)
		}
	}
	fmt.Fprintf(out, "%v\nAll %d results are right.\n", dev, len(ys))
	return nil
}

func open(ctx context.Context, out io.Writer) (*device.Device, error) {
	if uri := os.Getenv("GOHAL_DEVICE"); uri != "" {
		return device.Open(ctx, uri)
	}
	dev, err := device.Open(ctx, "amdgpu")
	if !errors.Is(err, amdgpu.ErrAbsent) {
		return dev, err
	}
	fmt.Fprintln(out, "This machine has no AMD GPU, so a virtual one is used.")
	return device.Open(ctx, "vgpu://gfx942")
}

func saxpy(ctx context.Context, dev *device.Device, xs, ys []float32) error {
	exe, err := dev.Load(ctx, executable.Bytes(image))
	if err != nil {
		return err
	}
	kernel, err := exe.Function("saxpy")
	if err != nil {
		return err
	}
	x, err := device.Upload(ctx, dev, xs)
	if err != nil {
		return err
	}
	y, err := device.Upload(ctx, dev, ys)
	if err != nil {
		return err
	}
	stream, err := dev.NewStream()
	if err != nil {
		return err
	}
	grid := command.Groups(groups).Size(groupSize)
	if err := stream.Dispatch(ctx, kernel, grid, command.Value(a), command.Buffer(x), command.Buffer(y)); err != nil {
		return err
	}
	return device.Read(ctx, stream, y, ys)
}
