package hal

import (
	"context"
	"fmt"
	"io"
)

// Formats that tell the families of devices apart, for [Device.Accepts].
const (
	// FormatGo is a set of [GoKernel].
	FormatGo = "go"
	// FormatHSACO is AMDGPU code objects, bare or in any of their containers.
	FormatHSACO = "hsaco"
	// FormatPTX is NVIDIA's assembly.
	FormatPTX = "ptx"
)

// Source is what an executable is loaded from: a file's bytes, or Go functions.
type Source struct {
	// Name identifies the source in errors.
	Name string
	// Data holds Size bytes in any format that the driver accepts, or is nil.
	Data io.ReaderAt
	Size int64
	// Path is where the file behind Data is, absolute and with no symbolic link
	// in it, or empty. The files that it refers to are found from there.
	Path string
	// Kernels holds Go functions, when Data is nil. Their names are distinct.
	Kernels []GoKernel
}

// Executable is a loaded set of kernels. It is safe for concurrent use.
type Executable interface {
	// Names lists the kernels in the source's order.
	Names() ([]string, error)
	// Function returns a kernel, loading its code if need be. An unknown name
	// matches [ErrNotFound], and a kernel that needs a service which the
	// driver lacks [ErrUnsupported].
	Function(name string) (Function, error)
	// Global returns one GPU's copy of a variable, as device-local memory
	// whose Close does nothing, or else a [ManagedVariable]. It is called only
	// with [CapGlobals].
	Global(name string, gpu int) (Buffer, error)
	// Close unloads the code. No work is using it.
	Close() error
}

// LazyExecutable is an [Executable] that loads code when it is first needed. The front
// calls these methods before Function and Global, which then have nothing to wait for.
//
// Each does nothing if the code is loaded. Calls for different code do not wait for each
// other, and the end of one call's context fails no other call.
type LazyExecutable interface {
	// LoadFunction loads the code that has a kernel, and runs its constructors.
	LoadFunction(ctx context.Context, name string) error
	// LoadGlobal does the same for a variable.
	LoadGlobal(ctx context.Context, name string) error
}

// ManagedVariable is a variable of which the host and all of a device's GPUs
// share one copy, in pinned host memory.
type ManagedVariable interface {
	Buffer
	// Managed only marks the type.
	Managed()
}

// Function is one kernel of an executable, and lives as long as that does.
type Function interface {
	// Info describes the kernel. The result never changes.
	Info() FunctionInfo
}

// TypedFunction is a [Function] whose driver wants to hear of a number of the wrong kind. The front
// asks about each of 32 or 64 bits, and says in [Command.Mistyped] which was not accepted.
type TypedFunction interface {
	// Accepts reports whether a parameter may be given a float, or else an integer.
	Accepts(param int, isFloat bool) bool
}

// FunctionInfo says how to call a kernel and what it uses. Sizes are in bytes.
type FunctionInfo struct {
	Name string
	// Params holds the parameters that a caller supplies, in order.
	Params []Param
	// ArgumentBytes is the size of the block that holds them, at most
	// [MaxArgumentBytes]. Arguments that the driver supplies are not counted.
	ArgumentBytes uint32
	// GroupSize is the one workgroup size that the kernel works with, or zero.
	GroupSize [3]uint32
	// MaxGroupItems is the most work-items in a workgroup, or zero for the
	// device's limit.
	MaxGroupItems uint32
	// SharedBytes is the workgroup-shared memory that the kernel always has.
	SharedBytes uint32
	// PrivateBytes is the scratch memory of each work-item.
	PrivateBytes  uint32
	WavefrontSize uint32
	// VectorRegisters counts the 32-bit registers of each work-item, and
	// ScalarRegisters those that a wave shares.
	VectorRegisters, ScalarRegisters uint32
	// Cooperative is set if the kernel is known to synchronise its grid, and so needs [Launch.Cooperative].
	Cooperative bool
}

// MaxArgumentBytes bounds [FunctionInfo.ArgumentBytes].
const MaxArgumentBytes = 64 << 10

// ParamKind says what a kernel parameter takes.
type ParamKind uint8

// The kinds of parameter.
const (
	// ParamValue takes a scalar, vector or struct by value.
	ParamValue ParamKind = iota
	// ParamBuffer takes a 64-bit device address.
	ParamBuffer
	// ParamShared takes a 32-bit offset into workgroup-shared memory, as an
	// OpenCL local pointer does.
	ParamShared
	// ParamUntyped takes a value or an address: the format does not say which.
	ParamUntyped
)

// String returns the kind's name.
func (k ParamKind) String() string {
	switch k {
	case ParamValue:
		return "value"
	case ParamBuffer:
		return "buffer"
	case ParamShared:
		return "shared"
	case ParamUntyped:
		return "untyped"
	}
	return fmt.Sprintf("ParamKind(%d)", uint8(k))
}

// Param describes a kernel parameter.
type Param struct {
	// Name and Type are as in the kernel's source, where the format keeps them.
	Name, Type string
	Kind       ParamKind
	// Element is the type of the value, or of what the pointer points to. The front
	// sets it from a Triton kernel's signature, and it is zero otherwise.
	Element ElementType
	// Offset and Size place the argument in the argument block.
	Offset, Size uint32
	// Align is the alignment that a [ParamShared] needs, or zero.
	Align uint32
	// ReadOnly promises that the kernel does not write through the pointer.
	ReadOnly bool
	// Restrict says that the kernel assumes no other parameter to alias this one.
	Restrict bool
}
