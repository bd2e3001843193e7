package vm

import (
	"cmp"
	"context"
	"fmt"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/iree/bytecode"
)

// elementSize is the number of bytes in an element.
const elementSize = 32

// List is a vm.list. It holds numbers of one type, refs of one type, or any mix of both.
// As in IREE, a list that comes to contain itself is never released.
type List struct {
	count    Count
	heap     *heap // nil if the host made the list
	of       bytecode.Type
	elements []element
}

// element is a number if scalar is set, and otherwise a ref.
type element struct {
	scalar bytecode.Scalar
	word   uint64
	ref    Ref
}

// NewList returns a list of any values that starts with refs. It takes over their references.
func NewList(refs ...Ref) *List {
	l := &List{elements: make([]element, len(refs))}
	for i, ref := range refs {
		l.elements[i].ref = ref
	}
	return l
}

// TypeName implements [Ref].
func (l *List) TypeName() string { return bytecode.ListType }

// Retain implements [Ref].
func (l *List) Retain() { l.count.Retain() }

// Release implements [Ref]. It does not recurse, since lists can nest deeper than a stack.
func (l *List) Release() {
	if !l.count.Drop() {
		return
	}
	for dead := []*List{l}; len(dead) > 0; {
		l, dead = dead[len(dead)-1], dead[:len(dead)-1]
		for _, e := range l.elements {
			if inner, ok := e.ref.(*List); !ok {
				release(e.ref)
			} else if inner.count.Drop() {
				dead = append(dead, inner)
			}
		}
		l.heap.free(objectSize + elementSize*uint64(cap(l.elements)))
		l.heap, l.elements = nil, nil
	}
}

func (m *module) allocList(f *frame, in *bytecode.Instruction) error {
	elements, err := allocate[element](m.heap, f.index(in.Operands[0]), elementSize)
	if err != nil {
		return err
	}
	f.setRef(in.Result, &List{heap: m.heap, of: m.Types[in.Type], elements: elements[:0]})
	return nil
}

// runList runs an instruction whose first operand is a list.
func (m *module) runList(ctx context.Context, f *frame, in *bytecode.Instruction) error {
	l, ok := f.ref(in.Operands[0]).(*List)
	if !ok {
		return wrongRef(f.ref(in.Operands[0]), bytecode.ListType)
	}
	if in.Op == bytecode.ListSize {
		f.words[in.Result] = uint64(len(l.elements))
		return nil
	}
	n := f.index(in.Operands[1])
	if in.Op == bytecode.ListReserve || in.Op == bytecode.ListResize {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := l.reserve(n, m.heap); err != nil || in.Op == bytecode.ListReserve {
			return err
		}
		l.resize(int(n))
		return nil
	}
	if n >= uint64(len(l.elements)) {
		return fmt.Errorf("%w: index %d of a list of %d", hal.ErrOutOfRange, int32(n), len(l.elements))
	}
	switch e := &l.elements[n]; in.Op {
	case bytecode.ListGet:
		return e.get(f, in)
	case bytecode.ListGetRef:
		return e.getRef(f, in.Result, m.Types[in.Type])
	case bytecode.ListSet:
		return e.set(l.of, f.words[in.Operands[2]], in.Scalar)
	default:
		return e.setRef(l.of, f, in.Operands[2])
	}
}

// reserve makes room for n elements. A list of the host's that grows counts towards h from then on.
func (l *List) reserve(n uint64, h *heap) error {
	old := uint64(cap(l.elements))
	if n <= old {
		return nil
	}
	elements, err := allocate[element](h, max(n, old+old/4), elementSize)
	if err != nil {
		return err
	}
	l.heap.free(objectSize + elementSize*old)
	l.heap, l.elements = h, append(elements[:0], l.elements...)
	return nil
}

// resize needs the room to be there. New elements are zero or null.
func (l *List) resize(n int) {
	old := len(l.elements)
	for i := n; i < old; i++ {
		replace(&l.elements[i].ref, nil)
	}
	l.elements = l.elements[:n]
	for i := old; i < n; i++ {
		l.elements[i] = element{scalar: l.of.Scalar}
	}
}

func (e *element) get(f *frame, in *bytecode.Instruction) error {
	if e.scalar == 0 {
		return fmt.Errorf("%w: the list's element is no number", hal.ErrInvalidArgument)
	}
	f.words[in.Result] = convert(e.word, e.scalar, in.Scalar)
	return nil
}

// getRef gives null for a ref of another type than t. That is how a program tests the type.
func (e *element) getRef(f *frame, to bytecode.Register, t bytecode.Type) error {
	if e.scalar != 0 {
		return fmt.Errorf("%w: the list's element is no ref", hal.ErrInvalidArgument)
	}
	ref := take(&e.ref, to.IsMove())
	if !hasType(ref, t) {
		replace(&ref, nil)
	}
	f.setRef(to, ref)
	return nil
}

// set stores a number of type s in an element of a list of the given type.
func (e *element) set(of bytecode.Type, word uint64, s bytecode.Scalar) error {
	if of.Ref != "" {
		return fmt.Errorf("%w: a list of %s cannot hold a number", hal.ErrInvalidArgument, of.Ref)
	}
	e.scalar = cmp.Or(of.Scalar, s)
	e.word = convert(word, s, e.scalar)
	replace(&e.ref, nil)
	return nil
}

func (e *element) setRef(of bytecode.Type, f *frame, from bytecode.Register) error {
	if of.Scalar != 0 {
		return fmt.Errorf("%w: a list of numbers cannot hold a ref", hal.ErrInvalidArgument)
	}
	if err := checkType(f.ref(from), of); err != nil {
		return err
	}
	e.scalar = 0
	replace(&e.ref, f.takeRef(from))
	return nil
}

// convert changes the type of a list's number. As in IREE, between an integer and a float it gives zero.
func convert(word uint64, from, to bytecode.Scalar) uint64 {
	switch {
	case from == to:
		return word
	case from.IsFloat() != to.IsFloat():
		return 0
	case from.IsFloat():
		return fromFloat(toFloat(word, from), to)
	}
	return uint64(signExtend(word, from))
}
