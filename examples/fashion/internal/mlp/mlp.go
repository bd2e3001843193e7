// Package mlp is the model on the host: a multilayer perceptron that gonum
// trains and evaluates, and its file. It uses no device.
package mlp

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas32"

	"github.com/gohal/gohal/examples/fashion/internal/mnist"
)

// PixelScale brings a pixel into the range from 0 to 1.
const PixelScale float32 = 1.0 / 255

// Network is a chain of dense layers with a ReLU between them. It takes an image,
// and gives a score to each class.
type Network struct {
	layers []layer
}

// layer maps a row x to x·weight + bias.
type layer struct {
	weight blas32.General
	bias   []float32
}

// New returns an untrained network with hidden layers of the given widths.
func New(random *rand.Rand, hidden ...int) *Network {
	var n Network
	inputs := mnist.Pixels
	for _, outputs := range slices.Concat(hidden, []int{mnist.Classes}) {
		l := newLayer(inputs, outputs)
		spread := math.Sqrt(2 / float64(inputs)) // keeps the variance through a ReLU
		for i := range l.weight.Data {
			l.weight.Data[i] = float32(spread * random.NormFloat64())
		}
		n.layers, inputs = append(n.layers, l), outputs
	}
	return &n
}

func newLayer(inputs, outputs int) layer {
	return layer{newMatrix(inputs, outputs), make([]float32, outputs)}
}

// Classify returns the class with the highest score for each image.
func (n *Network) Classify(images []byte) []byte {
	var classes []byte
	for batch := range slices.Chunk(images, batchImages*mnist.Pixels) {
		scores := n.forward(batch)[len(n.layers)]
		for row := range slices.Chunk(scores.Data, scores.Cols) {
			classes = append(classes, byte(slices.Index(row, slices.Max(row))))
		}
	}
	return classes
}

// forward returns the input of each layer and then the scores, with a row for
// each image.
func (n *Network) forward(images []byte) []blas32.General {
	x := newMatrix(len(images)/mnist.Pixels, mnist.Pixels)
	for i, pixel := range images {
		x.Data[i] = float32(pixel) * PixelScale
	}
	activations := []blas32.General{x}
	for i, l := range n.layers {
		y := matrix(slices.Repeat(l.bias, x.Rows), len(l.bias))
		blas32.Gemm(blas.NoTrans, blas.NoTrans, 1, x, l.weight, 1, y)
		if i < len(n.layers)-1 {
			for j, v := range y.Data {
				y.Data[j] = max(v, 0)
			}
		}
		activations, x = append(activations, y), y
	}
	return activations
}

func newMatrix(rows, cols int) blas32.General {
	return matrix(make([]float32, rows*cols), cols)
}

func matrix(data []float32, cols int) blas32.General {
	return blas32.General{Rows: len(data) / cols, Cols: cols, Stride: cols, Data: data}
}

func vector(data []float32) blas32.Vector {
	return blas32.Vector{N: len(data), Inc: 1, Data: data}
}
