package shim

import (
	"strings"

	"github.com/gohal/gohal/internal/base/ffi"
	"github.com/gohal/gohal/internal/sim"
)

// AttachProgram shows machine to the C program that this process runs, as [Attach] does to ROCr.
// Programs such as rocminfo check the kernel's driver for themselves before they start ROCr.
func AttachProgram(machine *sim.Machine) error {
	libc, popen := newLibc(machine).hooks(), ffi.Process.Func("popen")
	return rebindProgram(map[string]uintptr{
		"open":   libc["open"],
		"open64": libc["open64"],
		"popen": hook(null, func(a args) (uintptr, error) {
			if !strings.HasPrefix(a.text(0), "lsmod | grep amdgpu") {
				return a.forward(popen)
			}
			return popen.Call(ffi.String("echo amdgpu"), ffi.Int(a[1])), nil
		}),
	})
}

func rebindProgram(hooks map[string]uintptr) error {
	entry := ffi.Process.Func("getauxval").Call(ffi.Int(auxEntry))
	return rebind(ffi.Func(entry), func(name string) uintptr { return hooks[name] })
}
