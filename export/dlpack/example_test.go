package dlpack_test

import (
	"context"
	"fmt"
	"log"

	"github.com/gohal/gohal/device"
	_ "github.com/gohal/gohal/driver/local"
	"github.com/gohal/gohal/export/dlpack"
)

// A tensor goes out as a C pointer and comes back in as one. Usually another
// library stands at one of the two ends.
func Example() {
	ctx := context.Background()
	dev := must(device.Open(ctx, "local"))
	defer func() { check(dev.Close()) }()
	ours := must(device.UploadTensor(ctx, dev, []float32{1, 2, 3, 4, 5, 6}, 2, 3))

	pointer := must(dlpack.ExportTensor(ours, dlpack.Params{})).Pointer()
	check(ours.Close())

	theirs := must(dev.ImportTensor(ctx, dlpack.Versioned(pointer)))
	fmt.Println(theirs, must(device.ReadTensor[float32](ctx, must(dev.NewStream()), theirs)))
	// Output: f32[2 3] [1 2 3 4 5 6]
}

// A buffer and a layout can describe more than a tensor can, such as strides.
func ExampleExport() {
	ctx := context.Background()
	dev := must(device.Open(ctx, "local"))
	defer func() { check(dev.Close()) }()
	whole := must(device.Upload(ctx, dev, []float32{0, 0, 1, 2, 3, 4, 5, 6}))

	layout := dlpack.Layout{Type: dlpack.Float32, Shape: []int64{2, 3}}
	pointer := must(dlpack.Export(must(whole.Subspan(8, 24)), layout, dlpack.Params{})).Pointer()
	check(whole.Close())

	managed := dlpack.Versioned(pointer)
	tensor := must(managed.Tensor())
	imported := must(dev.Import(ctx, tensor.Memory, device.ImportParams{Released: managed.Delete}))
	fmt.Println(tensor.Device.Type, tensor.Type, tensor.Shape, tensor.Strides)
	fmt.Println(must(device.Download[float32](ctx, dev, imported)))
	// Output:
	// cpu float32 [2 3] [3 1]
	// [1 2 3 4 5 6]
}

// Two 4-bit numbers share a byte.
func ExampleLayout_Size() {
	fmt.Println(dlpack.Layout{Type: dlpack.Float4E2M1FN, Shape: []int64{3, 5}}.Size())
	// Output: 8 <nil>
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
