package hsa

import (
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/codeobject/debuginfo"
	"github.com/gohal/gohal/internal/amd/kfd"
)

// Driver is the amdgpu driver, with what it offers this module beyond the public API.
type Driver interface {
	hal.Driver
	// On returns the driver for the machine behind system. Each runtime that it
	// starts is passed through wrap, unless that is nil.
	On(system kfd.System, wrap func(Runtime) Runtime) hal.Driver
}

// Function is a kernel that a [Driver] has loaded.
type Function interface {
	hal.Function
	// Descriptors returns the address of the kernel's descriptor on each GPU.
	// Dispatch packets name the kernel by that address.
	Descriptors() []uint64
	// Frames returns the source of the instruction at an offset from the kernel's entry, the innermost
	// function first. The first call reads the code object again.
	Frames(offset int64) []hal.SourceFrame
	// DeclaredParams returns what the file says of each parameter's type: in its metadata, its DWARF or the kernel's name.
	DeclaredParams() []debuginfo.Param
}

// LoanWatcher is a wrapped [Runtime] that wants to know all the memory that kernels may rightly use.
type LoanWatcher interface {
	// WatchLoan is called before a kernel can know the address, and end before the memory is freed.
	WatchLoan(Loan) (end func())
}

// Loan is memory that a [Driver] gives kernels by itself, for their printf, assert, malloc and grid barriers.
type Loan struct {
	Address, Size uint64
	// Shared is set if dispatches use it at once, and keep order by their own atomic operations and fences.
	Shared bool
}
