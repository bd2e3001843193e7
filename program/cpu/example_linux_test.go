//go:build amd64 || arm64

package cpu_test

import (
	"context"
	"fmt"
	"log"

	"github.com/gohal/gohal/device"
	_ "github.com/gohal/gohal/driver/local"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/program"
	_ "github.com/gohal/gohal/program/cpu"
)

// With this package imported, a program that IREE compiled for the CPU runs on local.
func Example() {
	ctx := context.Background()
	dev, err := device.Open(ctx, "local")
	if err != nil {
		log.Panic(err)
	}
	defer dev.Close() //nolint:errcheck // It closes the program's memory and the tensors too.

	p, err := program.Load(ctx, dev, executable.File("../testdata/library.vmfb"))
	if err != nil {
		log.Panic(err)
	}
	defer p.Close() //nolint:errcheck // Its work has ended by then.
	x, err := device.UploadTensor(ctx, dev, []float32{1, 2, 3}, 3)
	if err != nil {
		log.Panic(err)
	}
	results, err := p.Call(ctx, "square", x)
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(device.Download[float32](ctx, dev, results.Tensor(0).Buffer()))
	// Output: [1 4 9] <nil>
}
