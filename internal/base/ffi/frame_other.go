//go:build !linux || !amd64

package ffi

import "github.com/ebitengine/purego"

// Call calls f with Args.
func (frame *Frame) Call(f Func) uintptr {
	frame.target = f
	frame.result, _, _ = purego.SyscallN(uintptr(frame.target), frame.Args[:]...)
	return frame.result
}
