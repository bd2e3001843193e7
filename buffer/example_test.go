package buffer_test

import (
	"context"
	"fmt"
	"log"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	_ "github.com/gohal/gohal/driver/local"
	"github.com/gohal/gohal/hal"
)

// Pinned memory is a Go slice and a device buffer at once.
func Example() {
	ctx := context.Background()
	dev := must(device.Open(ctx, "local"))
	defer func() { check(dev.Close()) }()

	pinned := must(dev.Allocate(ctx, 4*4, buffer.Params{Type: hal.HostPinned}))
	mapping := must(pinned.Map())
	defer func() { check(mapping.Close()) }()
	values := must(buffer.View[float32](mapping))
	copy(values, []float32{1, 2, 3, 4})

	stream := must(dev.NewStream())
	check(stream.Fill(ctx, must(pinned.Subspan(8, 8)), command.Repeat(float32(0.5))))
	check(stream.Sync(ctx))
	fmt.Println(values)
	// Output: [1 2 0.5 0.5]
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}
