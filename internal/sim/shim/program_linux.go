package shim

import (
	"strings"

	"golang.org/x/sys/unix"

	"github.com/gohal/gohal/internal/base/ffi"
	"github.com/gohal/gohal/internal/sim"
)

// moduleFolder exists while the kernel's driver is loaded.
const moduleFolder = "/sys/module/amdgpu"

// AttachProgram shows machine to the C program that this process runs, as [Attach] does to ROCr.
// Programs such as rocminfo check the kernel's driver for themselves before they start ROCr.
func AttachProgram(machine *sim.Machine) error {
	files, open, popen := newLibc(machine), ffi.Process.Func("open"), ffi.Process.Func("popen")
	return rebindProgram(map[string]uintptr{
		"open": hook(minusOne, func(a args) (uintptr, error) {
			if a.text(0) != moduleFolder {
				return files.open(a, open)
			}
			// Any folder will do, as rocminfo only sees that it opens.
			fd, err := unix.Open("/", unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
			return uintptr(fd), err
		}),
		"open64": files.hooks()["open64"],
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
