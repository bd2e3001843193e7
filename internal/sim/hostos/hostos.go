// Package hostos holds what the virtual GPU asks of the real operating system, and its raw views of
// memory. Only Linux is supported; elsewhere every call fails with [errors.ErrUnsupported].
package hostos

import (
	"errors"
	"fmt"
	"runtime/debug"
	"unsafe"
)

// FileID tells one open file from another, through any number of descriptors.
type FileID struct{ device, inode uint64 }

// Slice returns the n values at an address of this process. The caller vouches for them.
//
//go:nocheckptr
func Slice[T any](addr uint64, n int) []T {
	return unsafe.Slice((*T)(unsafe.Add(nil, addr)), n)
}

// Peek fills b, whose length is a multiple of 8, with the bytes at an aligned address. They may be
// others' to write or the collector's to free, so it takes no lasting pointer and is no data race.
//
//go:nocheckptr
//go:norace
func Peek(b []byte, addr uint64) {
	words := unsafe.Slice((*uint64)(unsafe.Pointer(unsafe.SliceData(b))), len(b)/8)
	for i := range words {
		words[i] = *(*uint64)(unsafe.Add(nil, addr+8*uint64(i)))
	}
}

// As returns the start of b as a T. It panics if b is too short.
func As[T any](b []byte) *T {
	var t T
	return (*T)(unsafe.Pointer(&b[:unsafe.Sizeof(t):len(b)][0]))
}

// Address returns where b starts.
func Address(b []byte) uint64 { return uint64(uintptr(unsafe.Pointer(unsafe.SliceData(b)))) }

// ErrUnmapped is the error of [Guard].
var ErrUnmapped = errors.New("the process unmapped memory that it had lent to a GPU")

// memoryFault is the value of the panic that [debug.SetPanicOnFault] asks for.
type memoryFault interface{ Addr() uintptr }

// Guard calls f, and turns a segmentation fault in it into [ErrUnmapped].
func Guard(f func()) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch r := recover().(type) {
		case nil:
		case memoryFault:
			err = fmt.Errorf("%w: host address %#x", ErrUnmapped, r.Addr())
		default:
			panic(r)
		}
	}()
	f()
	return nil
}
