package program

import (
	"context"
	"errors"
	"fmt"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/iree/vm"
	"github.com/gohal/gohal/program/internal/halmodule"
	"github.com/gohal/gohal/semaphore"
)

// Call runs a function, and returns when its work has ended. The caller closes the
// results.
//
// The tensors are on the program's device, and whatever writes them has ended:
// otherwise use [Program.CallAsync]. A function may write into them, as one that
// updates a KV cache does. An argument that does not suit the function is
// [hal.ErrInvalidArgument], and the program still works afterwards.
//
// When ctx ends, the function stops and Call returns at once. Other calls go on. Work
// that the device does not have yet is dropped. The rest still runs, and then the call's
// memory is freed. So a call that was stopped may have written a part of its arguments.
//
// In a program with state, a call that is stopped changes the state wholly or not at
// all: once its turn has come, it runs on in the background. Only a function with
// loops stops where it is, and may have changed a part.
func (p *Program) Call(ctx context.Context, name string, args ...Value) (Results, error) {
	results, _, err := p.call(ctx, halmodule.Mode{}, name, args)
	return results, err
}

// CallAsync is [Program.Call] for work that starts when wait is reached. It returns
// once that work is queued. The results hold their values when done is reached, and
// an error in the work fails done. The context governs only the call, not the work.
//
// Any function can be called so, whether or not it was compiled to take fences. But
// one whose shapes or loops depend on what its kernels compute blocks until it has read that.
//
// The calls of a program with state run in the order in which they were made. If the
// work of one fails, even because its wait does, the state is lost and later calls fail too.
func (p *Program) CallAsync(ctx context.Context, wait semaphore.Fence, name string, args ...Value) (results Results, done semaphore.Fence, err error) {
	if _, err := wait.Reached(); err != nil {
		return nil, nil, fmt.Errorf("call %s: the fence to wait for: %w", name, err)
	}
	return p.call(ctx, halmodule.Mode{After: wait, Async: true}, name, args)
}

func (p *Program) call(ctx context.Context, mode halmodule.Mode, name string, args []Value) (Results, semaphore.Fence, error) {
	if ctx == nil {
		return nil, nil, fmt.Errorf("call %s: %w", name, errNilContext)
	}
	e, err := p.find(name)
	if err != nil {
		return nil, nil, fmt.Errorf("call: %w", err)
	}
	o := p.start(ctx, mode, e, args)
	if o.err != nil {
		return nil, nil, errors.Join(fmt.Errorf("call %s: %w", name, o.err), o.results.Close())
	}
	return o.results, o.done, nil
}

// invocation is a call under way. It keeps the program loaded, and the arguments open.
type invocation struct {
	program *Program
	export  *export
	mode    halmodule.Mode
	// values holds the VM's arguments, and then its results.
	values []vm.Value
	// latest is the fence after the latest work on the program's state. It is valid if mode.HasState.
	latest semaphore.Fence
}

// outcome is how a call ended. It may have some results beside an error.
type outcome struct {
	results Results
	done    semaphore.Fence
	err     error
}

func (p *Program) start(ctx context.Context, mode halmodule.Mode, e *export, args []Value) outcome {
	if err := p.enter(); err != nil {
		return outcome{err: err}
	}
	signature := e.function.Signature
	c := invocation{program: p, export: e, mode: mode, values: make([]vm.Value, len(signature.Params)+len(signature.Results))}
	err := p.importArguments(e, args, c.values)
	if err == nil && p.turn != nil {
		err = c.takeTurn(ctx)
	}
	switch {
	case err != nil:
		return outcome{err: errors.Join(err, c.end())}
	case c.mode.HasState && !e.function.Loops && ctx.Done() != nil:
		return runUnstoppably(ctx, c)
	}
	return c.run(ctx)
}

// run runs the function, and ends the call.
func (c *invocation) run(ctx context.Context) (o outcome) {
	defer func() { o.err = errors.Join(o.err, c.end()) }()
	p, e := c.program, c.export
	params := len(e.function.Signature.Params)
	in, out := c.values[:params], c.values[params:]
	var signal vm.Ref
	if e.Async {
		// The session does the waiting, so the function's own wait is null.
		signal = halmodule.NewFence()
		in[params-2], in[params-1] = vm.Value{Kind: vm.Reference}, vm.Value{Kind: vm.Reference, Ref: signal}
	}
	o.done, o.err = p.host.Run(ctx, c.mode, func(ctx context.Context) error {
		if err := p.instance.Call(ctx, e.function, in, out); err != nil {
			return err
		}
		return halmodule.FenceError(signal)
	})
	// A call that failed before it issued any work leaves the order as it was.
	if c.mode.HasState && (o.done != nil || o.err == nil) {
		c.latest = semaphore.Join(o.done) // a copy, since done is the caller's
	}
	if o.err == nil {
		o.results, o.err = exportResults(out)
	}
	return o
}

// end gives up all that the call holds.
func (c *invocation) end() error {
	release(c.values)
	if c.mode.HasState {
		c.program.turn <- c.latest
	}
	return c.program.leave()
}

func release(values []vm.Value) {
	for _, v := range values {
		if v.Ref != nil {
			v.Ref.Release()
		}
	}
}

func (p *Program) importArguments(e *export, args []Value, in []vm.Value) (err error) {
	if len(args) != len(e.Params) {
		return fmt.Errorf("%w: the count of arguments is %d, and the function takes %d", hal.ErrInvalidArgument, len(args), len(e.Params))
	}
	for i, arg := range args {
		param := &e.Params[i]
		if err := param.check(arg, e.labels[i]); err != nil {
			return err
		}
		switch arg := arg.(type) {
		case Scalar:
			in[i] = arg.value()
		case *buffer.Tensor:
			in[i].Kind = vm.Reference
			if in[i].Ref, err = p.host.Import(arg, e.labels[i], param.Kind == KindBuffer); err != nil {
				return fmt.Errorf("%s: %w", e.labels[i], err)
			}
		}
	}
	return nil
}

func exportResults(out []vm.Value) (Results, error) {
	results := make(Results, 0, len(out))
	for i, v := range out {
		if v.Kind != vm.Reference {
			results = append(results, Scalar{kind: v.Kind, bits: v.Bits})
			continue
		}
		t, err := halmodule.Export(v.Ref)
		if err != nil {
			return results, fmt.Errorf("result %d: %w", i, err)
		}
		results = append(results, t)
	}
	return results, nil
}
