package amdgpu

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/codeobject"
	"github.com/gohal/gohal/internal/amd/codeobject/container"
	"github.com/gohal/gohal/internal/amd/codeobject/support"
	"github.com/gohal/gohal/internal/amd/hsa"
)

// constructorTime bounds the constructors and the destructors of a module's globals.
const constructorTime = 5 * time.Second

// module is one code object, loaded on each of a device's GPUs.
type module struct {
	device  *device
	info    *codeobject.Info
	checker support.Checker
	loaded  []hsa.Module
	source  source

	// pinned holds the managed variables. It is nil if there are none.
	pinned  hsa.Memory
	managed map[string]managedVariable
}

func (d *device) loadModule(ctx context.Context, entry *container.Entry) (*module, error) {
	if err := d.err(); err != nil {
		return nil, err
	}
	object, err := entry.Load()
	if err != nil {
		return nil, err
	}
	if !object.Target.RunsOn(d.target) {
		return nil, fmt.Errorf("%w: the code labelled %v is for %v, and the device is %v", hal.ErrIncompatible, entry.Target, object.Target, d.target)
	}
	checker, err := support.CheckObject(object)
	if err != nil {
		return nil, err
	}
	if runtime := d.runtime.Info(); object.Version >= 6 && !runtime.CodeObjectV6 {
		return nil, &hal.UnsupportedError{
			Feature: fmt.Sprintf("code object version %d on %s", object.Version, runtime.Name),
			Need:    "ROCr 6.2 or later, or compiling with -mcode-object-version=5",
		}
	}
	m := &module{device: d, info: object.Info, checker: checker, source: source{entry: entry, hasDWARF: object.HasDWARF}}
	for gpu := range d.all {
		loaded, err := d.loadOn(ctx, gpu, object)
		if err != nil {
			return nil, errors.Join(err, m.unload())
		}
		m.loaded = append(m.loaded, loaded)
	}
	if err = m.placeManaged(ctx); err == nil {
		err = m.prepareHeaps(ctx)
	}
	if err == nil {
		err = m.run(ctx, codeobject.KernelInit)
	}
	if err != nil {
		return nil, errors.Join(err, m.unload())
	}
	return m, nil
}

// prepareHeaps prepares each GPU's, if one of the module's kernels may call malloc.
func (m *module) prepareHeaps(ctx context.Context) (err error) {
	usesHeap := slices.ContainsFunc(m.info.Kernels, func(k codeobject.Kernel) bool {
		services := m.checker.Services(&k)
		return services != nil && services.Heap != nil
	})
	for gpu := 0; usesHeap && err == nil && gpu < len(m.loaded); gpu++ {
		err = m.device.gpus[gpu].heap.prepare(ctx)
	}
	return err
}

func (m *module) kernel(metadata *codeobject.Kernel, export *container.Export) (*kernel, error) {
	if err := m.checker.Check(metadata, export); err != nil {
		return nil, err
	}
	k := newKernel(metadata, export, m.device.options.stackBytes)
	k.device, k.source, k.info.Cooperative = m.device, &m.source, m.checker.SyncsGrid(metadata)
	if err := k.useServices(m.device, m.checker.Services(metadata)); err != nil {
		return nil, err
	}
	for _, loaded := range m.loaded {
		object, err := loaded.Kernel(metadata.Symbol)
		if err != nil && m.info.Stripped {
			return nil, fmt.Errorf("%w: the code object is stripped, and this runtime needs its symbol table", err)
		} else if err != nil {
			return nil, err
		}
		k.objects = append(k.objects, object)
	}
	return k, nil
}

func (m *module) variable(name string, gpu int) (variable, error) {
	address, size, err := m.loaded[gpu].Variable(name)
	return variable{address, size}, err
}

// run runs the module's kernels of one kind, with one work-item on each GPU.
func (m *module) run(ctx context.Context, kind codeobject.KernelKind) error {
	for i := range m.info.Kernels {
		if metadata := &m.info.Kernels[i]; metadata.Kind == kind {
			k, err := m.kernel(metadata, nil)
			for gpu := 0; err == nil && gpu < len(m.loaded); gpu++ {
				err = m.device.runConstructor(ctx, gpu, k)
			}
			if err != nil {
				return fmt.Errorf("running the %s kernel %s: %w", kind, metadata.Name, err)
			}
		}
	}
	return nil
}

// runConstructor runs one work-item of a constructor or destructor.
func (d *device) runConstructor(ctx context.Context, gpu int, k *kernel) error {
	ctx, cancel := context.WithTimeout(ctx, constructorTime)
	defer cancel()
	one := [3]uint32{1, 1, 1}
	return d.runAlone(ctx, gpu, hal.Command{Op: hal.OpDispatch, Function: k, Launch: hal.Launch{Groups: one, Size: one, Dimensions: 1}})
}

// runAlone runs commands on a queue of their own, and waits for them.
func (d *device) runAlone(ctx context.Context, gpu int, commands ...hal.Command) error {
	list, err := d.NewCommandBuffer(gpu, commands)
	if err != nil {
		return err
	}
	q, err := d.NewQueue(hal.QueueConfig{GPU: gpu})
	if err != nil {
		return errors.Join(err, list.Close())
	}
	if err = q.Submit(&hal.Submission{CommandBuffer: list, Signal: true}); err == nil {
		err = q.Semaphore().Wait(ctx, 1)
	}
	return errors.Join(err, q.Close(), list.Close())
}

func (m *module) close() (err error) {
	if m.device.err() == nil {
		err = m.run(context.Background(), codeobject.KernelFini)
	}
	return errors.Join(err, m.unload())
}

func (m *module) unload() error {
	var errs []error
	for _, loaded := range m.loaded {
		errs = append(errs, loaded.Close())
	}
	if m.pinned != nil {
		errs = append(errs, m.pinned.Close())
	}
	return errors.Join(errs...)
}
