package alu

import "unsafe"

// Vector points to an array with one value for each lane. It has no type of its
// own: the [Type] of the operand says how to read it.
type Vector struct{ first unsafe.Pointer }

// VectorAt returns the vector that starts at first. The array there must have room
// for the widest type that is viewed in it.
func VectorAt[T uint32 | uint64](first *T) Vector { return Vector{unsafe.Pointer(first)} }

// View returns the first n values of v.
func View[T any](v Vector, n int) []T { return unsafe.Slice((*T)(v.first), n) }
