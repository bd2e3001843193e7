package rocr

import (
	"slices"

	"github.com/gohal/gohal/internal/base/ffi"
)

const (
	noDumpVariable      = "HSA_DISABLE_COREDUMP_ON_EXCEPTION"
	dumpPatternVariable = "HSA_COREDUMP_PATTERN"
)

// startWithoutDumps starts ROCr with its GPU core dumps off, unless a variable has a say in them.
//
// ROCr expects a trap to end the process, so it writes the GPU's memory to a file before it reports
// one. Here a trap is only an error. Releases before ROCm 7.2 have no such switch.
//
// ROCr reads its variables as it starts, so ours is set only meanwhile, and only for C.
func (a *api) startWithoutDumps() error {
	libc := ffi.Process.Func
	isSet := func(name string) bool { return libc("getenv").Call(ffi.String(name)) != 0 }
	if !slices.ContainsFunc([]string{noDumpVariable, dumpPatternVariable}, isSet) {
		libc("setenv").Call(ffi.String(noDumpVariable), ffi.String("1"), ffi.Int(0))
		defer libc("unsetenv").Call(ffi.String(noDumpVariable))
	}
	return a.start.do()
}
