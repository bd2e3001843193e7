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
// A call of a program with state changes nothing if it is stopped while it waits for its
// turn. After that no work is dropped, and the state has all that the function did until it stopped.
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
	var results Results
	var done semaphore.Fence
	if err = p.enter(); err == nil {
		results, done, err = p.invoke(ctx, mode, e, args)
		err = errors.Join(err, p.leave())
	}
	if err != nil {
		return nil, nil, errors.Join(fmt.Errorf("call %s: %w", name, err), results.Close())
	}
	return results, done, nil
}

// invoke may return some results with an error.
func (p *Program) invoke(ctx context.Context, mode halmodule.Mode, e *export, args []Value) (Results, semaphore.Fence, error) {
	signature := e.function.Signature
	values := make([]vm.Value, len(signature.Params)+len(signature.Results))
	defer release(values)
	in, out := values[:len(signature.Params)], values[len(signature.Params):]
	if err := p.importArguments(e, args, in); err != nil {
		return nil, nil, err
	}
	var signal vm.Ref
	if e.Async {
		// The session does the waiting, so the function's own wait is null.
		signal = halmodule.NewFence()
		in[len(args)], in[len(args)+1] = vm.Value{Kind: vm.Reference}, vm.Value{Kind: vm.Reference, Ref: signal}
	}
	done, err := p.runInTurn(ctx, mode, func(ctx context.Context) error {
		if err := p.instance.Call(ctx, e.function, in, out); err != nil {
			return err
		}
		return halmodule.FenceError(signal)
	})
	if err != nil {
		return nil, nil, err
	}
	results, err := exportResults(out)
	return results, done, err
}

// runInTurn orders a call after the one before it, if the program has state.
func (p *Program) runInTurn(ctx context.Context, mode halmodule.Mode, f func(context.Context) error) (semaphore.Fence, error) {
	if p.turn == nil {
		return p.host.Run(ctx, mode, f)
	}
	var latest semaphore.Fence
	select {
	case latest = <-p.turn:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	defer func() { p.turn <- latest }()
	if !mode.Async {
		// Work that was queued behind the earlier calls could not be taken back if ctx ended.
		_ = latest.Wait(ctx) // Reached tells the reasons apart.
	}
	switch reached, err := latest.Reached(); {
	case err != nil:
		return nil, fmt.Errorf("the program's state was lost in an earlier call: %w", err)
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case !reached:
		mode.After = semaphore.Join(latest, mode.After)
	}
	mode.HasState = true
	done, err := p.host.Run(ctx, mode, f)
	// A call that failed before it issued any work leaves the order as it was.
	if done != nil || err == nil {
		latest = semaphore.Join(done) // a copy, since done is the caller's
	}
	return done, err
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
