package ffi

import (
	"runtime"

	"github.com/ebitengine/purego"
)

// Open loads a library by its path, or by its name from the loader's path.
func Open(name string) (Library, error) {
	// The loader keeps the reason for a failure per thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	handle, err := purego.Dlopen(name, purego.RTLD_NOW|purego.RTLD_LOCAL)
	return Library{handle}, err
}

// Func finds a function of l or of a library that it needs. It returns zero if there is none.
func (l Library) Func(name string) Func {
	// A reason left behind on a thread would be taken by other code for its own failure.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	address, err := purego.Dlsym(l.handle, name)
	if err != nil {
		return 0
	}
	return Func(address)
}
