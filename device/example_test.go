package device_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	_ "github.com/gohal/gohal/driver/local"
	"github.com/gohal/gohal/semaphore"
)

func Example() {
	ctx := context.Background()
	dev := must(device.Open(ctx, "local")) // or "amdgpu", or "vgpu://gfx942"
	defer func() { check(dev.Close()) }()  // closes all that it made

	values := must(device.Upload(ctx, dev, []int32{1, 2, 3, 4}))
	stream := must(dev.NewStream())
	check(stream.Fill(ctx, must(values.Subspan(4, 8)), command.Repeat(int32(-1))))

	result := make([]int32, 4)
	check(device.Read(ctx, stream, values, result))
	fmt.Println(result)
	// Output: [1 -1 -1 4]
}

// Only semaphores order a queue's work, so it can be submitted in any order.
func ExampleQueue() {
	ctx := context.Background()
	dev := must(device.Open(ctx, "local"))
	defer func() { check(dev.Close()) }()
	queue := must(dev.NewQueue())
	loaded, copied := must(dev.Allocate(ctx, 7, buffer.Params{})), must(dev.Allocate(ctx, 7, buffer.Params{}))

	progress := semaphore.New(0)
	step := func(n uint64) device.Order {
		return device.Order{Wait: semaphore.Fence{progress.At(n - 1)}, Signal: semaphore.Fence{progress.At(n)}}
	}
	check(queue.Copy(ctx, step(2), copied, loaded))
	check(queue.ReadFile(ctx, step(1), loaded, strings.NewReader("header weights"), 7))

	check(progress.Wait(ctx, 2))
	fmt.Printf("%s\n", must(device.Download[byte](ctx, dev, copied)))
	// Output: weights
}

// Scratch memory is allocated and freed in the stream's order, without waiting.
func ExampleStream_Alloca() {
	ctx := context.Background()
	dev := must(device.Open(ctx, "local"))
	defer func() { check(dev.Close()) }()
	stream := must(dev.NewStream())

	for range 100 {
		scratch := must(stream.Alloca(ctx, 1<<20, buffer.Params{}))
		check(stream.Fill(ctx, scratch, command.Pattern{}))
		check(stream.Dealloca(ctx, scratch))
	}
	check(stream.Sync(ctx))
	usage := dev.MemoryStats().GPUs[0]
	fmt.Println(usage.PeakInUse, usage.InUse)
	// Output: 1048576 0
}

func ExampleDevice_Query() {
	dev := must(device.Open(context.Background(), "local"))
	defer func() { check(dev.Close()) }()
	fmt.Println(dev.Query("hal.device.id::loc*"))
	fmt.Println(dev.Query("hal.device::colour"))
	// Output:
	// 1 <nil>
	// 0 query "hal.device::colour": not found on local
}

func ExampleDevice_StartProfile() {
	ctx := context.Background()
	dev := must(device.Open(ctx, "local"))
	defer func() { check(dev.Close()) }()
	stream, cache := must(dev.NewStream()), must(dev.Allocate(ctx, 1024, buffer.Params{}))

	check(dev.StartProfile())
	check(stream.PushGroup("reset"))
	check(stream.Fill(ctx, cache, command.Pattern{}))
	check(stream.PopGroup())
	check(stream.Sync(ctx))
	for _, row := range must(dev.StopProfile(ctx)).Summary() {
		fmt.Println(row.Name, row.Group, row.Count)
	}
	// Output: fill reset 1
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
