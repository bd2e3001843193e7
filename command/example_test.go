package command_test

import (
	"context"
	"fmt"
	"log"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/driver/local"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
)

// swapHalves takes an Encoder, so it can run at once or be recorded.
func swapHalves(ctx context.Context, enc command.Encoder, out, in *buffer.Buffer) error {
	half := in.Len() / 2
	if err := enc.Copy(ctx, must(out.Subspan(0, half)), must(in.Subspan(half, half))); err != nil {
		return err
	}
	return enc.Copy(ctx, must(out.Subspan(half, half)), must(in.Subspan(0, half)))
}

func Example() {
	ctx := context.Background()
	dev := must(device.Open(ctx, "local"))
	defer func() { check(dev.Close()) }()
	stream, out := must(dev.NewStream()), must(dev.Allocate(ctx, 4, buffer.Params{}))
	show := func() {
		text := make([]byte, 4)
		check(device.Read(ctx, stream, out, text))
		fmt.Printf("%s\n", text)
	}

	check(swapHalves(ctx, stream, out, must(device.Upload(ctx, dev, []byte("abcd")))))
	show()

	// Record it once with a slot for the input, and replay it with others.
	list := must(dev.Record(command.Options{}, func(r *command.Recorder) error {
		return swapHalves(ctx, r, out, must(r.Slot(4)))
	}))
	for _, text := range []string{"1234", "wxyz"} {
		check(stream.Execute(ctx, list, must(device.Upload(ctx, dev, []byte(text)))))
		show()
	}
	// Output:
	// cdab
	// 3412
	// yzwx
}

// A scalar slot takes another value at each execution.
func ExampleScalar() {
	ctx := context.Background()
	dev := must(device.Open(ctx, "local"))
	defer func() { check(dev.Close()) }()
	step := must(must(dev.Load(ctx, executable.Go(local.Kernel("step", func(wg *hal.Workgroup) {
		local.Slice[byte](wg, 0)[local.Value[int32](wg, 1)] = '#'
	}, local.BufferParam[byte]("cache"), local.ValueParam[int32]("pos"))))).Function("step"))

	list := must(dev.Capture(func(r *command.Recorder) error {
		cache, pos := must(r.Slot(5)), must(command.Scalar[int32](r))
		return r.Dispatch(ctx, step, command.Groups(1).Size(1), command.Buffer(cache), pos)
	}))
	stream, text := must(dev.NewStream()), []byte(".....")
	cache := must(device.Upload(ctx, dev, text))
	for _, pos := range []int32{0, 3} {
		check(stream.ExecuteArgs(ctx, list, command.Buffer(cache), command.Value(pos)))
	}
	check(device.Read(ctx, stream, cache, text))
	fmt.Printf("%s\n", text)
	// Output: #..#.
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
