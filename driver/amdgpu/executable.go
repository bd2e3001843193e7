package amdgpu

import (
	"context"
	"errors"
	"fmt"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/codeobject"
	"github.com/gohal/gohal/internal/amd/codeobject/container"
	"github.com/gohal/gohal/internal/base/lazy"
)

// executable is the code objects of a file that suit the device. A library may
// have hundreds, so each is loaded when it is first needed. It implements
// [hal.Executable] and [hal.LazyExecutable].
type executable struct {
	device    *device
	file      *container.File
	selection *container.Selection
	modules   lazy.Map[*container.Entry, *module]
}

// Load implements [hal.Device].
func (d *device) Load(ctx context.Context, source hal.Source) (hal.Executable, error) {
	if source.Data == nil {
		return nil, fmt.Errorf("%w: a GPU runs compiled kernels; Go functions run on the local driver", hal.ErrIncompatible)
	}
	e, err := d.load(ctx, source)
	if err != nil {
		return nil, err
	}
	// Loading runs a kernel, which needs room on the GPU. Left to the first transfer, which has
	// no context, the driver's own code could wait there for one of the application's kernels.
	// A chip for which the runtime refuses that code can still run the application's.
	if _, err := d.blits.load(d); err != nil && !errors.Is(err, hal.ErrIncompatible) && !errors.Is(err, hal.ErrUnsupported) {
		return nil, errors.Join(err, e.Close())
	}
	return e, nil
}

func (d *device) load(ctx context.Context, source hal.Source) (*executable, error) {
	file, err := container.OpenSource(source)
	if err != nil {
		return nil, err
	}
	selection, err := file.Select(container.Device{Target: d.target, NoGeneric: !d.runtime.Info().GenericTargets})
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	e := &executable{device: d, file: file, selection: selection}
	// With one code object nothing is saved by waiting, and damage should show now.
	if len(selection.Entries) == 1 {
		if _, err := e.module(ctx, selection.Entries[0]); err != nil {
			return nil, errors.Join(err, file.Close())
		}
	}
	return e, nil
}

func (e *executable) module(ctx context.Context, entry *container.Entry) (*module, error) {
	return e.modules.Get(ctx, entry, func() (*module, error) { return e.device.loadModule(ctx, entry) })
}

// LoadFunction implements [hal.LazyExecutable].
func (e *executable) LoadFunction(ctx context.Context, name string) error {
	entry, err := e.selection.FindKernel(name)
	if err == nil {
		_, err = e.module(ctx, entry)
	}
	return err
}

// LoadGlobal implements [hal.LazyExecutable].
func (e *executable) LoadGlobal(ctx context.Context, name string) error {
	entry, err := e.selection.FindGlobal(name)
	if err == nil {
		_, err = e.module(ctx, entry)
	}
	return err
}

// Names implements [hal.Executable].
func (e *executable) Names() ([]string, error) {
	var names []string
	seen := make(map[string]bool)
	add := func(name string) {
		if !seen[name] {
			seen[name], names = true, append(names, name)
		}
	}
	for _, entry := range e.selection.Entries {
		for _, export := range entry.Exports {
			add(export.Name)
		}
		if len(entry.Exports) > 0 {
			continue
		}
		info, err := entry.Describe()
		if err != nil {
			return nil, err
		}
		for i := range info.Kernels {
			if info.Kernels[i].Kind == codeobject.KernelNormal {
				add(info.Kernels[i].Name)
			}
		}
	}
	return names, nil
}

// Function implements [hal.Executable].
func (e *executable) Function(name string) (hal.Function, error) {
	k, err := e.kernel(name)
	if err != nil {
		return nil, err
	}
	return k, nil
}

func (e *executable) kernel(name string) (*kernel, error) {
	entry, err := e.selection.FindKernel(name)
	if err != nil {
		return nil, err
	}
	m, err := e.module(context.Background(), entry)
	if err != nil {
		return nil, err
	}
	metadata := m.info.Kernel(name)
	if metadata == nil || metadata.Kind != codeobject.KernelNormal {
		return nil, fmt.Errorf("the kernel %q is %w", name, hal.ErrNotFound)
	}
	k, err := m.kernel(metadata, entry.Export(name))
	if err != nil {
		return nil, fmt.Errorf("kernel %s: %w", name, err)
	}
	return k, nil
}

// Global implements [hal.Executable].
func (e *executable) Global(name string, gpu int) (hal.Buffer, error) {
	entry, err := e.selection.FindGlobal(name)
	if err != nil {
		return nil, err
	}
	m, err := e.module(context.Background(), entry)
	if err != nil {
		return nil, err
	}
	if managed, ok := m.managed[name]; ok {
		return managed, nil
	}
	return m.variable(name, gpu)
}

// Close implements [hal.Executable].
func (e *executable) Close() error {
	errs := []error{e.file.Close()}
	for _, m := range e.modules.Values() {
		errs = append(errs, m.close())
	}
	return errors.Join(errs...)
}

// variable is a global's memory, which its module owns. It implements [hal.Buffer].
type variable struct {
	address uint64
	size    int64
}

func (v variable) Address() uint64 { return v.address }
func (v variable) Size() int64     { return v.size }
func (variable) Bytes() []byte     { return nil }
func (variable) Close() error      { return nil }

func (v variable) whole() hal.Range { return hal.Range{Buffer: v, Address: v.address, Length: v.size} }
