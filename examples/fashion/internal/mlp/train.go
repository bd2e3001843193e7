package mlp

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas32"
	"gonum.org/v1/gonum/floats"

	"github.com/gohal/gohal/examples/fashion/internal/mnist"
)

const batchImages = 50

// Train makes one pass of stochastic gradient descent over the set, in a random
// order, and returns the mean cross-entropy that it met.
func (n *Network) Train(set mnist.Set, rate float32, random *rand.Rand) float64 {
	var loss float64
	for picks := range slices.Chunk(random.Perm(set.Len()), batchImages) {
		var batch mnist.Set
		for _, i := range picks {
			batch.Images = append(batch.Images, set.Slice(i, i+1).Images...)
			batch.Labels = append(batch.Labels, set.Labels[i])
		}
		loss += n.descend(batch, rate)
	}
	return loss / float64(set.Len())
}

// descend takes one step against the gradient of the batch's mean loss, and
// returns its total loss before the step.
func (n *Network) descend(batch mnist.Set, rate float32) float64 {
	activations := n.forward(batch.Images)
	gradient, loss := crossEntropy(activations[len(n.layers)], batch.Labels)
	step := -rate / float32(batch.Len())
	for i, l := range slices.Backward(n.layers) {
		input, outputGradient := activations[i], gradient
		if i > 0 {
			gradient = l.backward(input, outputGradient)
		}
		blas32.Gemm(blas.Trans, blas.NoTrans, step, input, outputGradient, 1, l.weight)
		for row := range slices.Chunk(outputGradient.Data, outputGradient.Cols) {
			blas32.Axpy(step, vector(row), vector(l.bias))
		}
	}
	return loss
}

// backward carries a gradient through the layer and the ReLU that made its input.
func (l layer) backward(input, outputGradient blas32.General) blas32.General {
	gradient := newMatrix(input.Rows, input.Cols)
	blas32.Gemm(blas.NoTrans, blas.Trans, 1, outputGradient, l.weight, 0, gradient)
	for i, v := range input.Data {
		if v == 0 {
			gradient.Data[i] = 0
		}
	}
	return gradient
}

// crossEntropy returns the total loss of the scores' softmax, with its gradient.
func crossEntropy(scores blas32.General, labels []byte) (gradient blas32.General, loss float64) {
	gradient = newMatrix(scores.Rows, scores.Cols)
	logits := make([]float64, scores.Cols)
	for i, label := range labels {
		row := i * scores.Cols
		for j := range logits {
			logits[j] = float64(scores.Data[row+j])
		}
		logSum := floats.LogSumExp(logits)
		for j, logit := range logits {
			gradient.Data[row+j] = float32(math.Exp(logit - logSum))
		}
		gradient.Data[row+int(label)]--
		loss += logSum - logits[label]
	}
	return gradient, loss
}
