package halmodule

import (
	"context"
	"errors"
	"fmt"

	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/hostmem"
	"github.com/gohal/gohal/internal/iree/vm"
	"github.com/gohal/gohal/program/internal/hostcode"
)

// code is an executable of IREE's. A function's id is its index.
type code struct {
	vm.Count
	module     *Module
	executable *executable.Executable
	functions  []*executable.Function
	ids        map[string]int64
}

func (*code) TypeName() string { return "hal.executable" }

func (c *code) Release() {
	if last := c.Drop(); last {
		c.module.close(c.executable)
	}
}

func (c *code) function(id int64) (*executable.Function, error) {
	if id < 0 || id >= int64(len(c.functions)) {
		return nil, fmt.Errorf("%w: function %d of an executable that has %d", hal.ErrOutOfRange, id, len(c.functions))
	}
	return c.functions[id], nil
}

func executableCreate(c *call) error {
	_, _, format, image, constants := required[*gpu](c), c.I64(), c.bytes(), required[*vm.Buffer](c), c.bytes()
	if len(constants) > 0 {
		c.fail(&hal.UnsupportedError{Feature: "an executable with constants"})
	}
	if c.err != nil {
		return c.err
	}
	loaded, err := c.module.loadOnce(c.ctx, string(format), image)
	if err != nil {
		return &ExecutableError{err}
	}
	c.ReturnRef(loaded)
	return nil
}

// ExecutableError is a failure to load one of a program's executables.
type ExecutableError struct{ error }

// Unwrap returns the cause.
func (e *ExecutableError) Unwrap() error { return e.error }

// loadOnce shares an executable among IREE's devices, since loading serves all GPUs.
func (m *Module) loadOnce(ctx context.Context, format string, image *vm.Buffer) (*code, error) {
	m.mu.Lock()
	c := m.executables[image]
	m.mu.Unlock()
	if c != nil {
		c.Retain()
		return c, nil
	}
	c, err := m.load(ctx, format, image)
	if err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if !image.Mutable() && m.executables[image] == nil {
		c.Retain()
		m.executables[image] = c
	}
	return c, nil
}

// load finds every function at once, so that code which cannot run is refused before any call.
func (m *Module) load(ctx context.Context, format string, image *vm.Buffer) (*code, error) {
	source, err := m.source(ctx, format, image)
	if err != nil {
		return nil, err
	}
	exe, err := m.config.Device.Load(ctx, source)
	if err != nil {
		return nil, err
	}
	names, err := exe.NamesContext(ctx)
	c := &code{module: m, executable: exe, functions: make([]*executable.Function, len(names)), ids: make(map[string]int64, len(names))}
	for i := 0; i < len(names) && err == nil; i++ {
		c.ids[names[i]] = int64(i)
		c.functions[i], err = exe.FunctionContext(ctx, names[i])
	}
	if err != nil {
		return nil, errors.Join(err, exe.Close())
	}
	return c, nil
}

func (m *Module) source(ctx context.Context, format string, b *vm.Buffer) (executable.Source, error) {
	image, err := b.Reader(ctx)
	if err != nil {
		return executable.Source{}, err
	}
	loader := hostcode.Registered()
	if !m.isCPU || loader == nil || format != loader.Format() {
		return executable.Reader("the program's "+format+" executable", image, image.Size()), nil
	}
	data, err := hostmem.ReadAll(image)
	if err != nil {
		return executable.Source{}, err
	}
	kernels, err := loader.Load(data)
	return executable.Go(kernels...), err
}

func executableLookup(c *call) error {
	exe, name := required[*code](c), c.bytes()
	if c.err != nil {
		return c.err
	}
	id, found := exe.ids[string(name)]
	if !found {
		return fmt.Errorf("kernel %q is %w in the program's executable", name, hal.ErrNotFound)
	}
	c.ReturnI64(id)
	return nil
}
