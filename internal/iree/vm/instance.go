package vm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/iree/bytecode"
)

// Instance is a set of linked modules with their globals.
type Instance struct {
	modules   []*module
	functions []*Function
	heap      heap
	closed    atomic.Bool
}

// Function is an export of one of an instance's modules.
type Function struct {
	Module *bytecode.Module
	bytecode.Export
	// WritesGlobals says that it or a callee, in any module, stores a global, or may
	// change a list or buffer that a global holds.
	WritesGlobals bool
	// Loops says that it or a callee branches backwards or recurses, and so may never return.
	Loops bool

	function *function
}

// module is a module's state in one instance.
type module struct {
	*bytecode.Module
	functions   []function
	imports     []imported
	rodata      []Buffer
	globalBytes []byte
	globalRefs  []Ref
	heap        *heap
	// init and deinit are nil if the module has none.
	init, deinit *function
}

type function struct {
	*bytecode.Function
	module  *module
	index   int
	effects effects
}

// imported is an import and what it resolved to: a host function, another module's, or neither.
type imported struct {
	*bytecode.Import
	host     func(*Call) error
	function *function
}

func (i *imported) isResolved() bool { return i.host != nil || i.function != nil }

// Functions returns the exports of all modules, in order, without __init and __deinit.
func (in *Instance) Functions() []*Function { return slices.Clone(in.functions) }

// Call runs f, which must be one of the instance's. It borrows args. If it succeeds it fills
// results, whose refs the caller then owns. A failure of the running program is an [*Error].
//
// Calls may run at the same time, as long as no running function WritesGlobals.
// Once ctx is done, a call stops at its next loop or call of a bytecode function.
func (in *Instance) Call(ctx context.Context, f *Function, args, results []Value) error {
	if in.closed.Load() {
		return fmt.Errorf("calling %s.%s: the program is %w", f.Module.Name, f.Name, hal.ErrClosed)
	}
	if !hasKinds(args, f.Signature.Params) || len(results) != len(f.Signature.Results) {
		kinds := make([]Kind, len(args))
		for i, arg := range args {
			kinds[i] = arg.Kind
		}
		return fmt.Errorf("%w: %s.%s has the signature %v, and got the arguments %v and room for %d results",
			hal.ErrInvalidArgument, f.Module.Name, f.Name, f.Signature, kinds, len(results))
	}
	return execute(ctx, f.function, args, results)
}

// Close runs each module's __deinit, from the last to the first, and releases its globals
// whether or not that succeeds. No call may be running. Closing again does nothing.
func (in *Instance) Close(ctx context.Context) error {
	if in.closed.Swap(true) {
		return nil
	}
	var errs []error
	for _, m := range slices.Backward(in.modules) {
		if m.deinit != nil {
			errs = append(errs, execute(ctx, m.deinit, nil, nil))
		}
		releaseAll(m.globalRefs)
	}
	return errors.Join(errs...)
}
