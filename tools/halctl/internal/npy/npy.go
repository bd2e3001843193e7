// Package npy reads and writes NumPy's .npy files, versions 1 to 3, with the
// types that ml_dtypes adds.
//
// An array in memory is always what a kernel expects: little-endian, in C order,
// and packed if its elements have under 8 bits. Files are converted as they are
// read and written.
package npy

import (
	"bytes"
	"fmt"
)

// maxHeaderSize is in bytes.
const maxHeaderSize = 1 << 20

const magic = "\x93NUMPY"

// HasMagic reports whether data starts as a .npy file does.
func HasMagic(data []byte) bool { return bytes.HasPrefix(data, []byte(magic)) }

// errorf returns an error that matches one of hal's sentinels.
func errorf(sentinel error, format string, args ...any) error {
	return fmt.Errorf("npy: %w: %s", sentinel, fmt.Sprintf(format, args...))
}
