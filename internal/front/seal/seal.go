// Package seal lets the front's packages share the state behind a public type
// without exporting any of it.
//
// A public type is declared as
//
//	type Buffer seal.Of[core.Buffer]
//
// It then has no fields or methods but its own, and converts to and from its
// state for free. The constraints guarantee that the layouts are identical.
package seal

import "unsafe"

// Of hides a T.
type Of[T any] struct {
	state T //nolint:unused // It is reached by conversion.
}

// New returns a public value with the given state.
func New[P ~struct{ state T }, T any](state T) P { return P(struct{ state T }{state}) }

// State returns the state of a public value.
func State[P ~struct{ state T }, T any](public P) T { return struct{ state T }(public).state }

// Open returns the state behind a public value. Nil stays nil.
func Open[P ~struct{ state T }, T any](public *P) *T { return (*T)(unsafe.Pointer(public)) }

// OpenAll returns the states behind a slice of public values.
func OpenAll[P ~struct{ state T }, T any](public []P) []T {
	return *(*[]T)(unsafe.Pointer(&public))
}

// As returns the public view of state. Nil stays nil.
func As[P ~struct{ state T }, T any](state *T) *P { return (*P)(unsafe.Pointer(state)) }
