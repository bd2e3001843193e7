// Package vm runs IREE's bytecode. It links modules to each other and to functions of the
// host, and knows nothing of devices: to it, they are counted references.
//
// No module that package bytecode has verified can crash it. Whatever depends on values,
// such as an index or a divisor, is checked as the code runs.
package vm

import (
	"fmt"
	"sync/atomic"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/iree/bytecode"
)

// Ref is a counted reference to an object, and nil is null. Programs compare refs with ==,
// so implement it on a pointer. Its methods must be safe for concurrent use.
type Ref interface {
	Retain()
	Release()
	// TypeName returns the name that modules know the type by, such as "hal.buffer".
	TypeName() string
}

// Count counts references, for a [Ref] to embed. The zero value is one reference.
type Count struct {
	extra atomic.Int64
}

// Retain adds a reference.
func (c *Count) Retain() { c.extra.Add(1) }

// Drop removes a reference. If it was the last, c is back at its zero value, so that the
// object can be used again.
func (c *Count) Drop() (last bool) {
	// With one reference there is no other owner who could add one.
	if c.extra.Load() == 0 {
		return true
	}
	if c.extra.Add(-1) >= 0 {
		return false
	}
	c.extra.Store(0)
	return true
}

// Kind is the type of a [Value], as its letter in a signature.
type Kind byte

// The kinds of value.
const (
	I32       Kind = 'i'
	I64       Kind = 'I'
	F32       Kind = 'f'
	F64       Kind = 'F'
	Reference Kind = 'r'
)

// String returns a name such as "i32" or "ref".
func (k Kind) String() string {
	switch k {
	case I32:
		return "i32"
	case I64:
		return "i64"
	case F32:
		return "f32"
	case F64:
		return "f64"
	case Reference:
		return "ref"
	}
	return fmt.Sprintf("Kind(%d)", byte(k))
}

// Value is an argument or a result.
type Value struct {
	Kind Kind
	// Bits holds a number. One of 32 bits is in the lower half, and in a result the upper is zero.
	Bits uint64
	Ref  Ref
}

func retain(ref Ref) Ref {
	if ref != nil {
		ref.Retain()
	}
	return ref
}

func release(ref Ref) {
	if ref != nil {
		ref.Release()
	}
}

// replace hands a reference over to a slot, and releases the one that was there.
func replace(slot *Ref, ref Ref) {
	old := *slot
	*slot = ref
	release(old)
}

// take returns a reference of the caller's own: the slot's if move is set, or else a new one.
func take(slot *Ref, move bool) Ref {
	ref := *slot
	if !move {
		return retain(ref)
	}
	*slot = nil
	return ref
}

func releaseAll(refs []Ref) {
	for i, ref := range refs {
		if ref != nil {
			refs[i] = nil
			ref.Release()
		}
	}
}

// hasType reports whether a variable of type t can hold ref.
func hasType(ref Ref, t bytecode.Type) bool {
	return ref == nil || t == bytecode.Type{} || ref.TypeName() == t.Ref
}

func checkType(ref Ref, t bytecode.Type) error {
	if hasType(ref, t) {
		return nil
	}
	if t.Ref == "" {
		return wrongRef(ref, "number")
	}
	return wrongRef(ref, t.Ref)
}

func wrongRef(ref Ref, want string) error {
	if ref == nil {
		return fmt.Errorf("%w: expected a %s, found null", hal.ErrInvalidArgument, want)
	}
	return fmt.Errorf("%w: expected a %s, found a %s", hal.ErrInvalidArgument, want, ref.TypeName())
}
