//go:build !linux

package ffi

import (
	"errors"
	"runtime"
)

// Open loads a library by its path, or by its name from the loader's path.
func Open(string) (Library, error) {
	return Library{}, errors.New("C libraries are not loaded on " + runtime.GOOS)
}

// Func finds a function of l or of a library that it needs. It returns zero if there is none.
func (Library) Func(string) Func { return 0 }
