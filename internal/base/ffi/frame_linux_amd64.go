package ffi

import "unsafe"

// trampoline is the address of a C function that makes the call in a [Frame].
var trampoline uintptr

//go:linkname cgocall runtime.cgocall
func cgocall(function uintptr, argument unsafe.Pointer) int32

// Call calls f with Args. It enters C as purego does, but copies the arguments
// once, where purego copies 32 words several times.
func (frame *Frame) Call(f Func) uintptr {
	frame.target = f
	cgocall(trampoline, unsafe.Pointer(frame))
	return frame.result
}
