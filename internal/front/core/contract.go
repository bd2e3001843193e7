package core

// Contract is what a kernel's compiler expects of each launch, where the code does
// not record it and so no driver knows. Triton's kernels have one.
type Contract struct {
	// SharedBytes is the dynamic shared memory that each launch asks for. The
	// function's Info counts it as the kernel's own.
	SharedBytes uint32
	// ArgumentBytes is the size of the driver's argument block, which goes on past
	// the caller's arguments with the pointers to scratch memory.
	ArgumentBytes uint32
	// Scratch lists those of the pointers that the kernel uses. The others are null.
	Scratch []Scratch
	// Assumptions has an entry for each of the caller's arguments.
	Assumptions []Assumption
}

// Scratch is a pointer to memory that one launch has to itself, with undefined contents.
type Scratch struct {
	// Param is its index among the driver's parameters, and Offset its place in the argument block.
	Param         int
	Offset        uint32
	BytesPerGroup uint32
}

// Assumption is what the compiler took for granted about an argument.
type Assumption struct {
	// Divisor divides the integer or the address. It is zero if nothing was assumed.
	Divisor uint32
	// MaxBytes bounds the length of a buffer, unless it is zero.
	MaxBytes int64
}
