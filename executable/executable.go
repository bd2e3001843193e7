// Package executable provides compiled kernels: where they come from, what a
// file holds, and the programs that a device has loaded.
package executable

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/core"
	"github.com/gohal/gohal/internal/front/seal"
)

// Executable is a set of kernels that a device has loaded, on all of its GPUs.
// It is safe for concurrent use.
type Executable seal.Of[core.Executable]

// usable returns e's state, if e is open and ctx has not ended.
func (e *Executable) usable(ctx context.Context) (*core.Executable, error) {
	switch state := seal.Open(e); {
	case state == nil || state.Device() == nil:
		return nil, fmt.Errorf("%w: the executable was not loaded by a device", hal.ErrInvalidArgument)
	case ctx == nil:
		return nil, fmt.Errorf("%w: the context is nil", hal.ErrInvalidArgument)
	case state.Closed():
		return nil, state.ClosedError()
	default:
		return state, ctx.Err()
	}
}

// Names is [Executable.NamesContext] with no way to stop it. It blocks while the
// source is read.
func (e *Executable) Names() ([]string, error) { return e.NamesContext(context.Background()) }

// NamesContext lists the kernels, in the source's order. It loads none of them, but
// may have to read and decompress all of a library's code for the device.
func (e *Executable) NamesContext(ctx context.Context) ([]string, error) {
	state, err := e.usable(ctx)
	if err != nil {
		return nil, err
	}
	names, err := core.Await(ctx, state, state.HAL.Names)
	return slices.Clone(names), err
}

// Function is [Executable.FunctionContext] with no way to stop it. It blocks while
// the kernel's code is loaded, which happens here for a library with many code
// objects and for Triton's kernels.
func (e *Executable) Function(name string) (*Function, error) {
	return e.FunctionContext(context.Background(), name)
}

// FunctionContext returns the kernel of that name. An unknown name is
// [hal.ErrNotFound], and a kernel that needs a service which the driver lacks
// is [hal.ErrUnsupported].
//
// If the kernel's code is not on the device yet, it is loaded and its constructors
// are run. Only callers that need the same code wait for that, each until its own
// context ends.
func (e *Executable) FunctionContext(ctx context.Context, name string) (*Function, error) {
	state, err := e.usable(ctx)
	if err != nil {
		return nil, err
	}
	f, ok := state.Functions.Loaded(name)
	if !ok {
		f, err = core.Await(ctx, state, func() (*core.Function, error) {
			return state.Functions.Get(ctx, name, func() (*core.Function, error) { return newFunction(ctx, state, name) })
		})
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", state.Name, err)
	}
	return seal.As[Function](f), nil
}

func newFunction(ctx context.Context, e *core.Executable, name string) (*core.Function, error) {
	kernel, err := core.MakeWithRoom(e.Device(), func() (hal.Function, error) {
		if err := preload(ctx, e, hal.LazyExecutable.LoadFunction, name); err != nil {
			return nil, err
		}
		return e.HAL.Function(name)
	})
	if err != nil {
		return nil, err
	}
	if t, ok := kernel.(*tritonFunction); ok {
		return core.NewFunction(e, t.kernel, t.Info(), &t.contract), nil
	}
	return core.NewFunction(e, kernel, kernel.Info(), nil), nil
}

// preload has a driver that loads code late do so now, by one of the methods that take a context.
func preload(ctx context.Context, e *core.Executable, load func(hal.LazyExecutable, context.Context, string) error, name string) error {
	lazy, ok := hal.Extension[hal.LazyExecutable](e.HAL)
	if !ok {
		return nil
	}
	// An unknown name is left to the look-up that follows, as a wrapper may have names of its own.
	if err := load(lazy, ctx, name); !errors.Is(err, hal.ErrNotFound) {
		return err
	}
	return nil
}

// Close closes the executable with its functions and globals. The code is unloaded
// when the work, lists and loads that use it have ended, and Close waits for none
// of them. It is safe twice.
func (e *Executable) Close() error {
	state := seal.Open(e)
	if state == nil || state.Device() == nil {
		return nil
	}
	return state.CloseWithGlobals()
}

// Function is one kernel. It is valid until its executable is closed.
type Function seal.Of[core.Function]

// Name returns the kernel's name.
func (f *Function) Name() string {
	if f == nil {
		return ""
	}
	return seal.Open(f).Info.Name
}

// Info returns the kernel's parameters and what it uses.
func (f *Function) Info() hal.FunctionInfo {
	if f == nil {
		return hal.FunctionInfo{}
	}
	info := seal.Open(f).Info
	info.Params = slices.Clone(info.Params)
	return info
}
