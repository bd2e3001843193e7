package amdgpu_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/driver/amdgpu"
	_ "github.com/gohal/gohal/driver/local"
)

// A program that can do without a GPU tells a machine that has none from one
// whose GPU needs mending.
func Example() {
	ctx := context.Background()
	dev, err := device.Open(ctx, "amdgpu")
	if err != nil {
		if !errors.Is(err, amdgpu.ErrAbsent) {
			log.Print("the GPU is not used: ", err)
		}
		if dev, err = device.Open(ctx, "local"); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println(dev.TotalMemory() > 0, dev.Close())
	// Output: true <nil>
}
