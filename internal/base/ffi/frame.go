package ffi

import "unsafe"

// Frame makes calls that allocate nothing, one at a time. The caller keeps what
// the arguments point at alive and in place.
type Frame struct {
	// Args holds the arguments of the next call. C ignores those past its own.
	Args [11]uintptr
	// target and result pass through the frame where assembly makes the call.
	target Func
	result uintptr
}

// AddressOf returns an argument for a [Frame] that points at a value on the heap.
func AddressOf[T any](p *T) uintptr { return uintptr(unsafe.Pointer(p)) }
