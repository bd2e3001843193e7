package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/examples/search/internal/wordpiece"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/program"
)

// Facts of all-MiniLM-L6-v2.
const (
	function  = "torch_jit" // the name of its ONNX graph
	maxTokens = 256         // the rest of a longer text is ignored
	width     = 384         // the length of a token's vector
)

// model turns texts into vectors, which point the same way if the texts mean the same.
type model struct {
	tokenizer *wordpiece.Tokenizer
	program   *program.Program
	stream    *device.Stream
}

func loadModel(ctx context.Context, dev *device.Device, path, vocabularyPath string) (*model, error) {
	vocabulary, err := os.ReadFile(vocabularyPath)
	if err != nil {
		return nil, err
	}
	var m model
	if m.tokenizer, err = wordpiece.New(string(vocabulary)); err != nil {
		return nil, fmt.Errorf("%s: %w", vocabularyPath, err)
	}
	if m.stream, err = dev.NewStream(); err != nil {
		return nil, err
	}
	if m.program, err = program.Load(ctx, dev, executable.File(path)); err != nil {
		return nil, errors.Join(err, m.stream.Close())
	}
	return &m, nil
}

func (m *model) close() error { return errors.Join(m.program.Close(), m.stream.Close()) }

// embed returns a vector for each text: the mean of the vectors of its tokens.
func (m *model) embed(ctx context.Context, texts []string) ([][]float64, error) {
	tokens, columns := make([][]int64, len(texts)), 0
	for i, text := range texts {
		tokens[i] = m.tokenizer.Encode(text, maxTokens)
		columns = max(columns, len(tokens[i]))
	}
	// Each input has a row for each text. The mask is 1 for a token and 0 for padding.
	size := len(texts) * columns
	ids, mask, tokenTypes := make([]int64, size), make([]int64, size), make([]int64, size)
	for i, row := range tokens {
		for j, id := range row {
			ids[i*columns+j], mask[i*columns+j] = id, 1
		}
	}
	values, err := m.call(ctx, len(texts), columns, ids, mask, tokenTypes)
	if err != nil {
		return nil, err
	}
	vectors := make([][]float64, len(texts))
	for i, row := range tokens {
		vectors[i] = mean(values[i*columns*width:], len(row), width)
	}
	return vectors, nil
}

// call runs the model on matrices of one shape, and returns a vector for each element.
func (m *model) call(ctx context.Context, rows, columns int, inputs ...[]int64) (_ []float32, err error) {
	var args []program.Value
	for _, input := range inputs {
		tensor, uploadErr := device.UploadTensor(ctx, m.stream.Device(), input, rows, columns)
		if uploadErr != nil {
			return nil, uploadErr
		}
		defer func() { err = errors.Join(err, tensor.Close()) }()
		args = append(args, tensor)
	}
	results, err := m.program.Call(ctx, function, args...)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, results.Close()) }()
	if len(results) != 1 || !slices.Equal(results[0].Shape(), []int{rows, columns, width}) {
		return nil, fmt.Errorf("%w: the model is not MiniLM: it gives %v", hal.ErrIncompatible, results)
	}
	return device.ReadTensor[float32](ctx, m.stream, results.Tensor(0))
}
