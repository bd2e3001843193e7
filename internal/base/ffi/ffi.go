// Package ffi calls C libraries without cgo, and reads the memory that they own.
// Only Linux can load a library.
package ffi

import (
	"runtime"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"
)

// Func is the address of a C function whose arguments and result are integers or pointers.
type Func uintptr

// Arg is one argument of a [Func]. Its zero value is 0, or a null pointer.
type Arg struct {
	word    uintptr
	pointer unsafe.Pointer
}

type integer interface {
	~int | ~int32 | ~int64 | ~uint32 | ~uint64 | ~uintptr
}

// Int passes a number, a handle, or an address outside the Go heap.
func Int[T integer](v T) Arg { return Arg{word: uintptr(v)} }

// Ref passes the address of a value that holds no Go pointers. C must not keep it.
func Ref[T any](p *T) Arg { return Arg{pointer: unsafe.Pointer(p)} }

// Slice passes the address of the first element as [Ref] does, or null if there is none.
func Slice[T any](s []T) Arg {
	if len(s) == 0 {
		return Arg{}
	}
	return Ref(&s[0])
}

// String passes a copy of s that ends in a zero byte.
func String(s string) Arg { return Slice(append([]byte(s), 0)) }

// Call calls f. Of a result narrower than a pointer, only the low bits have meaning.
func (f Func) Call(args ...Arg) uintptr {
	// Pinning also moves the values off the stack, which a callback could relocate.
	var pin runtime.Pinner
	defer pin.Unpin()
	words := make([]uintptr, len(args))
	for i, arg := range args {
		words[i] = arg.word
		if arg.pointer != nil {
			pin.Pin(arg.pointer)
			words[i] = uintptr(arg.pointer)
		}
	}
	result, _, _ := purego.SyscallN(uintptr(f), words...)
	return result
}

// pinners keeps what C holds from the collector, which would panic on finding a forgotten pinner.
var pinners sync.Map

// Pin returns the address of s, which is not empty, for C to keep until unpin is called.
func Pin(s []byte) (address uintptr, unpin func()) {
	pin := new(runtime.Pinner)
	pin.Pin(&s[0])
	pinners.Store(pin, nil)
	return uintptr(unsafe.Pointer(&s[0])), func() {
		pin.Unpin()
		pinners.Delete(pin)
	}
}

// At views the memory at an address outside the Go heap.
func At[T any](address uintptr) *T { return *(**T)(unsafe.Pointer(&address)) }

// Array views n elements at an address outside the Go heap.
//
// Inlined, it leaves an integer where Go 1.26's compiler wants a pointer, and a copy of
// constant length into the result crashes the compiler.
//
//go:noinline
func Array[T any](address uintptr, n int) []T { return unsafe.Slice(At[T](address), n) }

// GoString copies a C string. A null pointer is the empty string.
func GoString(address uintptr) string {
	if address == 0 {
		return ""
	}
	n := 0
	for *At[byte](address + uintptr(n)) != 0 {
		n++
	}
	return string(Array[byte](address, n))
}
