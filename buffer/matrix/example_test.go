package matrix_test

import (
	"context"
	"fmt"
	"log"

	"gonum.org/v1/gonum/mat"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/buffer/matrix"
	"github.com/gohal/gohal/device"
	_ "github.com/gohal/gohal/driver/local"
	"github.com/gohal/gohal/hal"
)

// gonum and the device take turns at the same memory.
func Example() {
	ctx := context.Background()
	dev := must(device.Open(ctx, "local"))
	defer func() { check(dev.Close()) }()
	pinned := must(dev.Allocate(ctx, 2*3*8, buffer.Params{Type: hal.HostPinned}))
	mapping := must(pinned.Map())
	defer func() { check(mapping.Close()) }()

	m := must(matrix.Dense(mapping, matrix.Layout{Rows: 2, Cols: 3}))
	m.SetRow(0, []float64{1, 2, 3})

	stream := must(dev.NewStream())
	check(device.Write(ctx, stream, must(pinned.Subspan(3*8, 3*8)), []float64{4, 5, 6}))
	check(stream.Sync(ctx))
	fmt.Println(mat.Formatted(m))
	// Output:
	// ⎡1  2  3⎤
	// ⎣4  5  6⎦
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
