package local

import (
	"context"
	"fmt"
	"slices"

	"github.com/gohal/gohal/hal"
)

// The sizes of what is not a value in an argument block, as on a GPU.
const (
	addressBytes      = 8
	sharedOffsetBytes = 4
)

type executable struct {
	source    string
	names     []string
	functions map[string]*function
}

type function struct {
	info      hal.FunctionInfo
	run       func(*hal.Workgroup)
	runGroups func(*hal.Workgroup, int) error
}

func (f *function) Info() hal.FunctionInfo { return f.info }

func (*device) Load(_ context.Context, src hal.Source) (hal.Executable, error) {
	if src.Data != nil {
		return nil, fmt.Errorf("%w: %q is a file, and device %q runs only Go functions; "+
			`for a GPU's code open "amdgpu", or "vgpu://gfx942" without one`, hal.ErrIncompatible, src.Name, name)
	}
	if len(src.Kernels) == 0 {
		return nil, fmt.Errorf("%w: %q has no kernels", hal.ErrInvalidArgument, src.Name)
	}
	e := &executable{source: src.Name, functions: map[string]*function{}}
	for i, kernel := range src.Kernels {
		if kernel.Name == "" || e.functions[kernel.Name] != nil {
			return nil, fmt.Errorf("%w: kernel %d is called %q, and needs a name of its own", hal.ErrInvalidArgument, i, kernel.Name)
		}
		f, err := newFunction(kernel)
		if err != nil {
			return nil, fmt.Errorf("kernel %q: %w", kernel.Name, err)
		}
		e.names = append(e.names, kernel.Name)
		e.functions[kernel.Name] = f
	}
	return e, nil
}

func newFunction(k hal.GoKernel) (*function, error) {
	if k.Run == nil {
		return nil, fmt.Errorf("%w: Run is nil", hal.ErrInvalidArgument)
	}
	if k.SharedBytes > limits.SharedBytes {
		return nil, fmt.Errorf("%w: %d bytes of shared memory, and the limit is %d", hal.ErrOutOfRange, k.SharedBytes, limits.SharedBytes)
	}
	if err := checkGroupSize(k.GroupSize); err != nil {
		return nil, err
	}
	info := hal.FunctionInfo{
		Name: k.Name, Params: slices.Clone(k.Params),
		GroupSize: k.GroupSize, SharedBytes: k.SharedBytes, WavefrontSize: 1,
	}
	for i := range info.Params {
		p := &info.Params[i]
		if err := place(p, info.ArgumentBytes); err != nil {
			return nil, fmt.Errorf("parameter %d %q: %w", i, p.Name, err)
		}
		info.ArgumentBytes = p.Offset + p.Size
	}
	return &function{info: info, run: k.Run, runGroups: k.RunGroups}, nil
}

func checkGroupSize(size [3]uint32) error {
	if size == [3]uint32{} {
		return nil
	}
	if slices.Contains(size[:], 0) {
		return fmt.Errorf("%w: workgroup size %v; an unused axis has size 1", hal.ErrInvalidArgument, size)
	}
	if slices.Max(size[:]) > limits.GroupItems || size[0]*size[1]*size[2] > limits.GroupItems {
		return fmt.Errorf("%w: workgroup size %v, and the limit is %d work-items", hal.ErrOutOfRange, size, limits.GroupItems)
	}
	return nil
}

// place gives p its size, and the first offset from start on that is aligned for
// any type of that size.
func place(p *hal.Param, start uint32) error {
	switch p.Kind {
	case hal.ParamValue:
		if p.Size == 0 {
			return fmt.Errorf("%w: a value needs a Size", hal.ErrInvalidArgument)
		}
	case hal.ParamBuffer:
		p.Size = addressBytes
	case hal.ParamShared:
		p.Size = sharedOffsetBytes
		if p.Align&(p.Align-1) != 0 || p.Align > hal.Alignment {
			return fmt.Errorf("%w: Align is %d, and must be a power of two up to %d", hal.ErrInvalidArgument, p.Align, hal.Alignment)
		}
	default:
		return fmt.Errorf("%w: its kind is %v, and must be value, buffer or shared", hal.ErrInvalidArgument, p.Kind)
	}
	const maxAlign = 16
	align := min(p.Size&-p.Size, maxAlign)
	p.Offset = (start + align - 1) &^ (align - 1)
	if p.Size > hal.MaxArgumentBytes-p.Offset {
		return fmt.Errorf("%w: it takes the arguments past the limit of %d bytes", hal.ErrOutOfRange, hal.MaxArgumentBytes)
	}
	return nil
}

func (e *executable) Names() ([]string, error) { return slices.Clone(e.names), nil }

func (e *executable) Function(name string) (hal.Function, error) {
	f := e.functions[name]
	if f == nil {
		return nil, fmt.Errorf("kernel %q %w in %q", name, hal.ErrNotFound, e.source)
	}
	return f, nil
}

func (*executable) Global(string, int) (hal.Buffer, error) {
	return nil, &hal.UnsupportedError{Feature: "finding a Go kernel's variables by name"}
}

func (*executable) Close() error { return nil }
