package executable_test

import (
	"context"
	"fmt"
	"log"

	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/driver/local"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
)

// Reflection says how to call a kernel. For a GPU, the source would be
// executable.File("scale.hsaco").
func ExampleFunction_Info() {
	ctx := context.Background()
	dev, err := device.Open(ctx, "local")
	if err != nil {
		log.Fatal(err)
	}
	kernel := local.Kernel("scale", func(*hal.Workgroup) {}, local.ValueParam[float32]("a"), local.BufferParam[float32]("x"))
	exe, err := dev.Load(ctx, executable.Go(kernel))
	if err != nil {
		log.Fatal(err)
	}
	scale, err := exe.Function("scale")
	if err != nil {
		log.Fatal(err)
	}
	for _, p := range scale.Info().Params {
		fmt.Println(p.Name, p.Kind, p.Size)
	}
	if err := dev.Close(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// a value 4
	// x buffer 8
}
