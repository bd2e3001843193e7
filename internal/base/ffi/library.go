package ffi

import "structs"

// Library is a shared library. It is never unloaded.
type Library struct{ handle uintptr }

// Process finds what the program and the libraries that it was linked with define.
var Process Library

// symbolInfo is Dl_info.
type symbolInfo struct {
	_          structs.HostLayout
	File, Base uintptr
	_          [2]uintptr
}

// Origin returns the file that defines f, and the address at which that is loaded.
func (f Func) Origin() (path string, base uintptr) {
	var info symbolInfo
	Process.Func("dladdr").Call(Int(f), Ref(&info))
	return GoString(info.File), info.Base
}
