package local

import (
	"fmt"
	"unsafe"

	"github.com/gohal/gohal/hal"
)

// Element is a type that any bytes are a valid value of, and that is aligned to
// no more than its size.
type Element interface {
	~int8 | ~int16 | ~int32 | ~int64 | ~uint8 | ~uint16 | ~uint32 | ~uint64 |
		~float32 | ~float64 | ~complex64 | ~complex128
}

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
	if len(wg.Args[i]) != int(unsafe.Sizeof(v)) {
		panic(fmt.Errorf("%w: argument %d has %d bytes, so it is no %T", hal.ErrInvalidArgument, i, len(wg.Args[i]), v))
	}
	return view[T](wg.Args[i])[0]
}

func view[T Element](data []byte) []T {
	var element T
	if len(data) < int(unsafe.Sizeof(element)) {
		if data == nil {
			return nil
		}
		return []T{}
	}
	if address := addressOf(data); address%uint64(unsafe.Alignof(element)) != 0 {
		panic(fmt.Errorf("%w: the memory at %#x is not aligned for %T", hal.ErrInvalidArgument, address, element))
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(data))), len(data)/int(unsafe.Sizeof(element)))
}

func addressOf(data []byte) uint64 { return uint64(uintptr(unsafe.Pointer(unsafe.SliceData(data)))) }

// alignedBytes returns new memory that is aligned to [hal.Alignment].
func alignedBytes(size int) []byte {
	data := make([]byte, size+hal.Alignment-1)
	return data[-addressOf(data)%hal.Alignment:][:size:size]
}
