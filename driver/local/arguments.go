package local

import (
	"fmt"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/raw"
)

// Element is an integer, floating-point or complex type of fixed size.
type Element = raw.Number

// Slice returns a kernel's argument i, a buffer or shared memory, as whole
// elements and without a copy. A null pointer is nil. It panics, which fails the
// dispatch, if the memory is not aligned for T.
func Slice[T Element](wg *hal.Workgroup, i int) []T { return view[T](wg.Args[i]) }

// Shared returns all of a workgroup's shared memory as whole elements. What
// [hal.GoKernel.SharedBytes] asked for comes first.
func Shared[T Element](wg *hal.Workgroup) []T { return view[T](wg.Shared) }

// Value returns a kernel's argument i. It panics, which fails the dispatch, if
// that is not of T's size. Decode a struct from wg.Args[i] with encoding/binary.
func Value[T Element](wg *hal.Workgroup, i int) (v T) {
	if len(wg.Args[i]) != raw.Size[T]() {
		panic(fmt.Errorf("%w: argument %d has %d bytes, so it is no %T", hal.ErrInvalidArgument, i, len(wg.Args[i]), v))
	}
	return view[T](wg.Args[i])[0]
}

func view[T Element](data []byte) []T {
	values, ok := raw.Slice[T](data[:len(data)-len(data)%raw.Size[T]()])
	if !ok {
		panic(fmt.Errorf("%w: the memory at %#x is not aligned for %T", hal.ErrInvalidArgument, raw.Address(data), values))
	}
	return values
}
