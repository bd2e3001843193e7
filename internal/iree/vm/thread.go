package vm

import (
	"context"
	"fmt"
	"sync"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/iree/bytecode"
)

const (
	maxDepth = 1024
	// maxRegisters bounds each bank, over all the frames of a stack.
	maxRegisters = 1 << 20
)

// thread is the state of one [Instance.Call].
type thread struct {
	call  Call // its context is the thread's
	words bank[uint64]
	refs  bank[Ref]
	depth int
	// stack gathers the frames of an error as it unwinds.
	stack []Frame
}

var threads = sync.Pool{New: func() any { return new(thread) }}

// bank is a stack of registers. Those above its top are zero.
type bank[T any] struct {
	registers []T
	top       int
}

// push returns n more registers. Growing copies nothing: older frames keep the old array.
func (b *bank[T]) push(n int) []T {
	if b.top += n; b.top > len(b.registers) {
		b.registers = make([]T, 2*b.top)
	}
	return b.registers[b.top-n : b.top]
}

// execute runs fn on a thread from the pool. The values have been checked against its signature.
func execute(ctx context.Context, fn *function, args, results []Value) error {
	t := threads.Get().(*thread)
	t.call.ctx = ctx
	err := t.start(fn, args, results)
	if err != nil {
		err = &Error{Err: err, Stack: t.stack}
	}
	// Not deferred: a thread in which a host function panicked is not used again.
	t.call, t.stack = Call{results: t.call.results}, nil
	threads.Put(t)
	return err
}

func (t *thread) start(fn *function, args, results []Value) error {
	f, err := t.push(fn)
	if err != nil {
		return err
	}
	defer t.pop(&f)
	for i, r := range fn.Params {
		if r.IsRef() {
			f.setRef(r, retain(args[i].Ref))
		} else {
			f.words[r] = args[i].Bits
		}
	}
	returned, err := t.run(fn, &f)
	for i, r := range returned {
		switch kind := Kind(fn.Signature.Results[i]); kind {
		case Reference:
			results[i] = Value{Kind: kind, Ref: f.takeRef(r)}
		case I32, F32:
			results[i] = Value{Kind: kind, Bits: uint64(uint32(f.words[r]))}
		default:
			results[i] = Value{Kind: kind, Bits: f.words[r]}
		}
	}
	return err
}

// invoke calls fn for the instruction in of the caller.
func (t *thread) invoke(fn *function, caller *frame, in *bytecode.Instruction) error {
	f, err := t.push(fn)
	if err != nil {
		return err
	}
	defer t.pop(&f)
	for i, r := range fn.Params {
		f.assign(r, caller, in.Args[i])
	}
	returned, err := t.run(fn, &f)
	for i, r := range returned {
		caller.assign(in.Results[i], &f, r)
	}
	return err
}

func (t *thread) invokeImport(callee *imported, caller *frame, in *bytecode.Instruction) error {
	switch {
	case callee.host != nil:
		return t.call.run(callee, caller, in)
	case callee.function != nil:
		return t.invoke(callee.function, caller, in)
	}
	return fmt.Errorf("%w: the program calls the optional import %s, which no module provides", hal.ErrNotFound, callee.Name)
}

// push makes a frame for fn. It checks the context, since calls can take as long as loops.
func (t *thread) push(fn *function) (frame, error) {
	if err := t.call.ctx.Err(); err != nil {
		return frame{}, err
	}
	if t.depth == maxDepth {
		return frame{}, fmt.Errorf("%w: the program's calls nest more than %d deep", hal.ErrOutOfRange, maxDepth)
	}
	if t.words.top+fn.Words > maxRegisters || t.refs.top+fn.Refs > maxRegisters {
		return frame{}, fmt.Errorf("%w: the program's stack needs more than %d registers", hal.ErrOutOfRange, maxRegisters)
	}
	t.depth++
	return frame{words: t.words.push(fn.Words), refs: t.refs.push(fn.Refs)}, nil
}

func (t *thread) pop(f *frame) {
	clear(f.words)
	releaseAll(f.refs)
	t.words.top -= len(f.words)
	t.refs.top -= len(f.refs)
	t.depth--
}

// unwind adds the instruction at pc to the stack of the error that is being returned.
func (t *thread) unwind(fn *function, pc int) {
	m, offset := fn.module, fn.Origins[pc].Offset
	t.stack = append(t.stack, Frame{Function: m.FunctionName(fn.index), Offset: int(offset), Location: m.Location(fn.index, offset)})
}
