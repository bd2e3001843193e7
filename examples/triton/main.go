// Triton runs the first decoder layer of a Llama-style model, with kernels that
// Triton compiled ahead of time.
//
//	hf download HuggingFaceTB/SmolLM2-135M-Instruct config.json model.safetensors --local-dir smol
//	go run ./examples/triton -d vgpu://gfx942 -model smol 1 4093 198
//
// The arguments are token ids. For each it prints the start of the layer's output.
//
// The kernels are in kernels.py. After a change, or for a chip that has no folder
// in kernels, compile them again. That needs Triton 3.6 or later, and no GPU:
//
//	python kernels.py kernels [CHIP...]
package main

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strconv"

	"github.com/gohal/gohal/device"
	_ "github.com/gohal/gohal/driver/amdgpu"
	_ "github.com/gohal/gohal/driver/cuda"
	_ "github.com/gohal/gohal/driver/vgpu"
	"github.com/gohal/gohal/hal"
)

// kernels is what kernels.py writes.
//
//go:embed kernels
var kernels embed.FS

const usage = `give -model and some token ids. To get a small model:
  hf download HuggingFaceTB/SmolLM2-135M-Instruct config.json model.safetensors --local-dir smol`

func main() {
	uri := flag.String("d", cmp.Or(os.Getenv("GOHAL_DEVICE"), "vgpu://gfx942"), "run on the device at `URI`, such as amdgpu or cuda")
	folder := flag.String("model", "", "read config.json and the safetensors from `FOLDER`")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Stdout, *uri, *folder, flag.Args())
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "triton:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer, uri, folder string, args []string) (err error) {
	if folder == "" || len(args) == 0 {
		return fmt.Errorf("%w: %s", hal.ErrInvalidArgument, usage)
	}
	ids := make([]int, len(args))
	for i, arg := range args {
		if ids[i], err = strconv.Atoi(arg); err != nil {
			return fmt.Errorf("%w: %q is no token id", hal.ErrInvalidArgument, arg)
		}
	}
	dev, err := device.Open(ctx, uri)
	if err != nil {
		return err
	}
	// Closing the device closes everything that it made.
	defer func() { err = errors.Join(err, dev.Close()) }()

	l, err := load(ctx, dev, kernels, folder)
	if err != nil {
		return err
	}
	y, err := l.forward(ctx, ids)
	if err != nil {
		return err
	}
	fmt.Fprintln(out, dev)
	for i, id := range ids {
		fmt.Fprintf(out, "%6d %7.3f\n", id, y[i*l.Hidden:][:8])
	}
	return nil
}
