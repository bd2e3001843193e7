// Package npy reads and writes NumPy's .npy files, versions 1 to 3.
//
// An array in memory is always what a kernel expects: little-endian and in C
// order. Files in Fortran order or big-endian are converted as they are read.
package npy

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/gohal/gohal/hal"
)

// The limits on a file.
const (
	MaxHeaderSize = 1 << 20  // in bytes
	MaxDimensions = 64       // NumPy's own limit
	MaxDataSize   = 64 << 30 // in bytes
)

const magic = "\x93NUMPY"

// HasMagic reports whether data starts as a .npy file does.
func HasMagic(data []byte) bool { return bytes.HasPrefix(data, []byte(magic)) }

// Array is an array of any number of dimensions.
type Array struct {
	Type  Type
	Shape []int  // empty for a scalar
	Data  []byte // little-endian, with the last index varying fastest
}

// dataSize returns the number of bytes that the type and shape call for.
func (a Array) dataSize() (int, error) {
	if len(a.Shape) > MaxDimensions {
		return 0, errorf(hal.ErrOutOfRange, "%d dimensions are over the limit of %d", len(a.Shape), MaxDimensions)
	}
	// As in NumPy, an empty dimension does not excuse the others.
	size := a.Type.Size
	for _, n := range a.Shape {
		if n < 0 {
			return 0, errorf(hal.ErrInvalidArgument, "shape %v has a negative dimension", a.Shape)
		}
		if n > MaxDataSize/size {
			return 0, errorf(hal.ErrOutOfRange, "shape %v of %v is over the limit of %d GiB", a.Shape, a.Type, MaxDataSize>>30)
		}
		size *= max(n, 1)
	}
	if slices.Contains(a.Shape, 0) {
		return 0, nil
	}
	return size, nil
}

// errorf returns an error that matches one of hal's sentinels.
func errorf(sentinel error, format string, args ...any) error {
	return fmt.Errorf("npy: %w: %s", sentinel, fmt.Sprintf(format, args...))
}
