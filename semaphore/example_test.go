package semaphore_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gohal/gohal/semaphore"
)

func Example() {
	ctx := context.Background()
	frames := semaphore.New(0)
	signalled := make(chan error)
	go func() { signalled <- frames.Signal(3) }()

	// A wait may begin before the signal, and is met by any value from its own on.
	fmt.Println(frames.Wait(ctx, 2), <-signalled)

	frames.Fail(errors.New("the camera is gone"))
	fmt.Println(frames.Wait(ctx, 4))
	// Output:
	// <nil> <nil>
	// the camera is gone
}

func ExamplePoint_Done() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	select {
	case err := <-semaphore.New(0).At(1).Done(ctx):
		fmt.Println("done:", err)
	case <-time.After(time.Millisecond):
		fmt.Println("not yet")
	}
	// Output: not yet
}

func ExampleFence_WaitAny() {
	slow, fast := semaphore.New(0), semaphore.New(1)
	fmt.Println(semaphore.Fence{slow.At(1), fast.At(1)}.WaitAny(context.Background()))
	// Output: 1 <nil>
}
