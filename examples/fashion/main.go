// Fashion trains a small classifier with gonum, runs it on a device, and checks
// that the device gives gonum's predictions.
//
//	go run ./examples/fashion -weights fashion.safetensors
//	go run ./examples/fashion -weights fashion.safetensors -d vgpu://gfx942 -images 1000 -trace trace.json
//
// The first command trains and saves the weights, and the second finds them. All
// that concerns the device is in internal/inference, and is the same code for the
// CPU and for a GPU.
//
// The data is Fashion-MNIST, by Han Xiao, Kashif Rasul and Roland Vollgraf of
// Zalando Research (MIT licence), from Debian's dataset-fashion-mnist.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"time"

	"github.com/gohal/gohal/device"
	_ "github.com/gohal/gohal/driver/amdgpu"
	_ "github.com/gohal/gohal/driver/cuda"
	_ "github.com/gohal/gohal/driver/local"
	_ "github.com/gohal/gohal/driver/vgpu"
	"github.com/gohal/gohal/examples/fashion/internal/inference"
	"github.com/gohal/gohal/examples/fashion/internal/mlp"
	"github.com/gohal/gohal/examples/fashion/internal/mnist"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/weights"
)

type options struct {
	device, data, weights, trace string
	images                       int
}

func main() {
	var o options
	flag.StringVar(&o.device, "d", cmp.Or(os.Getenv("GOHAL_DEVICE"), "local"), "run on the device at `URI`, such as amdgpu, cuda or vgpu://gfx942")
	flag.StringVar(&o.data, "data", "/usr/share/datasets/fashion-mnist", "read Fashion-MNIST from `FOLDER`")
	flag.IntVar(&o.images, "images", 10_000, "classify the first `N` test images")
	flag.StringVar(&o.weights, "weights", "", "use the safetensors in `FILE`; if there is none, train and save them there")
	flag.StringVar(&o.trace, "trace", "", "print a profile, and write it to `FILE` for Perfetto")
	flag.Parse()
	if flag.NArg() > 0 {
		fmt.Fprintf(os.Stderr, "fashion: unexpected argument %q\n", flag.Arg(0))
		flag.Usage()
		os.Exit(2)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Stdout, o)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "fashion:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer, o options) (err error) {
	test, err := mnist.Load(o.data, mnist.Test)
	if err != nil {
		return err
	}
	if o.images < 1 || o.images > test.Len() {
		return fmt.Errorf("%w: -images is %d, not from 1 to %d", hal.ErrInvalidArgument, o.images, test.Len())
	}
	dev, err := device.Open(ctx, o.device)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dev.Close()) }()
	fmt.Fprintf(out, "Data: Fashion-MNIST, by Zalando Research\nDevice: %v\n", dev)

	if o.weights == "" {
		dir, err := os.MkdirTemp("", "fashion")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		o.weights = filepath.Join(dir, "fashion.safetensors")
	}
	if err := trainIfMissing(ctx, out, o.data, o.weights); err != nil {
		return err
	}
	work := func() error { return evaluate(ctx, out, dev, o.weights, test.Slice(0, o.images)) }
	if o.trace == "" {
		return work()
	}
	if sameFile(o.trace, o.weights) {
		return fmt.Errorf("%w: -trace would overwrite the weights in %s", hal.ErrInvalidArgument, o.weights)
	}
	return trace(ctx, out, dev, o.trace, work)
}

// evaluate classifies the set with the weights at path, on the device and with
// gonum, and compares the two.
func evaluate(ctx context.Context, out io.Writer, dev *device.Device, path string, set mnist.Set) (err error) {
	file, err := weights.Open(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	saved, err := mlp.Check(file)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	reference, err := saved.Read()
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	classes, err := classify(ctx, out, dev, saved, set)
	if err != nil {
		return err
	}
	return report(out, classes, reference.Classify(set.Images), set.Labels)
}

func classify(ctx context.Context, out io.Writer, dev *device.Device, saved mlp.File, set mnist.Set) (_ []byte, err error) {
	model, err := inference.Load(ctx, dev, saved)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, model.Close()) }()

	start := time.Now()
	shown := start
	return model.Classify(ctx, set.Images, func(done int) {
		if done == set.Len() || time.Since(shown) >= time.Second {
			shown = time.Now()
			fmt.Fprintf(out, "Classified %d of %d images in %v\n", done, set.Len(), shown.Sub(start).Round(time.Millisecond))
		}
	})
}

// report prints the accuracy of the device's classes, if they are gonum's.
func report(out io.Writer, classes, gonum, labels []byte) error {
	right := 0
	for i, class := range classes {
		if class != gonum[i] {
			return fmt.Errorf("the device puts image %d in class %d, but gonum in class %d", i, class, gonum[i])
		}
		if class == labels[i] {
			right++
		}
	}
	fmt.Fprintf(out, "All %d predictions are gonum's.\nAccuracy: %.2f%%\n", len(classes), 100*float64(right)/float64(len(classes)))
	return nil
}
