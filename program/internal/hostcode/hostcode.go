// Package hostcode joins package program to the loader of CPU code. The loader
// needs the C library, so only those who import program/cpu link it.
package hostcode

import "github.com/gohal/gohal/hal"

// Loader loads the executables that IREE compiles for this machine's CPU.
type Loader interface {
	// Format is IREE's name for those executables, such as "embedded-elf-x86_64".
	Format() string
	// Feature reports whether the CPU has the feature that LLVM calls name,
	// such as "avx2". For a tuning flag, and anything else that cannot be
	// asked of the CPU, known is false.
	Feature(name string) (has, known bool)
	// Load returns a kernel for each export of the image, in order, and does
	// not keep the image. A kernel's workgroup has one work-item. Its
	// parameters are a buffer for each binding, then a 4-byte value for each
	// constant. The code is unmapped once the kernels are unreachable.
	Load(image []byte) ([]hal.GoKernel, error)
}

var registered Loader

// Register sets the loader. Only an init function may call it.
func Register(l Loader) { registered = l }

// Registered returns the loader, or nil if there is none.
func Registered() Loader { return registered }
