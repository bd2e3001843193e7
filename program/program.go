package program

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/iree/bytecode"
	"github.com/gohal/gohal/internal/iree/vm"
	"github.com/gohal/gohal/program/internal/halmodule"
	"github.com/gohal/gohal/semaphore"
)

var errNilContext = fmt.Errorf("%w: the context is nil", hal.ErrInvalidArgument)

// Program is one or more linked modules on a device, with their weights and their
// state. It is safe for concurrent use. Calls run at the same time, over one copy of
// the weights, unless the program has state: those calls take turns.
type Program struct {
	modules  []*module
	host     *halmodule.Module
	instance *vm.Instance
	exports  []*export
	byName   map[string]*export
	// describe completes the exports' signatures, which a call does not need.
	describe func() []Function
	// turn is nil for a program without state. Otherwise it holds, between calls,
	// the fence after the latest call's work.
	turn chan semaphore.Fence

	// mu guards the rest.
	mu     sync.Mutex
	calls  int
	closed bool
}

// Load loads a .vmfb and runs its initializers. It returns when the program's
// constants and weights are on the device. They are streamed there, so they need not
// fit in the host's memory. The GPUs of the device are IREE's devices 0, 1 and so on.
//
// A damaged file is [hal.ErrMalformed]. One for another device, chip or release of
// IREE is [hal.ErrIncompatible], and the error says how to compile it.
func Load(ctx context.Context, dev *device.Device, source executable.Source, options ...Option) (*Program, error) {
	p := new(Program)
	if err := p.load(ctx, dev, source, options); err != nil {
		return nil, errors.Join(fmt.Errorf("load program: %w", err), p.release())
	}
	return p, nil
}

func (p *Program) load(ctx context.Context, dev *device.Device, source executable.Source, options []Option) error {
	if ctx == nil {
		return errNilContext
	}
	if dev == nil {
		return fmt.Errorf("%w: the device is nil", hal.ErrInvalidArgument)
	}
	if err := errors.Join(dev.Err(), ctx.Err()); err != nil {
		return err
	}
	c := config{Config: halmodule.Config{Device: dev, Weights: make(map[string][]halmodule.Weights), Trace: os.Stderr}}
	for _, option := range options {
		if option == nil {
			return fmt.Errorf("%w: an option is nil", hal.ErrInvalidArgument)
		}
		if err := option(&c); err != nil {
			return err
		}
	}
	for _, each := range append(c.linked, source) {
		m, err := openModule(each)
		if err != nil {
			return err
		}
		p.modules = append(p.modules, m)
		if err := cmp.Or(ctx.Err(), checkCPUFeatures(dev, m)); err != nil {
			return err
		}
	}
	c.Name = filepath.Base(p.modules[len(p.modules)-1].source)
	p.host = halmodule.New(c.Config)
	if err := p.link(ctx); err != nil {
		return p.explainRefusal(dev, err)
	}
	p.index()
	return nil
}

func (p *Program) link(ctx context.Context) error {
	code := make([]*bytecode.Module, len(p.modules))
	for i, m := range p.modules {
		code[i] = m.Module
	}
	_, err := p.host.Run(ctx, halmodule.Mode{Initializer: true}, func(ctx context.Context) (err error) {
		p.instance, err = vm.Link(ctx, halmodule.Modules, code...)
		return err
	})
	return err
}

// index lists the exports, and finds out whether the program has state.
func (p *Program) index() {
	hasState, main := p.host.HasVariables(), p.modules[len(p.modules)-1]
	p.byName = make(map[string]*export)
	for _, f := range p.instance.Functions() {
		e := newExport(f.Export)
		e.function, e.index = f, len(p.exports)
		qualified := f.Module.Name + "." + f.Name
		if f.Module != main.Module {
			e.Name = qualified
		}
		p.exports, p.byName[qualified] = append(p.exports, e), e
		hasState = hasState || f.WritesGlobals
	}
	for _, e := range p.exports {
		p.byName[e.Name] = e
	}
	p.describe = sync.OnceValue(p.surveyFunctions)
	if hasState {
		p.turn = make(chan semaphore.Fence, 1)
		p.turn <- nil
	}
}

// Functions lists the program's functions. Those of a module from [WithModule] are
// called "module.function".
func (p *Program) Functions() []Function {
	if p == nil || p.describe == nil {
		return nil
	}
	functions := slices.Clone(p.describe())
	for i := range functions {
		functions[i] = functions[i].clone()
	}
	return functions
}

// Function describes the function of that name, or returns [hal.ErrNotFound].
func (p *Program) Function(name string) (Function, error) {
	e, err := p.find(name)
	if err != nil {
		return Function{}, err
	}
	return p.describe()[e.index].clone(), nil
}

func (p *Program) find(name string) (*export, error) {
	if p == nil || p.byName == nil {
		return nil, fmt.Errorf("%w: the program was not loaded", hal.ErrInvalidArgument)
	}
	if e := p.byName[name]; e != nil {
		return e, nil
	}
	names := make([]string, len(p.exports))
	for i, e := range p.exports {
		names[i] = e.Name
	}
	return nil, fmt.Errorf("the function %q is %w; the program has %q", name, hal.ErrNotFound, names)
}

// Close frees the program's weights, state and code, once the calls that are under
// way and their work have ended. It does not wait for those. Results stay open.
// Close is safe twice.
func (p *Program) Close() error {
	if p == nil {
		return nil
	}
	p.mu.Lock()
	isLast := !p.closed && p.calls == 0
	p.closed = true
	p.mu.Unlock()
	if !isLast {
		return nil
	}
	return p.release()
}

// enter keeps the program loaded until leave.
func (p *Program) enter() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return fmt.Errorf("the program is %w", hal.ErrClosed)
	}
	p.calls++
	return nil
}

func (p *Program) leave() error {
	p.mu.Lock()
	p.calls--
	isLast := p.closed && p.calls == 0
	p.mu.Unlock()
	if !isLast {
		return nil
	}
	return p.release()
}

// release frees whatever has been loaded. No call is under way.
func (p *Program) release() error {
	var errs []error
	if p.instance != nil {
		mode := halmodule.Mode{Async: true}
		if p.turn != nil {
			mode.After = <-p.turn
		}
		_, err := p.host.Run(context.Background(), mode, p.instance.Close)
		errs = append(errs, err)
	}
	if p.host != nil {
		errs = append(errs, p.host.Close())
	}
	for _, m := range p.modules {
		errs = append(errs, m.close())
	}
	return errors.Join(errs...)
}
