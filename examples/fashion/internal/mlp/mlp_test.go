package mlp

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/examples/fashion/internal/mnist"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/weights"
)

func seeded() *rand.Rand { return rand.New(rand.NewPCG(1, 2)) }

// stripes returns images whose class is the place of a white stripe.
func stripes(count int) mnist.Set {
	const width = mnist.Pixels / mnist.Classes
	set := mnist.Set{Images: make([]byte, count*mnist.Pixels)}
	for i := range count {
		class := i % mnist.Classes
		copy(set.Images[i*mnist.Pixels+class*width:], bytes.Repeat([]byte{255}, width))
		set.Labels = append(set.Labels, byte(class))
	}
	return set
}

func TestTrainingLearnsAndIsRepeatable(t *testing.T) {
	set := stripes(510)
	train := func() *Network {
		random := seeded()
		n := New(random, 32)
		require.NotEqual(t, set.Labels, n.Classify(set.Images))
		n.Train(set, 0.2, random)
		return n
	}
	n := train()
	assert.Equal(t, set.Labels, n.Classify(set.Images))
	assert.Equal(t, n, train())
}

func TestAStepFollowsTheFiniteDifferencesOfTheLoss(t *testing.T) {
	const delta = 1e-3
	set := stripes(4)
	n, stepped := New(seeded(), 6, 5), New(seeded(), 6, 5)
	stepped.descend(set, 1)
	lossAt := func(parameter *float32, value float32) float64 {
		defer func(old float32) { *parameter = old }(*parameter)
		*parameter = value
		_, loss := crossEntropy(n.forward(set.Images)[len(n.layers)], set.Labels)
		return loss / float64(set.Len())
	}
	check := func(before, after []float32) {
		for i, v := range before {
			// A ReLU's corner may lie on one side, so either slope will do.
			loss, step := lossAt(&before[i], v), float64(v-after[i])
			left, right := (loss-lossAt(&before[i], v-delta))/delta, (lossAt(&before[i], v+delta)-loss)/delta
			assert.Less(t, min(math.Abs(step-left), math.Abs(step-right)), 1e-3, "%v against %v and %v", step, left, right)
		}
	}
	for i, l := range n.layers {
		check(l.weight.Data[:30], stepped.layers[i].weight.Data)
		check(l.bias, stepped.layers[i].bias)
	}
}

func read(data []byte) (*Network, error) {
	saved, err := weights.OpenFS(fstest.MapFS{"saved": {Data: data}}, "saved")
	if err != nil {
		return nil, err
	}
	file, err := Check(saved)
	if err != nil {
		return nil, err
	}
	return file.Read()
}

func TestASavedNetworkComesBack(t *testing.T) {
	n := New(seeded(), 7, 3)
	n.Train(stripes(10), 0.1, seeded())
	var out bytes.Buffer
	require.NoError(t, n.Save(&out))
	got, err := read(out.Bytes())
	require.NoError(t, err)
	assert.Equal(t, n, got)

	n.layers[1].bias[2] = float32(math.NaN())
	out.Reset()
	require.NoError(t, n.Save(&out))
	_, err = read(out.Bytes())
	assert.ErrorIs(t, err, hal.ErrMalformed)
	assert.ErrorContains(t, err, "layers.1.bias")
}

func TestCheckRefusesOtherModels(t *testing.T) {
	dense := func(i, inputs, outputs int) []tensor {
		return []tensor{
			{name: weightName(i), shape: []int{inputs, outputs}, values: make([]float32, inputs*outputs)},
			{name: biasName(i), shape: []int{outputs}, values: make([]float32, outputs)},
		}
	}
	tooDeep := dense(0, mnist.Pixels, 10)
	for i := range maxLayers {
		tooDeep = append(tooDeep, dense(i+1, 10, 10)...)
	}
	for says, tensors := range map[string][]tensor{
		"0 tensors":           nil,
		"1 tensors":           dense(0, mnist.Pixels, 10)[:1],
		"34 tensors":          tooDeep,
		"shapes [] and []":    dense(1, mnist.Pixels, 10),
		"[10 784] and [784]":  dense(0, 10, mnist.Pixels),
		"[784 0] and [0]":     dense(0, mnist.Pixels, 0),
		"not [8 N]":           slices.Concat(dense(0, mnist.Pixels, 8), dense(1, 9, 10)),
		"[1 4097] and [4097]": slices.Concat(dense(0, mnist.Pixels, 1), dense(1, 1, maxWidth+1)),
		"9 outputs":           dense(0, mnist.Pixels, 9),
	} {
		var out bytes.Buffer
		require.NoError(t, writeSafetensors(&out, tensors))
		_, err := read(out.Bytes())
		assert.ErrorIs(t, err, hal.ErrIncompatible, says)
		assert.ErrorContains(t, err, says)
	}
}

func TestCheckRefusesOtherTypes(t *testing.T) {
	var out bytes.Buffer
	require.NoError(t, New(seeded(), 7).Save(&out))
	_, err := read(bytes.Replace(out.Bytes(), []byte("F32"), []byte("I32"), 1))
	assert.ErrorIs(t, err, hal.ErrUnsupported)
	assert.ErrorContains(t, err, `"layers.0.bias" is i32`)
}
