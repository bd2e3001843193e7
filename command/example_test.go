package command_test

import (
	"context"
	"fmt"
	"log"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	_ "github.com/gohal/gohal/driver/local"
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

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}
