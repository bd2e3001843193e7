package inference

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/examples/fashion/internal/mlp"
	"github.com/gohal/gohal/examples/fashion/internal/mnist"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/weights"
)

const (
	groupSize  = 64
	floatBytes = 4
)

// step is one dispatch of the forward pass, whose output has a number of columns.
type step struct {
	name, kernel string
	columns      int
	args         []command.Arg
}

// recordForward records the pass over one batch. An execution binds two slots:
// the batch's pixels, and then its classes.
func recordForward(ctx context.Context, dev *device.Device, exe *executable.Executable, layers []mlp.SavedLayer, tensors weights.Set) (_ *command.List, err error) {
	widest := mnist.Pixels
	for _, l := range layers {
		widest = max(widest, l.Outputs)
	}
	half := int64(widest) * batchImages * floatBytes
	scratch, err := dev.Allocate(ctx, 2*half, buffer.Params{Name: "activations"})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, scratch.Close()) }() // the list keeps it alive
	x, y := command.BufferRange(scratch, 0, half), command.BufferRange(scratch, half, half)

	// Each step reads what the one before it wrote, so they run in order.
	return dev.Record(command.Options{InOrder: true}, func(r *command.Recorder) error {
		pixels, err := r.Slot(batchImages * mnist.Pixels)
		if err != nil {
			return err
		}
		classes, err := r.Slot(batchImages)
		if err != nil {
			return err
		}
		for _, s := range plan(layers, tensors, command.Buffer(pixels), command.Buffer(classes), x, y) {
			if err := s.encode(ctx, r, exe); err != nil {
				return fmt.Errorf("recording %s: %w", s.name, err)
			}
		}
		return nil
	})
}

// plan returns the steps from pixels to classes. The activations go back and
// forth between x and y.
func plan(layers []mlp.SavedLayer, tensors weights.Set, pixels, classes, x, y command.Arg) []step {
	steps := []step{{"input", "to_float", mnist.Pixels, []command.Arg{
		pixels, x, command.Value(uint32(mnist.Pixels)), command.Value(mlp.PixelScale),
	}}}
	for i, l := range layers {
		var least float32 // a ReLU, which the last layer lacks
		if i == len(layers)-1 {
			least = float32(math.Inf(-1))
		}
		steps = append(steps, step{fmt.Sprint("layer", i), "dense", l.Outputs, []command.Arg{
			x, command.Tensor(tensors[l.Weight.Name]), command.Tensor(tensors[l.Bias.Name]), y,
			command.Value(uint32(l.Inputs)), command.Value(uint32(l.Outputs)), command.Value(least),
		}})
		x, y = y, x
	}
	return append(steps, step{"output", "argmax", 1, []command.Arg{
		x, classes, command.Value(uint32(mnist.Classes)),
	}})
}

// encode issues the step in a debug group, which names it in a profile.
func (s step) encode(ctx context.Context, e command.Encoder, exe *executable.Executable) error {
	kernel, err := exe.FunctionContext(ctx, s.kernel)
	if err != nil {
		return err
	}
	grid := command.Groups(groupsOf(groupSize, s.columns), batchImages).Size(groupSize)
	return command.Group(e, s.name, func() error { return e.Dispatch(ctx, kernel, grid, s.args...) })
}
