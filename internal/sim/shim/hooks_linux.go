package shim

import (
	"errors"
	"io/fs"
	"log/slog"
	"maps"
	"runtime/debug"
	"strings"
	"sync"
	"syscall"

	"github.com/ebitengine/purego"

	"github.com/gohal/gohal/internal/base/ffi"
	"github.com/gohal/gohal/internal/sim"
)

// args are the first six arguments of a C call. Those that the caller did not pass hold garbage,
// as do the high bits of narrow ones.
type args [6]uintptr

func (a args) int(i int) int     { return int(int32(a[i])) }
func (a args) text(i int) string { return ffi.GoString(a[i]) }

// forward passes the call on to the real function, which sets errno by itself.
func (a args) forward(f ffi.Func) (uintptr, error) {
	return f.Call(ffi.Int(a[0]), ffi.Int(a[1]), ffi.Int(a[2]), ffi.Int(a[3]), ffi.Int(a[4]), ffi.Int(a[5])), nil
}

// convention turns an errno into the result by which a C function reports it.
type convention func(syscall.Errno) uintptr

func minusOne(errno syscall.Errno) uintptr {
	setErrno(errno)
	return ^uintptr(0)
}

func null(errno syscall.Errno) uintptr {
	setErrno(errno)
	return 0
}

func negated(errno syscall.Errno) uintptr { return -uintptr(errno) }

var errnoLocation = sync.OnceValue(func() ffi.Func { return ffi.Process.Func("__errno_location") })

// setErrno relies on a callback's goroutine being locked to its caller's thread.
func setErrno(errno syscall.Errno) { *ffi.At[int32](errnoLocation().Call()) = int32(errno) }

func errnoOf(err error) syscall.Errno {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	if errors.Is(err, fs.ErrNotExist) {
		return syscall.ENOENT
	}
	return syscall.EIO
}

// hook makes a C function of f. It is never freed.
func hook(fail convention, f func(args) (uintptr, error)) uintptr {
	return purego.NewCallback(func(a0, a1, a2, a3, a4, a5 uintptr) (result uintptr) {
		defer func() {
			// Unwinding into C would end the process.
			if cause := recover(); cause != nil {
				slog.Error("the virtual GPU panicked in a call from C", "cause", cause, "stack", string(debug.Stack()))
				result = fail(syscall.EIO)
			}
		}()
		result, err := f(args{a0, a1, a2, a3, a4, a5})
		if err != nil {
			return fail(errnoOf(err))
		}
		return result
	})
}

// install rebinds the imports of ROCr and of its thunk, which is a library of its own before ROCm 6.3.
func install(rocr ffi.Library, machine *sim.Machine) error {
	hooks := newLibdrm(machine).hooks()
	maps.Copy(hooks, newLibc(machine).hooks())

	// ROCr looks this one up while it runs.
	const getFD = "amdgpu_device_get_fd"
	dlsym, dlerror := ffi.Process.Func("dlsym"), ffi.Process.Func("dlerror")
	hooks["dlsym"] = hook(null, func(a args) (uintptr, error) {
		if a.text(1) != getFD {
			return a.forward(dlsym)
		}
		dlerror.Call() // A look-up that succeeds clears the last error, and ROCr checks that.
		return hooks[getFD], nil
	})

	// The real libdrm would take our handles for pointers.
	unknown := hook(negated, func(args) (uintptr, error) { return 0, syscall.ENOSYS })
	lookup := func(name string) uintptr {
		if hooks[name] == 0 && strings.HasPrefix(name, "amdgpu_") {
			return unknown
		}
		return hooks[name]
	}
	err := errors.Join(skipDestructors(), rebind(rocr.Func("hsa_init"), lookup))
	if thunk := rocr.Func("hsaKmtOpenKFD"); thunk != 0 {
		err = errors.Join(err, rebind(thunk, lookup))
	}
	return err
}
