package local_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/driver/local"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
)

// scale multiplies one workgroup's share of x by a.
func scale(wg *hal.Workgroup) {
	a, x := local.Value[float32](wg, 0), local.Slice[float32](wg, 1)
	first := int(wg.ID[0] * wg.Size[0])
	for i := first; i < min(first+int(wg.Size[0]), len(x)); i++ {
		x[i] *= a
	}
}

func Example() {
	values := []float32{1, 2, 3, 4, 5}
	if err := scaleOnTheCPU(context.Background(), 10, values); err != nil {
		log.Fatal(err)
	}
	fmt.Println(values)
	// Output: [10 20 30 40 50]
}

func scaleOnTheCPU(ctx context.Context, a float32, values []float32) (err error) {
	dev, err := device.Open(ctx, "local")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dev.Close()) }() // closes all that it made

	kernel := local.Kernel("scale", scale, local.ValueParam[float32]("a"), local.BufferParam[float32]("x"))
	exe, err := dev.Load(ctx, executable.Go(kernel))
	if err != nil {
		return err
	}
	function, err := exe.Function("scale")
	if err != nil {
		return err
	}
	x, err := device.Upload(ctx, dev, values)
	if err != nil {
		return err
	}
	stream, err := dev.NewStream()
	if err != nil {
		return err
	}

	const size = 2
	grid := command.Groups((len(values) + size - 1) / size).Size(size)
	if err := stream.Dispatch(ctx, function, grid, command.Value(a), command.Buffer(x)); err != nil {
		return err
	}
	return device.Read(ctx, stream, x, values)
}
