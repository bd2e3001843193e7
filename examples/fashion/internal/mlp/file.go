package mlp

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/gohal/gohal/examples/fashion/internal/mnist"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/weights"
)

// The limits of a saved network.
const (
	maxLayers = 16
	maxWidth  = 4096
)

// File is a saved network whose weights have not been read yet.
type File struct {
	*weights.File
	Layers []SavedLayer
}

// SavedLayer describes a layer in its file. Weight has a row for each input.
type SavedLayer struct {
	Inputs, Outputs int
	Weight, Bias    weights.Info
}

// Check makes sure that saved holds what [Network.Save] writes: 1 to 16 layers of
// float32, each up to 4,096 wide, that lead from an image to the classes.
func Check(saved *weights.File) (File, error) {
	tensors := make(map[string]weights.Info)
	for _, t := range saved.Tensors() {
		if t.Type != hal.Float32 {
			return File{}, fmt.Errorf("%w: %q is %v; convert it to %v", hal.ErrUnsupported, t.Name, t.Type, hal.Float32)
		}
		tensors[t.Name] = t
	}
	if len(tensors)%2 != 0 || len(tensors) < 2 || len(tensors) > 2*maxLayers {
		return File{}, fmt.Errorf("%w: %d tensors are not a weight and a bias for each of 1 to %d layers",
			hal.ErrIncompatible, len(tensors), maxLayers)
	}
	file, inputs := File{File: saved}, mnist.Pixels
	for i := range len(tensors) / 2 {
		weight, bias := tensors[weightName(i)], tensors[biasName(i)]
		if len(bias.Shape) != 1 || bias.Shape[0] < 1 || bias.Shape[0] > maxWidth ||
			!slices.Equal(weight.Shape, []int{inputs, bias.Shape[0]}) {
			return File{}, fmt.Errorf("%w: %s and %s have the shapes %v and %v, not [%d N] and [N] with N from 1 to %d",
				hal.ErrIncompatible, weightName(i), biasName(i), weight.Shape, bias.Shape, inputs, maxWidth)
		}
		file.Layers = append(file.Layers, SavedLayer{inputs, bias.Shape[0], weight, bias})
		inputs = bias.Shape[0]
	}
	if inputs != mnist.Classes {
		return File{}, fmt.Errorf("%w: the last layer has %d outputs, not %d", hal.ErrIncompatible, inputs, mnist.Classes)
	}
	return file, nil
}

// Read reads the network into the host's memory. Its numbers must be finite.
func (f File) Read() (*Network, error) {
	var n Network
	for i, saved := range f.Layers {
		weight, err := f.readFinite(saved.Weight)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", weightName(i), err)
		}
		bias, err := f.readFinite(saved.Bias)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", biasName(i), err)
		}
		n.layers = append(n.layers, layer{matrix(weight, saved.Outputs), bias})
	}
	return &n, nil
}

func (f File) readFinite(t weights.Info) ([]float32, error) {
	r, err := f.Reader(t.Name)
	if err != nil {
		return nil, err
	}
	values := make([]float32, t.Size/int64(binary.Size(float32(0))))
	if err := binary.Read(r, binary.LittleEndian, values); err != nil {
		return nil, err
	}
	for i, v := range values {
		if math.IsNaN(float64(v)) || math.IsInf(float64(v), 0) {
			return nil, fmt.Errorf("%w: element %d is %v", hal.ErrMalformed, i, v)
		}
	}
	return values, nil
}
