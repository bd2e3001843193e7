package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
)

// pass is one run of a layer. Each step queues work on the stream, and returns
// the tensor that the work fills. After an error the steps do nothing.
type pass struct {
	*layer
	ctx     context.Context
	tokens  int
	tensors []*buffer.Tensor
	err     error
}

func (p *pass) embed(ids []int) *buffer.Tensor {
	x := p.allocate(p.Hidden)
	for i := 0; i < len(ids) && p.err == nil; i++ {
		p.err = p.copyEmbedding(x, i, ids[i])
	}
	return x
}

func (p *pass) copyEmbedding(x *buffer.Tensor, row, id int) error {
	source, err := p.weights[embeddings].Slice(id, id+1)
	if err != nil {
		return fmt.Errorf("token id %d: %w", id, err)
	}
	target, err := x.Slice(row, row+1)
	if err != nil {
		return err
	}
	return p.stream.Copy(p.ctx, target.Buffer(), source.Buffer())
}

func (p *pass) rmsnorm(x *buffer.Tensor, gain string) *buffer.Tensor {
	return p.launch("rmsnorm", command.Groups(p.tokens), p.Hidden,
		command.Tensor(x), command.Tensor(p.weights[gain]), i32(p.Hidden), command.Value(p.Epsilon))
}

func (p *pass) linear(x *buffer.Tensor, weight string) *buffer.Tensor {
	return p.project("linear", x, p.weights[weight])
}

func (p *pass) addLinear(residual, x *buffer.Tensor, weight string) *buffer.Tensor {
	return p.project("linear_residual", x, p.weights[weight], command.Tensor(residual))
}

func (p *pass) project(variant string, x, w *buffer.Tensor, more ...command.Arg) *buffer.Tensor {
	outputs, inputs := w.Shape()[0], w.Shape()[1]
	args := []command.Arg{command.Tensor(x), command.Tensor(w), i32(p.tokens), i32(inputs), i32(outputs)}
	return p.launch(variant, command.Groups(p.tiles(p.tokens), p.tiles(outputs)), outputs, append(args, more...)...)
}

func (p *pass) rope(q, k *buffer.Tensor) (_, _ *buffer.Tensor) {
	cosines, sines := p.rotations(p.tokens)
	cos, sin := p.upload(cosines), p.upload(sines)
	rotate := func(x *buffer.Tensor, width int) *buffer.Tensor {
		return p.launch("rope", command.Groups(p.tokens), width,
			command.Tensor(x), command.Tensor(cos), command.Tensor(sin), i32(width), i32(p.HeadDim))
	}
	return rotate(q, p.Heads*p.HeadDim), rotate(k, p.KVHeads*p.HeadDim)
}

func (p *pass) attention(q, k, v *buffer.Tensor) *buffer.Tensor {
	return p.launch(fmt.Sprint("attention_", p.HeadDim), command.Groups(p.tiles(p.tokens), p.Heads), p.Heads*p.HeadDim,
		command.Tensor(q), command.Tensor(k), command.Tensor(v), i32(p.tokens), i32(p.Heads), i32(p.KVHeads))
}

func (p *pass) swiglu(gate, up *buffer.Tensor) *buffer.Tensor {
	return p.launch("swiglu", command.Groups(p.tokens), p.Intermediate,
		command.Tensor(gate), command.Tensor(up), i32(p.Intermediate))
}

// launch dispatches a kernel, with a new tensor of that width as its first argument.
// The function knows its workgroup size and its LDS, and checks the arguments.
func (p *pass) launch(name string, grid command.Grid, width int, args ...command.Arg) *buffer.Tensor {
	y := p.allocate(width)
	if p.err != nil {
		return nil
	}
	function, err := p.exe.FunctionContext(p.ctx, name)
	if err == nil {
		err = p.stream.Dispatch(p.ctx, function, grid, append([]command.Arg{command.Tensor(y)}, args...)...)
	}
	p.err = err
	return y
}

func (p *pass) allocate(width int) (t *buffer.Tensor) {
	if p.err == nil {
		t, p.err = p.dev.AllocateTensor(p.ctx, hal.BFloat16, p.tokens, width)
		p.tensors = append(p.tensors, t)
	}
	return t
}

func (p *pass) upload(values []float32) (t *buffer.Tensor) {
	if p.err == nil {
		t, p.err = device.UploadTensor(p.ctx, p.dev, values, len(values))
		p.tensors = append(p.tensors, t)
	}
	return t
}

// close closes the pass's tensors. Each is freed when the work that uses it has ended.
func (p *pass) close() (err error) {
	for _, t := range p.tensors {
		err = errors.Join(err, t.Close())
	}
	return err
}

// tiles returns how many tiles cover n rows or columns.
func (p *pass) tiles(n int) int { return (n + p.constants.Tile - 1) / p.constants.Tile }

func i32(n int) command.Arg { return command.Value(int32(n)) }
