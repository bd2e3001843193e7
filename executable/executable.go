// Package executable provides compiled kernels: where they come from, what a
// file holds, and the programs that a device has loaded.
package executable

import (
	"fmt"
	"slices"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/core"
	"github.com/gohal/gohal/internal/front/seal"
)

// Executable is a set of kernels that a device has loaded, on all of its GPUs.
// It is safe for concurrent use.
type Executable seal.Of[core.Executable]

// Names lists the kernels, in the source's order.
func (e *Executable) Names() ([]string, error) {
	state := seal.Open(e)
	if err := state.Acquire(); err != nil {
		return nil, err
	}
	defer state.Release()
	names, err := state.HAL.Names()
	return slices.Clone(names), err
}

// Function returns the kernel of that name. An unknown name is
// [hal.ErrNotFound], and a kernel that needs a service which the driver lacks
// is [hal.ErrUnsupported].
func (e *Executable) Function(name string) (*Function, error) {
	state := seal.Open(e)
	if err := state.Acquire(); err != nil {
		return nil, err
	}
	defer state.Release()
	state.Mu.Lock()
	defer state.Mu.Unlock()
	f, ok := state.Functions[name]
	if !ok {
		kernel, err := state.HAL.Function(name)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", state.Name, err)
		}
		f = &core.Function{Executable: state, HAL: kernel, Info: kernel.Info()}
		if t, ok := kernel.(*tritonFunction); ok {
			f.HAL, f.Contract = t.kernel, &t.contract
		}
		f.Kernels.Names = []string{f.Info.Name}
		state.Functions[name] = f
	}
	return seal.As[Function](f), nil
}

// Global returns one GPU's copy of a global variable, as a device-local buffer
// that is closed with the executable. It needs [hal.CapGlobals].
//
// A __managed__ variable of HIP has one copy, whatever the GPU. It comes as a
// pinned host buffer, which the host can read and write in place.
func (e *Executable) Global(name string, gpu int) (*buffer.Buffer, error) {
	state := seal.Open(e)
	if err := state.Acquire(); err != nil {
		return nil, err
	}
	defer state.Release()
	memory, err := findGlobal(state, name, gpu)
	if err != nil {
		return nil, fmt.Errorf("%s: global %q: %w", state.Name, name, err)
	}
	return seal.As[buffer.Buffer](&core.Buffer{Span: memory.Whole.Span}), nil
}

// global is a variable's memory, which keeps its executable loaded.
type global struct {
	core.Memory
	executable *core.Executable
}

func (g *global) Destroy() error {
	g.executable.Release()
	return nil
}

func findGlobal(e *core.Executable, name string, gpu int) (*core.Memory, error) {
	device := e.Device()
	if err := device.Info.Require(hal.CapGlobals); err != nil {
		return nil, err
	}
	if err := device.CheckGPU(gpu); err != nil {
		return nil, err
	}
	e.Mu.Lock()
	defer e.Mu.Unlock()
	wanted := func(m *core.Memory) bool { return m.Name == name && (m.GPU == gpu || m.Type == hal.HostPinned) }
	if i := slices.IndexFunc(e.Globals, wanted); i >= 0 {
		return e.Globals[i], nil
	}
	variable, err := e.HAL.Global(name, gpu)
	if err != nil {
		return nil, err
	}
	g := &global{executable: e}
	if _, managed := hal.Extension[hal.ManagedVariable](variable); managed {
		g.Describe(device, hal.Allocation{Size: variable.Size(), Type: hal.HostPinned})
	} else {
		g.Describe(device, hal.Allocation{Size: variable.Size(), GPU: gpu})
		g.AccessibleBy = 1 << gpu
	}
	g.SetBase(variable, 0)
	g.Name = name
	if err := e.Acquire(); err != nil {
		return nil, err
	}
	if err := device.Register(&g.Resource, g, core.Internal); err != nil {
		e.Release()
		return nil, err
	}
	g.Release()
	e.Globals = append(e.Globals, &g.Memory)
	return &g.Memory, nil
}

// Close closes the executable with its functions and globals. The code is
// unloaded when the work and lists that use it have ended. Close is safe twice.
func (e *Executable) Close() error {
	state := seal.Open(e)
	if state == nil || state.Device() == nil {
		return nil
	}
	err := state.Close()
	state.Mu.Lock()
	defer state.Mu.Unlock()
	for _, g := range state.Globals {
		state.Device().DeferError(g.Close())
	}
	return err
}

// Function is one kernel. It is valid until its executable is closed.
type Function seal.Of[core.Function]

// Name returns the kernel's name.
func (f *Function) Name() string { return seal.Open(f).Info.Name }

// Info returns the kernel's parameters and what it uses.
func (f *Function) Info() hal.FunctionInfo {
	info := seal.Open(f).Info
	info.Params = slices.Clone(info.Params)
	return info
}
