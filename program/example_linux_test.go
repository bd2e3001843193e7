package program_test

import (
	"context"
	"fmt"
	"log"

	"github.com/gohal/gohal/device"
	_ "github.com/gohal/gohal/driver/local"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/program"
	_ "github.com/gohal/gohal/program/cpu"
	"github.com/gohal/gohal/weights"
)

// The program computes x * gain + bias, and takes both from a file of weights.
func Example() {
	ctx := context.Background()
	dev, err := device.Open(ctx, "local")
	if err != nil {
		log.Panic(err)
	}
	defer dev.Close() //nolint:errcheck // It closes the tensors too.

	file, err := weights.Open("testdata/net.irpa")
	if err != nil {
		log.Panic(err)
	}
	defer file.Close() //nolint:errcheck // It was only read.
	p, err := program.Load(ctx, dev, executable.File("testdata/affine.vmfb"), program.WithWeights("net", file))
	if err != nil {
		log.Panic(err)
	}
	defer p.Close() //nolint:errcheck // Its work has ended by then.
	fmt.Println(p.Functions()[0])

	x, err := device.UploadTensor(ctx, dev, []float32{1, 2, 3}, 3)
	if err != nil {
		log.Panic(err)
	}
	results, err := p.Call(ctx, "main", x)
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(device.Download[float32](ctx, dev, results.Tensor(0).Buffer()))
	// Output:
	// main(input0 f32[3]) (output0 f32[3])
	// [2.5 4.5 6.5] <nil>
}
