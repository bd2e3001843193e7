package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// The sizes of the model. The first two are also in decoder.cl.
const (
	width     = 32
	alphabet  = "abcdefghijklmnopqrstuvwxyz .,:?'"
	maxLength = 96
)

// model holds the weights, on the host. They are random, so what it writes means nothing.
type model struct {
	// Words and places have a row for each token and position. The others have one for each output.
	words, places, query, keyValue, output *mat.Dense
}

func newModel() *model {
	random := rand.New(rand.NewPCG(1, 2))
	matrix := func(rows int, scale float64) *mat.Dense {
		m := mat.NewDense(rows, width, nil)
		m.Apply(func(int, int, float64) float64 { return float64(float32(random.NormFloat64() * scale)) }, m)
		return m
	}
	unit := 1 / math.Sqrt(width)
	return &model{
		words: matrix(len(alphabet), 1), places: matrix(maxLength, 1),
		query: matrix(width, unit*unit), keyValue: matrix(2*width, unit), output: matrix(len(alphabet), unit),
	}
}

// logits returns those that follow a sequence. It uses gonum alone, and no cache.
func (m *model) logits(tokens []uint32) []float64 {
	last := len(tokens) - 1
	x := mat.DenseCopyOf(m.places.Slice(0, len(tokens), 0, width))
	for pos, token := range tokens {
		floats.Add(x.RawRowView(pos), m.words.RawRowView(int(token)))
	}
	var keyValue mat.Dense
	var query, scores, attended, logits mat.VecDense
	keyValue.Mul(x, m.keyValue.T())
	query.MulVec(m.query, x.RowView(last))
	scores.MulVec(keyValue.Slice(0, len(tokens), 0, width), &query)
	weights := scores.RawVector().Data
	total := floats.LogSumExp(weights)
	for i, score := range weights {
		weights[i] = math.Exp(score - total)
	}
	attended.MulVec(keyValue.Slice(0, len(tokens), width, 2*width).T(), &scores)
	attended.AddVec(&attended, x.RowView(last))
	logits.MulVec(m.output, &attended)
	return logits.RawVector().Data
}

func encode(text string) ([]uint32, error) {
	var tokens []uint32
	for _, letter := range text {
		token := strings.IndexRune(alphabet, letter)
		if token < 0 {
			return nil, fmt.Errorf("%q is not among the letters %q", letter, alphabet)
		}
		tokens = append(tokens, uint32(token))
	}
	return tokens, nil
}
