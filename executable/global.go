package executable

import (
	"context"
	"fmt"
	"iter"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/core"
	"github.com/gohal/gohal/internal/front/seal"
)

// Global is [Executable.GlobalContext] with no way to stop it. It blocks while the
// variable's code is loaded.
func (e *Executable) Global(name string, gpu int) (*buffer.Buffer, error) {
	return e.GlobalContext(context.Background(), name, gpu)
}

// GlobalContext returns one GPU's copy of a global variable, as a device-local buffer
// that is closed with the executable. It needs [hal.CapGlobals], and loads code as
// [Executable.FunctionContext] does.
//
// A __managed__ variable of HIP has one copy, whatever the GPU. It comes as a
// pinned host buffer, which the host can read and write in place.
func (e *Executable) GlobalContext(ctx context.Context, name string, gpu int) (*buffer.Buffer, error) {
	state, err := e.usable(ctx)
	if err != nil {
		return nil, err
	}
	memory, err := findGlobal(ctx, state, name, gpu)
	if err != nil {
		return nil, fmt.Errorf("%s: global %q: %w", state.Name, name, err)
	}
	memory.Reveal() // Kernels reach a variable without being given it.
	return seal.As[buffer.Buffer](&core.Buffer{Span: memory.Whole.Span}), nil
}

func findGlobal(ctx context.Context, e *core.Executable, name string, gpu int) (*core.Memory, error) {
	device := e.Device()
	if err := device.Info.Require(hal.CapGlobals); err != nil {
		return nil, err
	}
	if err := device.CheckGPU(gpu); err != nil {
		return nil, err
	}
	if known := e.Global(name, gpu); known != nil {
		return known, nil
	}
	return core.Await(ctx, e, func() (*core.Memory, error) {
		variable, err := core.MakeWithRoom(device, func() (hal.Buffer, error) {
			if err := preload(ctx, e, hal.LazyExecutable.LoadGlobal, name); err != nil {
				return nil, err
			}
			return e.HAL.Global(name, gpu)
		})
		if err != nil {
			return nil, err
		}
		g, err := newGlobal(e, name, gpu, variable)
		if err != nil {
			return nil, err
		}
		return e.AddGlobal(&g.Memory)
	})
}

// global is a variable's memory, which keeps its executable loaded.
type global struct {
	core.Memory
	executable *core.Executable
}

func newGlobal(e *core.Executable, name string, gpu int, variable hal.Buffer) (*global, error) {
	g, device := &global{executable: e}, e.Device()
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
	return g, nil
}

// Held implements [core.Holder].
func (g *global) Held() iter.Seq[*core.Resource] {
	return func(yield func(*core.Resource) bool) { yield(&g.executable.Resource) }
}

// Destroy implements [core.Object].
func (g *global) Destroy() error {
	g.executable.Release()
	return nil
}
