package local

import (
	"fmt"
	"reflect"

	"github.com/gohal/gohal/hal"
)

// Kernel declares a kernel that works with any size of workgroup.
func Kernel(name string, run func(*hal.Workgroup), params ...hal.Param) hal.GoKernel {
	return hal.GoKernel{Name: name, Params: params, Run: run}
}

// ValueParam declares a parameter that takes one T. Read it with [Value].
func ValueParam[T Element](name string) hal.Param {
	t := reflect.TypeFor[T]()
	return hal.Param{Name: name, Type: t.String(), Kind: hal.ParamValue, Size: uint32(t.Size())}
}

// BufferParam declares a parameter that takes a buffer of T, which the kernel
// may read and write. Get it with [Slice].
func BufferParam[T Element](name string) hal.Param {
	return hal.Param{Name: name, Type: reflect.TypeFor[[]T]().String(), Kind: hal.ParamBuffer}
}

// ReadOnlyParam is a [BufferParam] that the kernel promises not to write.
func ReadOnlyParam[T Element](name string) hal.Param {
	p := BufferParam[T](name)
	p.ReadOnly = true
	return p
}

// SharedParam declares a parameter that takes scratch memory for T, of a size
// that each dispatch chooses. Get it with [Slice].
func SharedParam[T Element](name string) hal.Param {
	p := BufferParam[T](name)
	p.Kind, p.Align = hal.ParamShared, uint32(reflect.TypeFor[T]().Align())
	return p
}

// KernelError reports a kernel that panicked or called [runtime.Goexit], as
// [testing.T.FailNow] does.
type KernelError struct {
	Kernel    string
	Workgroup [3]uint32
	// Value is the panic's, or nil after Goexit.
	Value any
	// Stack is the trace of the goroutine at that moment.
	Stack string
}

// Error implements error.
func (e *KernelError) Error() string {
	if e == nil {
		return "<nil>"
	}
	what := "called runtime.Goexit"
	if e.Value != nil {
		what = fmt.Sprintf("panicked: %v", e.Value)
	}
	return fmt.Sprintf("kernel %q, workgroup %v, %s\n\n%s", e.Kernel, e.Workgroup, what, e.Stack)
}

// Unwrap returns the panic's value, if that is an error.
func (e *KernelError) Unwrap() error {
	if e == nil {
		return nil
	}
	err, _ := e.Value.(error)
	return err
}
