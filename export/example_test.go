package export_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/device"
	_ "github.com/gohal/gohal/driver/local"
	"github.com/gohal/gohal/export"
	"github.com/gohal/gohal/hal"
)

// A subspan exports its own bytes, and the handle outlives the buffer.
func Example() {
	ctx := context.Background()
	dev := must(device.Open(ctx, "local"))
	defer func() { check(dev.Close()) }()
	whole := must(dev.Allocate(ctx, 11, buffer.Params{Type: hal.HostPinned}))
	stream := must(dev.NewStream())
	check(device.Write(ctx, stream, whole, []byte("hello world")))
	check(stream.Sync(ctx))

	handle := must(export.Buffer(must(whole.Subspan(6, 5)), export.HostPointer, 0))
	defer func() { check(handle.Release()) }()
	check(whole.Close())
	fmt.Printf("%d %s\n", handle.Length, handle.Host)
	// Output: 5 world
}

func ExampleType_Check() {
	dev := must(device.Open(context.Background(), "local"))
	defer func() { check(dev.Close()) }()
	fmt.Println(dev.Exportable(buffer.Params{}))
	fmt.Println(errors.Is(export.HostPointer.Check(dev.Info(), buffer.Params{}), hal.ErrMemoryType))
	// Output:
	// [device-pointer] <nil>
	// true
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
