package vgpu_test

import (
	"context"
	"fmt"
	"log"

	"github.com/gohal/gohal/device"
	_ "github.com/gohal/gohal/driver/vgpu"
)

func Example() {
	dev, err := device.Open(context.Background(), "vgpu://gfx1100?gpus=2&vram=4GiB")
	if err != nil {
		log.Fatal(err)
	}
	for _, gpu := range dev.Info().GPUs {
		fmt.Println(gpu.Target, gpu.WavefrontSize, gpu.Memory>>30)
	}
	if err := dev.Close(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// gfx1100 32 4
	// gfx1100 32 4
}
