// Package piglit runs piglit's OpenCL program tests, which are kernels with
// inputs and expected outputs, on anything that can launch a code object.
//
// The tests are read from the installed piglit and compiled through the cache of
// package testenv. Results are judged as by piglit's cl-program-tester, with
// three exceptions that make it stricter: an output starts as the complement of
// what is expected, a tolerance without "ulp" is absolute, and an expected NaN
// or infinity is checked.
package piglit

import "context"

// Runner is what executes the tests.
type Runner interface {
	// Load prepares a code object for launches.
	Load(ctx context.Context, object []byte) (Program, error)
}

// Program is a loaded code object.
type Program interface {
	// Run launches a kernel and waits for it. It leaves what each buffer holds
	// afterwards in the argument's Data.
	Run(ctx context.Context, launch Launch) error

	Close() error
}

// Launch is one run of a kernel.
type Launch struct {
	Kernel string
	Args   []Arg // in the kernel's order, without the hidden ones

	// Dimensions is 1 to 3. Past it, sizes are 1 and offsets 0.
	Dimensions int
	GlobalSize [3]uint32 // in work-items, a multiple of LocalSize
	LocalSize  [3]uint32
	Offset     [3]uint64 // of the global ids
}

// Groups returns the number of workgroups in each dimension.
func (l Launch) Groups() [3]uint32 {
	var groups [3]uint32
	for i := range groups {
		groups[i] = l.GlobalSize[i] / l.LocalSize[i]
	}
	return groups
}

// ArgKind says how an argument reaches the kernel.
type ArgKind int

// The kinds of argument.
const (
	Value  ArgKind = iota // Data itself
	Buffer                // a pointer to global memory that holds Data
	Local                 // a pointer to Size bytes of local memory
	Null                  // a null pointer
)

// Arg is an argument of a kernel.
type Arg struct {
	Kind ArgKind
	Data []byte // of a Value or Buffer
	Size int    // of a Local
}
