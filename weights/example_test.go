package weights_test

import (
	"context"
	"fmt"
	"log"

	"github.com/gohal/gohal/device"
	_ "github.com/gohal/gohal/driver/local"
	"github.com/gohal/gohal/weights"
)

func Example() {
	ctx := context.Background()
	dev, err := device.Open(ctx, "local")
	if err != nil {
		log.Panic(err)
	}
	defer dev.Close() //nolint:errcheck // It closes the stream and the tensors too.
	stream, err := dev.NewStream()
	if err != nil {
		log.Panic(err)
	}

	file, err := weights.Open("testdata/tiny.safetensors")
	if err != nil {
		log.Panic(err)
	}
	defer file.Close() //nolint:errcheck // It was only read.
	for _, info := range file.Tensors() {
		fmt.Println(info.Name, info.Type, info.Shape)
	}

	model, err := file.LoadAll(ctx, stream, weights.LoadOptions{
		Progress: func(done, total int64) { fmt.Println(done, "of", total, "bytes") },
	})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(device.ReadTensor[float32](ctx, stream, model["bias"]))
	// Output:
	// bias f32 [3]
	// weight bf16 [2 3]
	// 0 of 24 bytes
	// 24 of 24 bytes
	// [0.5 -1 2] <nil>
}
