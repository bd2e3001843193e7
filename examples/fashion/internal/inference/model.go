// Package inference runs the model on a device. It is the part to copy: the
// weights stream from their file into tensors, the forward pass is recorded
// once, and each batch replays it with buffers of its own.
package inference

import (
	"context"
	"errors"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/examples/fashion/internal/mlp"
	"github.com/gohal/gohal/examples/fashion/internal/mnist"
	"github.com/gohal/gohal/semaphore"
	"github.com/gohal/gohal/weights"
)

// batchImages is how many images one replay classifies.
const batchImages = 100

// Model is a network on a device. Its batches share their scratch memory, which
// is safe because they all go through one stream.
type Model struct {
	dev     *device.Device
	stream  *device.Stream
	forward *command.List
}

// Load puts a saved network on a device. The file may be closed on return.
func Load(ctx context.Context, dev *device.Device, file mlp.File) (_ *Model, err error) {
	stream, err := dev.NewStream()
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, stream.Close())
		}
	}()

	// The list will keep alive all that it uses, so the rest is closed on return.
	tensors, err := file.LoadAll(ctx, stream, weights.LoadOptions{})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, tensors.Close()) }()
	exe, err := dev.Load(ctx, kernelsFor(dev))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, exe.Close()) }()
	forward, err := recordForward(ctx, dev, exe, file.Layers, tensors)
	if err != nil {
		return nil, err
	}
	return &Model{dev, stream, forward}, nil
}

// Close frees the model's memory, once its work has ended.
func (m *Model) Close() error {
	return errors.Join(m.forward.Close(), m.stream.Close())
}

// Classify returns the class of each image. After each batch it calls progress
// with the number of images that are done.
func (m *Model) Classify(ctx context.Context, images []byte, progress func(done int)) (_ []byte, err error) {
	count := len(images) / mnist.Pixels
	batches := groupsOf(batchImages, count)
	input, err := m.dev.Allocate(ctx, int64(batches)*batchImages*mnist.Pixels, buffer.Params{Name: "images"})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, input.Close()) }()
	output, err := m.dev.Allocate(ctx, int64(batches)*batchImages, buffer.Params{Name: "classes"})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, output.Close()) }()

	// The last batch may end in blank images, whose classes are never read.
	if err := m.stream.Fill(ctx, input, command.Repeat(uint8(0))); err != nil {
		return nil, err
	}
	if err := device.Write(ctx, m.stream, input, images); err != nil {
		return nil, err
	}
	// Submit every batch before waiting for any, so that the device never idles.
	ends := make([]semaphore.Point, batches)
	for i := range ends {
		if ends[i], err = m.submit(ctx, input, output, int64(i)*batchImages); err != nil {
			return nil, err
		}
	}
	for i, end := range ends {
		if err := end.Wait(ctx); err != nil {
			return nil, err
		}
		progress(min((i+1)*batchImages, count))
	}
	classes := make([]byte, count)
	if err := device.Read(ctx, m.stream, output, classes); err != nil {
		return nil, err
	}
	return classes, nil
}

// submit replays the forward pass on the batch that starts at an image, and
// returns the point at which it has ended.
func (m *Model) submit(ctx context.Context, input, output *buffer.Buffer, first int64) (semaphore.Point, error) {
	pixels, err := input.Subspan(first*mnist.Pixels, batchImages*mnist.Pixels)
	if err != nil {
		return semaphore.Point{}, err
	}
	classes, err := output.Subspan(first, batchImages)
	if err != nil {
		return semaphore.Point{}, err
	}
	if err := m.stream.Execute(ctx, m.forward, pixels, classes); err != nil {
		return semaphore.Point{}, err
	}
	return m.stream.Mark(ctx)
}

// groupsOf returns how many groups of a size it takes to hold n things.
func groupsOf(size, n int) int { return (n + size - 1) / size }
