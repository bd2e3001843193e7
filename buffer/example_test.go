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

// A tensor's views share its memory, and need no closing.
func ExampleTensor() {
	ctx := context.Background()
	dev := must(device.Open(ctx, "local"))
	defer func() { check(dev.Close()) }()

	halves := buffer.FromFloat32[buffer.BFloat16]([]float32{1, 2, 3, 4, 5, 3.14159})
	tensor := must(device.UploadTensor(ctx, dev, halves, 6))
	defer func() { check(tensor.Close()) }()

	rows := must(must(tensor.Reshape(-1, 2)).Slice(1, 3))
	fmt.Println(rows, must(device.ReadTensor[float32](ctx, must(dev.NewStream()), rows)))
	// Output: bf16[2 2] [3 4 5 3.140625]
}

// Types of 8 bits and less travel as bytes. This one has no infinity, and ends at 448.
func ExampleEncodeFloats() {
	data := must(buffer.EncodeFloats(hal.Float8E4M3FN, []float32{1, 0.3, 450, 500}))
	fmt.Printf("% x\n", data)
	fmt.Println(must(buffer.DecodeFloats[float32](hal.Float8E4M3FN, data)))
	// Output:
	// 38 2a 7e 7f
	// [1 0.3125 448 NaN]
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
