package amdgpu

import (
	"bytes"
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/codeobject"
)

// service is something that HIP or OpenCL provides to kernels, and we do not.
type service struct {
	name string
	arg  codeobject.ArgKind
	// symbol starts the names of the device library's functions that use it.
	symbol string
}

var services = []service{
	{"device printf", codeobject.HiddenPrintfBuffer, "__printf_alloc"},
	{"a device heap (malloc or new)", codeobject.HiddenHeapV1, "__ockl_dm_alloc"},
	{"hostcall (printf or assert)", codeobject.HiddenHostcallBuffer, "__ockl_hostcall"},
	{"a cooperative launch", codeobject.HiddenMultigridSyncArg, "__ockl_grid_sync"},
	{"device-side enqueue", codeobject.HiddenDefaultQueue, "__enqueue_kernel"},
}

// linkedServices returns the services whose library functions a code object names.
func linkedServices(elf []byte) []service {
	return slices.DeleteFunc(slices.Clone(services), func(s service) bool { return !bytes.Contains(elf, []byte(s.symbol)) })
}

// checkServices refuses a kernel that needs a service, which would wait for it for ever.
//
// A hidden argument says so, unless the compiler could not tell and declared them
// all: at -O0, or with calls through pointers. Then the functions that are linked
// in decide. If that misses a use, the argument is null and the kernel faults.
func checkServices(k *codeobject.Kernel, version int, linked []service) error {
	declares := func(kind codeobject.ArgKind) bool {
		return slices.ContainsFunc(k.Args, func(arg codeobject.Arg) bool { return arg.Kind == kind })
	}
	blanket := declares(codeobject.HiddenHostcallBuffer) && declares(codeobject.HiddenMultigridSyncArg)
	for _, s := range services {
		// Compilers of version 4 objects declared the last two whatever the kernel did.
		uncertain := blanket && s.arg != codeobject.HiddenPrintfBuffer ||
			version < 5 && (s.arg == codeobject.HiddenMultigridSyncArg || s.arg == codeobject.HiddenDefaultQueue)
		if declares(s.arg) && (!uncertain || slices.Contains(linked, s)) {
			return &hal.UnsupportedError{Feature: s.name + ", which the kernel uses"}
		}
	}
	return nil
}
