package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/weights"
)

// layer is a decoder layer on a device. It lasts until the device is closed.
type layer struct {
	config
	dev       *device.Device
	stream    *device.Stream
	exe       *executable.Executable
	constants struct{ Tile int } // from kernels.py
	weights   weights.Set
}

// load puts the kernels for the device's chip on it, and the weights from a model's folder.
func load(ctx context.Context, dev *device.Device, kernels fs.FS, folder string) (l *layer, err error) {
	l = &layer{dev: dev}
	if l.config, err = readConfig(filepath.Join(folder, "config.json")); err != nil {
		return nil, err
	}
	if l.stream, err = dev.NewStream(); err != nil {
		return nil, err
	}
	if err := l.loadKernels(ctx, kernels); err != nil {
		return nil, err
	}
	if err := l.loadWeights(ctx, folder); err != nil {
		return nil, err
	}
	return l, nil
}

func (l *layer) loadKernels(ctx context.Context, kernels fs.FS) (err error) {
	if l.exe, err = l.dev.Load(ctx, executable.Triton(kernels)); err != nil {
		return err
	}
	constants, err := fs.ReadFile(kernels, "kernels/constants.json")
	if err != nil {
		return err
	}
	return json.Unmarshal(constants, &l.constants)
}

func (l *layer) loadWeights(ctx context.Context, folder string) (err error) {
	file, err := weights.Open(folder)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()

	shapes := l.shapes()
	names := slices.Sorted(maps.Keys(shapes))
	for _, name := range names {
		switch w, err := file.Lookup(name); {
		case err != nil:
			return err
		case w.Type != hal.BFloat16:
			return fmt.Errorf("%w: %s is %v, not bf16", hal.ErrUnsupported, name, w.Type)
		case !slices.Equal(w.Shape, shapes[name]):
			return fmt.Errorf("%w: %s is %v, but config.json implies %v", hal.ErrMalformed, name, w.Shape, shapes[name])
		}
	}
	l.weights, err = file.LoadAll(ctx, l.stream, weights.LoadOptions{Names: names})
	return err
}

// forward returns the layer's output, a row for each token.
func (l *layer) forward(ctx context.Context, ids []int) (_ []float32, err error) {
	p := &pass{layer: l, ctx: ctx, tokens: len(ids)}
	defer func() { err = errors.Join(err, p.close()) }()
	x := p.embed(ids)

	h := p.rmsnorm(x, inputNorm)
	q, k := p.rope(p.linear(h, qProj), p.linear(h, kProj))
	x = p.addLinear(x, p.attention(q, k, p.linear(h, vProj)), oProj)

	h = p.rmsnorm(x, mlpNorm)
	x = p.addLinear(x, p.swiglu(p.linear(h, gateProj), p.linear(h, upProj)), downProj)

	if p.err != nil {
		return nil, p.err
	}
	return device.ReadTensor[float32](ctx, l.stream, x)
}
