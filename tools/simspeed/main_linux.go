// Simspeed times one kernel on the virtual GPU, and the same work as a plain Go loop.
// It checks that the two agree, and prints the times as JSON.
//
// Usage:
//
//	simspeed URI KERNEL
//
// It uses only the first release's API, so that its benchmark can build it against any release.
package main

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"syscall"
	"time"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	_ "github.com/gohal/gohal/driver/vgpu"
	"github.com/gohal/gohal/executable"
)

//go:generate go run ../../internal/devtools/kernelgen -targets gfx90a,gfx942,gfx1100 -bundle -o kernels.hipfb kernels.cl

//go:embed kernels.hipfb
var image []byte

// workload is a kernel of kernels.cl with its sizes.
type workload struct {
	kernel     string
	n          int
	a, b, out  int  // the elements of each
	halves     bool // the inputs are 16-bit floats
	grid       command.Grid
	plainGoFor func(n int, a, b []float32, i int) float32 // computes one element
}

var workloads = []workload{
	{"matrix_vector_by_rows", 2048, 2048 * 2048, 2048, 2048, false, command.Groups(2048 / 64).Size(64), matrixVector},
	{"matrix_vector_by_groups", 2048, 2048 * 2048, 2048, 2048, false, command.Groups(2048).Size(64), matrixVector},
	{"tiled_product", 384, 384 * 384, 384 * 384, 384 * 384, false, command.Groups(384/16, 384/16).Size(16, 16), product},
	{"fma_loop", 16384, 8192, 8192, 8192, false, command.Groups(8192 / 256).Size(256), fmaLoop},
	{"half_product", 768, 768 * 768, 768 * 768, 768 * 768, true, command.Groups(768/32, 768/32).Size(64), productByTranspose},
}

func dot(a, b []float32, stride int) (sum float32) {
	for k, x := range a {
		sum += x * b[k*stride]
	}
	return sum
}

func matrixVector(n int, a, x []float32, i int) float32 { return dot(a[i*n:][:n], x, 1) }
func product(n int, a, b []float32, i int) float32      { return dot(a[i/n*n:][:n], b[i%n:], n) }

func productByTranspose(n int, a, b []float32, i int) float32 {
	return dot(a[i/n*n:][:n], b[i%n*n:], 1)
}

func fmaLoop(n int, a, b []float32, i int) (y float32) {
	for range n {
		y = a[i]*y + b[i]
	}
	return y
}

// times is what the program prints.
type times struct{ CPU, Wall, PlainGo time.Duration }

func main() {
	if err := run(context.Background(), os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "simspeed:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	if len(args) != 2 {
		return errors.New("usage: simspeed URI KERNEL")
	}
	for _, w := range workloads {
		if w.kernel != args[1] {
			continue
		}
		t, err := w.measure(ctx, args[0])
		if err != nil {
			return err
		}
		return json.NewEncoder(os.Stdout).Encode(t)
	}
	return fmt.Errorf("no kernel %q", args[1])
}

// upload returns random values between -1 and 1, and a buffer with them.
func (w workload) upload(ctx context.Context, dev *device.Device, random *rand.Rand, count int) ([]float32, *buffer.Buffer, error) {
	values, halves := make([]float32, count), make([]uint16, count)
	for i := range values {
		// A normal half of five binades below 1, which has the same bits as a float but for the exponent's bias.
		sign, magnitude := random.Uint32N(2), 10<<10+random.Uint32N(5<<10)
		values[i], halves[i] = math.Float32frombits(sign<<31|(magnitude+(127-15)<<10)<<13), uint16(sign<<15|magnitude)
	}
	if w.halves {
		b, err := device.Upload(ctx, dev, halves)
		return values, b, err
	}
	b, err := device.Upload(ctx, dev, values)
	return values, b, err
}

func (w workload) measure(ctx context.Context, uri string) (t times, err error) {
	dev, err := device.Open(ctx, uri)
	if err != nil {
		return t, err
	}
	defer func() { err = errors.Join(err, dev.Close()) }()
	exe, err := dev.Load(ctx, executable.Bytes(image))
	if err != nil {
		return t, err
	}
	random, got := rand.New(rand.NewPCG(1, 2)), make([]float32, w.out)
	kernel, errKernel := exe.Function(w.kernel)
	a, bufferA, errA := w.upload(ctx, dev, random, w.a)
	b, bufferB, errB := w.upload(ctx, dev, random, w.b)
	out, errOut := device.Upload(ctx, dev, got)
	stream, errStream := dev.NewStream()
	if err := errors.Join(errKernel, errA, errB, errOut, errStream); err != nil {
		return t, err
	}

	start, startCPU := time.Now(), cpuTime()
	err = stream.Dispatch(ctx, kernel, w.grid, command.Buffer(bufferA), command.Buffer(bufferB), command.Buffer(out), command.Value(uint32(w.n)))
	if err := errors.Join(err, stream.Sync(ctx)); err != nil {
		return t, err
	}
	t.Wall, t.CPU = time.Since(start), cpuTime()-startCPU
	if err := device.Read(ctx, stream, out, got); err != nil {
		return t, err
	}

	want := make([]float32, w.out)
	startCPU = cpuTime()
	for i := range want {
		want[i] = w.plainGoFor(w.n, a, b, i)
	}
	t.PlainGo = cpuTime() - startCPU
	for i, x := range want {
		if !(math.Abs(float64(got[i]-x)) <= 1e-3*max(1, math.Abs(float64(x)))) {
			return t, fmt.Errorf("element %d is %v, not %v", i, got[i], x)
		}
	}
	return t, nil
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
