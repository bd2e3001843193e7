package inference

import (
	"context"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/examples/fashion/internal/mlp"
	"github.com/gohal/gohal/examples/fashion/internal/safetensors"
	"github.com/gohal/gohal/hal"
)

// layer is a dense layer whose tensors are subspans of the model's weights.
type layer struct {
	inputs, outputs int
	weight, bias    *buffer.Buffer
}

// footprint is the room that a tensor takes if the next is to be aligned as an
// allocation of its own would be.
func footprint(tensor safetensors.Entry) int64 {
	return groupsOf(hal.Alignment, tensor.Length) * hal.Alignment
}

// weightBytes returns the size of the allocation that streamLayers fills.
func weightBytes(file mlp.File) (total int64) {
	for _, saved := range file.Layers {
		total += footprint(saved.Weight) + footprint(saved.Bias)
	}
	return total
}

// streamLayers cuts weights into tensors and submits a read for each, without
// waiting. However large they are, the host holds only the staging memory.
func streamLayers(ctx context.Context, stream *device.Stream, weights *buffer.Buffer, file mlp.File) ([]layer, error) {
	var used int64
	read := func(tensor safetensors.Entry) (*buffer.Buffer, error) {
		span, err := weights.Subspan(used, tensor.Length)
		if err != nil {
			return nil, err
		}
		used += footprint(tensor)
		return span, stream.ReadFile(ctx, span, file, tensor.Offset)
	}

	var layers []layer
	for _, saved := range file.Layers {
		weight, err := read(saved.Weight)
		if err != nil {
			return nil, err
		}
		bias, err := read(saved.Bias)
		if err != nil {
			return nil, err
		}
		layers = append(layers, layer{saved.Inputs, saved.Outputs, weight, bias})
	}
	return layers, nil
}
