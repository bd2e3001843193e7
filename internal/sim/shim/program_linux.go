package shim

import (
	"strings"

	"github.com/gohal/gohal/internal/ffi"
	"github.com/gohal/gohal/internal/sim"
)

// AttachProgram shows machine to the C program that this process runs, as [Attach] does to ROCr.
// Programs such as rocminfo check the kernel's driver for themselves before they start ROCr.
func AttachProgram(machine *sim.Machine) error {
	hooks := newLibc(machine).hooks()
	popen := ffi.Process.Func("popen")
	hooks["popen"] = hook(null, func(a args) (uintptr, error) {
		if !strings.HasPrefix(a.text(0), "lsmod | grep amdgpu") {
			return a.forward(popen)
		}
		return popen.Call(ffi.String("echo amdgpu"), ffi.Int(a[1])), nil
	})
	entry := ffi.Process.Func("getauxval").Call(ffi.Int(auxEntry))
	return rebind(ffi.Func(entry), func(name string) uintptr {
		// Every other call would pay for a detour through Go, which a forked child cannot take.
		if name == "open" || name == "open64" || name == "popen" {
			return hooks[name]
		}
		return 0
	})
}
