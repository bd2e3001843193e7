package ffi

import "unsafe"

//go:linkname cgocall runtime.cgocall
func cgocall(function Func, argument unsafe.Pointer) int32

// Enter calls int f(T *) on the thread's own stack, by the cheapest way into C.
// The caller keeps alive whatever f reaches through addresses in the argument.
func Enter[T any](f Func, argument *T) int32 { return cgocall(f, unsafe.Pointer(argument)) }
